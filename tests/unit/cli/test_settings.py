"""Settings, accepted findings, SARIF and `explain`."""

import io
import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner
from unit.report.samples import outcome

from hookrace.checks.findings import MEANINGS
from hookrace.checks.pipeline import mark_accepted
from hookrace.checks.situations import SITUATIONS
from hookrace.cli.main import app
from hookrace.cli.shared_options import exit_status
from hookrace.core.config import Options, SettingsFile
from hookrace.core.errors import InputError
from hookrace.core.result import Check, Finding, Result
from hookrace.report import junit, sarif, store
from hookrace.report.terminal import print_result

ROOT = Path(__file__).parents[3]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)


def finding(name, severity="warning", **fields):
    text = {"webhook": "a.example", "variant": "v", "summary": "It is so.", "fix": "Mend it."}
    return Finding(id=name, severity=severity, key=f"{name}:Deployment/a/b", **text | fields)


def checked(*findings, situations=("drain", "outage")):
    variants = [outcome(id=each, scenario="check", params={"situation": each}) for each in situations]
    result = Result(
        findings=list(findings), variants=variants, check=Check(substitutions=["A toy."]), fail_on="warning"
    )
    mark_accepted(result, SettingsFile.find(None).read())
    return result


def hookrace(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False).output


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hookrace.toml", None),
        ("hookrace.toml", '\ufeff# Ours.\r\nfail-on = "warning" # strict\r\n'),
        ("hookrace.toml", "accepted = [] # none yet"),
        ("pyproject.toml", '[tool.hookrace]\nonly = "drain" # quick\n\n[tool.other] # theirs\na = 1\n'),
    ],
)
def test_accepting_makes_it_green_keeps_comments_and_is_done_once(name, text):
    if text:
        Path(name).write_bytes(text.encode())
    found = [finding("drain-blocked"), finding("self-deadlock"), finding("guards-own-kinds", "info")]
    store.save(checked(*found), Path("out"))
    assert exit_status(store.load(Path("out"))) == 1
    hookrace("accept", "out", "--reason", 'It\'s "known".\nTruly.')
    written = Path(name).read_text()
    assert all(comment in written for comment in re.findall(r"# [\w .]+", text or ""))
    result = checked(*found)
    assert (exit_status(result), [each.accepted for each in result.findings]) == (
        0,
        [*['It\'s "known".\nTruly.'] * 2, None],
    )
    assert "<failure" not in junit.render(result)
    assert "nothing new" in hookrace("accept", "out", "--reason", "again")
    assert Path(name).read_text() == written
    assert exit_status(checked(*found, finding("silent-skip"))) == 1
    assert exit_status(checked(finding("self-deadlock", "error"))) == 1  # it has got worse


def test_one_finding_can_be_accepted_alone():
    store.save(checked(finding("drain-blocked"), finding("silent-skip")), Path("out"))
    with pytest.raises(InputError, match=r"hookrace\.toml is unchanged\. Did you mean drain-blocked"):
        hookrace("accept", "out", "--reason", "known", "--key", "drain-block")
    with pytest.raises(InputError, match="--reason is empty"):
        hookrace("accept", "out", "--reason", " ")
    hookrace("accept", "out", "--reason", "known", "--key", "silent-skip:Deployment/a/b")
    assert [each.key for each in SettingsFile.find(None).read().accepted] == ["silent-skip:Deployment/a/b"]


def test_an_entry_is_unmatched_only_once_its_situation_has_run():
    Path("hookrace.toml").write_text('[[accepted]]\nkey = "drain-blocked:Deployment/a/b"\nreason = "known"\n')
    assert checked(situations=["outage"]).check.unmatched == checked(finding("drain-blocked")).check.unmatched == []
    print_result(checked(), file=(file := io.StringIO()))
    assert "drain-blocked:Deployment/a/b was not found again" in file.getvalue()


