import errno
import json
import tracemalloc
from pathlib import Path

import jsonschema
import pytest
from unit.report.samples import checked, hostile, matrix, outcome, staircase

from hookrace.core.errors import InputError, MachineError
from hookrace.core.result import Event, Restart, Result
from hookrace.report import schema, store

SCHEMA = Path(__file__).parents[3] / "docs/result.schema.json"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def with_files(name, **files):
    return Result(variants=[outcome(id=name, files=files)])


def test_the_published_schema_is_current():
    assert SCHEMA.read_text() == schema.render() + "\n", "python -m hookrace.report.schema > docs/result.schema.json"


@pytest.mark.parametrize("sample", [Result, matrix, staircase, checked, lambda: hostile("<b>\x00\n")])
def test_a_saved_result_validates_and_loads_unchanged(sample, tmp_path):
    store.save(sample(), tmp_path)
    jsonschema.validate(json.loads((tmp_path / "result.json").read_text()), json.loads(SCHEMA.read_text()))
    assert store.load(tmp_path) == store.load(tmp_path / "result.json") == sample()
    assert {"report.html", "junit.xml", "summary.md"} < set(contents(tmp_path))


def test_undecodable_text_does_not_lose_the_report(tmp_path):
    store.save(hostile(), tmp_path)
    assert store.load(tmp_path).variants[0].cause == hostile().variants[0].cause


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        (b'{"schema_version": 1, "vari', "not valid JSON"),
        (b"\xff\x00\xfe", "not valid JSON"),
        (b'{"schema_version": 1, "wall_seconds": NaN}', "finite"),
        (b"[]", "not a hookrace result"),
        (b"{}", "not a hookrace result"),
        (b'{"schema_version": 2, "variants": 7}', "Upgrade"),
        (b'{"schema_version": 1, "variants": [{}]}', "variants.0.id"),
    ],
)
def test_a_bad_result_is_an_input_error(content, message, tmp_path):
    if content is not None:
        (tmp_path / "result.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        store.load(tmp_path)


@pytest.mark.parametrize("out", ["variants", "variants/below", "."])
def test_an_unusable_out_is_refused_early(out, tmp_path):
    (tmp_path / "variants").touch()
    with pytest.raises(InputError, match="--out"):
        store.ensure_writable(tmp_path / out)


def test_the_early_check_leaves_only_the_folder(tmp_path):
    store.ensure_writable(tmp_path / "a/b")
    assert list((tmp_path / "a/b").iterdir()) == []


def test_stale_files_go_and_the_users_stay(tmp_path):
    store.save(Result(variants=[outcome(id=name, files={"log": "1"}) for name in "ab"]), tmp_path)
    (tmp_path / "variants/a/notes").write_text("mine")
    store.save(with_files("c", log="2"), tmp_path)
    assert contents(tmp_path / "variants") == {"a/notes": b"mine", "c/log": b"2"}
    assert not (tmp_path / "variants/b").exists()


def test_names_stay_inside_out_and_apart(tmp_path):
    names = ["..", ".", "", "../../x", str(tmp_path / "x"), "a/b", "a-b", "A-b", "a\x00", "x" * 500]
    result = Result(variants=[outcome(id=name, files=dict.fromkeys(names, "")) for name in names])
    store.save(result, tmp_path / "deep/er/out")
    assert all(name.startswith("deep/er/out/") for name in contents(tmp_path))
    assert len({name.lower() for name in contents(tmp_path / "deep/er/out/variants")}) == len(names) ** 2


def test_neither_an_edited_ledger_nor_a_link_reaches_outside(tmp_path):
    out = tmp_path / "out"
    (out / "variants").mkdir(parents=True)
    (out / "variants/a").symlink_to(tmp_path)
    (tmp_path / "log").write_text("mine")
    (out / ".hookrace-files").write_text("../log\nvariants/../../log\nvariants/a/log\n")
    store.save(Result(), out)
    with pytest.raises(MachineError, match="in the way"):
        store.save(with_files("a", log="theirs"), out)
    assert (tmp_path / "log").read_text() == "mine"


@pytest.mark.parametrize(
    ("method", "name"), [("open", "report.html"), ("replace", "junit.xml"), ("replace", "result.json")]
)
def test_a_full_disk_keeps_the_earlier_result(method, name, tmp_path, monkeypatch):
    store.save(with_files("a", log="old"), tmp_path)
    before, real = contents(tmp_path), getattr(Path, method)

    def full(path, *args, **kwargs):
        if path.parts[-2:] == (".hookrace-staging", name):
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, *args, **kwargs)

    monkeypatch.setattr(Path, method, full)
    with pytest.raises(MachineError, match="No space left"):
        store.save(with_files("b", log="new"), tmp_path)
    assert contents(tmp_path) == before


def test_a_50_mb_log_is_kept_whole_and_out_of_the_reports(tmp_path):
    log = "x" * 50_000_000 + "the end"
    restart = Restart(pod="p", container="c", exit_code=1, reason="Error", log=[log[:1_000_000]])
    event = Event(t=0, lane="webhook", kind="odd", text=log[:1_000_000], bad=True)
    store.save(Result(variants=[outcome(id="a", files={"log": log}, restarts=[restart], timeline=[event])]), tmp_path)
    assert (tmp_path / "variants/a/log").stat().st_size == len(log)
    assert all((tmp_path / name).stat().st_size < 50_000 for name in ("report.html", "junit.xml", "summary.md"))
    assert "the end" in (tmp_path / "report.html").read_text()


def test_saving_holds_less_than_it_writes(tmp_path):
    store.save(matrix(), tmp_path)  # compiles the templates
    result = Result(variants=[outcome(refusals=90, repeat=n) for n in range(1, 41)])
    tracemalloc.start()
    try:
        store.save(result, tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "report.html").stat().st_size
