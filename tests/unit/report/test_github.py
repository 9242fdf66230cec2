import pytest
from unit.report.samples import checked, finding, hostile, matrix

from hookrace.core.result import Result
from hookrace.report import markdown
from hookrace.report.github import publish


@pytest.fixture(autouse=True)
def off_github(monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)


def test_nothing_is_printed_elsewhere(capsys):
    publish(checked())
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("room", "ending"), [(100_000, b"```\n\n"), (1500, b"report.html._\n"), (10, b"x"), (0, b"x")])
def test_the_summary_is_appended_within_the_limit(room, ending, tmp_path, monkeypatch):
    (path := tmp_path / "summary").write_bytes(held := b"x" * (markdown.MAX_BYTES - room))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(path))
    publish(matrix())
    content = path.read_bytes()
    assert content.startswith(held) and content.endswith(ending)
    assert len(content) <= markdown.MAX_BYTES
    assert content.count(b"```") % 2 == 0


def test_an_unwritable_summary_is_only_a_warning(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path))
    publish(matrix())
    assert "cannot append" in capsys.readouterr().err


def test_findings_become_annotations_worst_first(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    worst = finding("v", file=str(tmp_path / "a,b.yaml"), summary="5% lost", fix="wait", replay="")
    publish(Result(findings=[finding("v", "info", file="-"), worst]))
    first, second = capsys.readouterr().out.splitlines()
    assert first == "::error title=self-deadlock%3A pods.example.com,file=a%2Cb.yaml,line=42::5%25 lost%0AFix: wait"
    assert second.startswith("::notice title=self-deadlock%3A pods.example.com::")


def test_a_finding_makes_one_command_whatever_it_holds(monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    publish(hostile())
    lines = capsys.readouterr().out.splitlines()
    assert [line.split("::")[1].endswith(",line=42") for line in lines] == [True] * len(hostile().findings)


@pytest.fixture
def annotate(tmp_path, monkeypatch, capsys):
    """A finding's properties and message, as the runner keeps them."""
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def annotate(**fields):
        publish(Result(findings=[finding("v", **fields)]))
        _, command, message = capsys.readouterr().out.removesuffix("\n").split("::", 2)
        kept = message.replace("%0A", "\n").replace("%25", "%").encode("utf-16-le")[: 2 * 4096]
        return command.split(",")[1:], kept.decode("utf-16-le", errors="replace")

    return annotate


@pytest.mark.parametrize(
    ("given", "file"),
    [("hook", "hook/Chart.yaml"), ("hook", "hook/kustomization.yml"), ("hook-1.tgz", "hook-1.tgz"), ("hook", None)],
)
def test_a_rendered_finding_goes_on_a_real_file_without_a_line(annotate, tmp_path, given, file):
    (tmp_path / "hook").mkdir()
    if file:
        (tmp_path / file).touch()
    properties, message = annotate(file=f"{given} (rendered)")
    assert properties == ([f"file={file}"] if file else [])
    assert f"In: {given} (rendered):42" in message


def test_a_template_in_a_packaged_chart_goes_on_the_archive(annotate, tmp_path):
    (tmp_path / "hook-1.tgz").touch()
    properties, message = annotate(file="hook-1.tgz/templates/webhook.yaml")
    assert properties == ["file=hook-1.tgz"]
    assert "In: hook-1.tgz/templates/webhook.yaml:42" in message


def test_a_template_of_a_remote_chart_goes_on_no_file(annotate):
    properties, message = annotate(file="oci://registry.example/hook/templates/webhook.yaml")
    assert properties == []
    assert "In: oci://registry.example/hook/templates/webhook.yaml:42" in message


@pytest.mark.parametrize("filler", ["x", "%", "🙂", "\x07"])
@pytest.mark.parametrize("long", [("summary",), ("assumption",), ("summary", "assumption")])
def test_the_remedy_survives_the_runners_cut(annotate, filler, long):
    fields = {"summary": "It broke", "assumption": "A guess", "fix": "f" * 1500, "replay": "hookrace check a.yaml"}
    _, message = annotate(**fields | {name: fields[name] + filler * 5000 for name in long})
    assert message.startswith("It broke") and "\nAssumes: A guess" in message
    assert message.endswith(f"\nFix: {'f' * 1500}\nReplay: hookrace check a.yaml")


def test_a_replay_command_is_whole_or_absent(annotate):
    _, message = annotate(summary="It broke", fix="wait", replay="hookrace check " + "a.yaml " * 700)
    assert message == "It broke\nFix: wait"