def test_an_accepted_deadlock_of_a_restore_is_not_missed_by_an_outage_alone():
    Path("hookrace.toml").write_text('[[accepted]]\nkey = "self-deadlock:Deployment/a/b"\nreason = "known"\n')
    assert checked(situations=["outage"]).check.unmatched == []
    assert checked(situations=[each.name for each in SITUATIONS]).check.unmatched == ["self-deadlock:Deployment/a/b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('fail_on = "info"', "no setting fail_on. Did you mean fail-on"),
        ("kubernetes-version = 1.30", "in quotes"),
        ('pull = "yes"', "pull: Input should be a valid boolean"),
        ('[[accepted]]\nkey = "a"', r"accepted\.1\.reason: Field required"),
        ("only = [", "cannot be read as TOML"),
    ],
)
def test_bad_settings_are_named(text, message):
    Path("hookrace.toml").write_text(text)
    with pytest.raises(InputError, match=f"hookrace.toml.*{message}"):
        hookrace("check", "install.yaml")


def test_flags_win_and_paths_count_from_the_file():
    Path("ci").mkdir()
    Path("ci/it.toml").write_text(
        'manifests = "a.yaml"\nfrom = "git:v1"\npull = true\nnamespace = "ours"\nimage = "a:1"'
    )
    options = SettingsFile.find("ci/it.toml").read().under(pull=False, namespace=None, image=["b:2"], manifests=())
    assert (options.manifests, options.from_, options.pull) == (["ci/a.yaml"], ["git:v1"], False)
    assert (options.namespace, options.image) == ("ours", ["b:2"])
    with pytest.raises(InputError, match=r"ci/a\.yaml: No such file"):
        hookrace("check", "--config=ci/it.toml")


def test_every_flag_of_check_is_a_setting_an_input_of_the_action_and_in_the_manual():
    flags = set(re.findall(r"^  (?:-v, )?--([\w-]+)", hookrace("check", "--help"), re.MULTILINE)) - {"help"}
    settings = {each.alias for each in Options.model_fields.values()}
    assert flags - {"config"} == settings - {"manifests", "accepted"}
    assert [each for each in flags if f"\n  {each}:\n" not in (ROOT / "action.yml").read_text()] == []
    assert [each for each in flags if f"`--{each}" not in (ROOT / "docs/gate.md").read_text()] == []


def test_a_clean_check_prints_a_few_lines_and_findings_come_first():
    def printed(result, **options):
        print_result(result, Path("out"), file := io.StringIO(), **options)
        return file.getvalue().strip()

    assert len(printed(checked()).splitlines()) <= 5
    assert ["A toy." in printed(checked(), verbose=each) for each in (False, True)] == [False, True]
    assert printed(checked(finding("silent-skip")), verbose=True).startswith("warning silent-skip")


def test_sarif_has_relative_paths_and_fingerprints(tmp_path):
    found = [
        finding("drain-blocked", file=str(tmp_path / "my dir/a.yaml"), line=7),
        finding("rollout-gap", "info", file="<stdin>"),
    ]
    (run,) = json.loads(sarif.render(checked(*found)))["runs"]
    places = [each["locations"][0]["physicalLocation"] for each in run["results"]]
    assert [(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in places] == [
        ("my%20dir/a.yaml", 7),
        ("stdin", 1),
    ]
    assert [each["level"] for each in run["results"]] == ["warning", "note"]
    assert [each["partialFingerprints"]["hookrace/v1"] for each in run["results"]] == [each.key for each in found]
    assert [run["tool"]["driver"]["rules"][each["ruleIndex"]]["id"] for each in run["results"]] == [
        each.id for each in found
    ]


def test_every_finding_is_explained_and_in_the_manual():
    in_the_manual = set(re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/findings.md").read_text(), re.MULTILINE))
    assert in_the_manual == set(MEANINGS)
    assert "How to fix it" in hookrace("explain", "self-deadlock:Deployment/a/b")
    with pytest.raises(InputError, match="Accepted: install-fails"):
        hookrace("explain", "nonsense")


def test_sarif_leaves_accepted_findings_out_and_tells_those_of_one_line_apart():
    Path("hookrace.toml").write_text('[[accepted]]\nkey = "drain-blocked:Deployment/a/b"\nreason = "known"\n')
    found = [finding(each, file="a.yaml", line=1) for each in ("drain-blocked", "silent-skip", "blocks-system")]
    (run,) = json.loads(sarif.render(checked(*found)))["runs"]
    assert [each["ruleId"] for each in run["results"]] == ["silent-skip", "blocks-system"]
    assert len({each["partialFingerprints"]["primaryLocationLineHash"] for each in run["results"]}) == 2
