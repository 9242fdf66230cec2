"""`accept` adds its entries to any settings file, and changes nothing else."""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from hookrace.core.config import SettingsFile, accept_findings
from hookrace.core.errors import InputError
from hookrace.core.result import Check, Finding, Result
from hookrace.report import store

KNOWN = '{key = "a:b", reason = "Known [really]."}'
ENTRY = 'key = "a:b"\nreason = "Known."'
# Every way to spell the settings, as pieces that other tools' pieces may come between.
SHARED = [
    [],
    ["[tool.hookrace]"],
    ["[tool.hookrace] # ours\nfail-on = 'warning'"],
    ["[ 'tool' . \"hookrace\" ]\nonly = ['drain']\naccepted = []"],
    [f"[tool.hookrace]\naccepted = [{KNOWN}]\nonly = ['drain']"],
    [f"[tool.hookrace]\n'accepted'=[ # so far ]\n  {KNOWN}, # one\n  {KNOWN} # two\n]"],
    [f"[tool.hookrace]\naccepted = [\n  {KNOWN},\n]"],
    ["[tool]\nhookrace.fail-on = 'warning'\nruff.line-length = 100"],
    [f"[tool]\nruff.fix = true\nhookrace.accepted = [{KNOWN}]"],
    ["[tool]\nhookrace = {}"],
    ["[tool]\nhookrace = { fail-on = 'warning' } # inline"],
    [f"[tool]\nhookrace = {{only = ['drain'], accepted = [{KNOWN}]}}"],
    ["tool.hookrace.pull = true"],
    ["tool = {ruff = {fix = true}, hookrace.pull = true}"],
    ["tool = {hookrace = {pull = true}}"],
    ["tool = {}"],
    [f"[[tool.hookrace.accepted]]\n{ENTRY}", f"[[tool.hookrace.accepted]]\n{ENTRY}"],
    [f"[[tool.hookrace.accepted]]\n{ENTRY}", "[tool.hookrace]\npull = false"],
]
OWN = [
    [],
    ["# Nothing yet."],
    ["fail-on = 'warning'", "accepted = [] # none"],
    [f"accepted = [{KNOWN}]", "only = ['drain']"],
    ["pull = true", f"[[accepted]]\n{ENTRY}", f"[[ accepted ]] # again\n{ENTRY}"],
]
OTHERS = [
    "",
    "# accepted = [] hookrace = {}",
    "[project]\nname = 'x'\nversion = 1.0\nodd = [nan, 1979-05-27T07:32:00Z, 0x1F]",
    '[tool.other]\naccepted = ["]", []]\nhookrace = {a = 1}',
    '[[tool.mypy.overrides]]\nmodule = "a"',
    '[[tool.mypy.overrides]]\nmodule = "b"',
    '[notes]\ntext = """\n[tool.hookrace]\naccepted = [\ncaf\xe9 """',
    "[tool.poetry.dependencies]\npython = {version = '3'}",
]


def finding(name, severity="warning"):
    return Finding(
        id=name, severity=severity, key=f"{name}:Deployment/a/b", webhook="a", variant="", summary="", fix=""
    )


@st.composite
def files(draw):
    name = draw(st.sampled_from(["pyproject.toml"] * 4 + ["hookrace.toml"]))
    pieces = list(draw(st.sampled_from(OWN if name == "hookrace.toml" else SHARED)))
    for other in draw(st.lists(st.sampled_from(OTHERS[:2] if name == "hookrace.toml" else OTHERS), unique=True)):
        pieces.insert(draw(st.integers(0, len(pieces))), other)
    text = "\n".join(pieces) + draw(st.sampled_from(["", "\n", "\n\n", " # last"]))
    return name, draw(st.sampled_from(["", "\ufeff"])) + text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


def parsed(text):
    return tomllib.loads(text.removeprefix("\ufeff"), parse_float=str)


@settings(max_examples=200, deadline=None)
@given(files(), st.text(st.characters(codec="utf-8"), min_size=1).map("Why: {}.".format), st.integers(1, 3))
@example(("pyproject.toml", '[tool]\nhookrace.fail-on = "warning"\nruff.line-length = 100\n'), "Dotted.", 1)
@example(("pyproject.toml", '[tool]\nhookrace = {fail-on = "warning"}\n'), "Inline.", 2)
@example(("hookrace.toml", f"[[accepted]]\n{ENTRY}"), "No final newline.", 1)
@example(("pyproject.toml", "\n\n[tool.ruff]\na = 1\n\n".join(SHARED[-2])), "Split.", 1)
def test_any_valid_file_stays_valid_and_the_same_but_for_the_new_entries(saved, reason, count):
    name, before = saved
    try:
        expected = parsed(before)
    except tomllib.TOMLDecodeError:
        assume(False)
    findings = [finding(f"finding-{number}") for number in range(count)]
    table = expected if name == "hookrace.toml" else expected.setdefault("tool", {}).setdefault("hookrace", {})
    table.setdefault("accepted", []).extend(
        {"key": entry.key, "severity": "warning", "reason": reason} for entry in findings
    )
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, name)).write_bytes(before.encode())
        accept_findings(SettingsFile(file), findings, reason)
        after = file.read_bytes().decode()
    assert parsed(after) == expected
    kept = next((at for at, character in enumerate(before) if character != after[at]), len(before))
    assert after.endswith(before[kept:])


def test_a_layout_with_no_place_for_an_entry_is_refused_and_left_alone(tmp_path):
    (file := tmp_path / "hookrace.toml").write_text(text := '"\\u0061ccepted" = []\n')
    with pytest.raises(InputError, match="The file is unchanged"):
        accept_findings(SettingsFile(file), [finding("silent-skip")], "Known.")
    assert file.read_text() == text


def test_a_finding_that_got_worse_is_a_new_entry_beside_the_earlier_reason(tmp_path):
    file = SettingsFile(tmp_path / "hookrace.toml")
    accept_findings(file, [finding("self-deadlock")], "Only in a restore.")
    accept_findings(file, [finding("self-deadlock", "error")], "We can live with it.")
    assert [entry.severity for entry in file.load().top_level.accepted] == ["warning", "error"]


def test_several_commands_at_once_lose_nothing(tmp_path):
    findings = [finding(f"finding-{number}") for number in range(3)]
    store.save(Result(findings=findings, check=Check()), tmp_path / "out")
    (tmp_path / "hookrace.toml").write_text("# Slow to read, so that they meet.\n" * 20_000)
    command = [sys.executable, "-m", "hookrace", "accept", "out", "--reason=Known."]
    runs = [subprocess.Popen([*command, f"--key={entry.key}"], cwd=tmp_path) for entry in findings]
    assert [process.wait() for process in runs] == [0] * 3
    assert {entry.key for entry in SettingsFile(tmp_path / "hookrace.toml").load().top_level.accepted} == {
        e.key for e in findings
    }


def test_a_read_only_file_keeps_its_owner_and_mode_and_only_root_adds_to_it(tmp_path):
    (file := tmp_path / "hookrace.toml").write_text("pull = true\n")
    file.chmod(0o444)
    if os.geteuid():
        with pytest.raises(PermissionError):
            accept_findings(SettingsFile(file), [finding("silent-skip")], "Known.")
        return
    os.chown(file, 1234, 5678)
    accept_findings(SettingsFile(file), [finding("silent-skip")], "Known.")
    assert (file.stat().st_uid, file.stat().st_gid, file.stat().st_mode & 0o777) == (1234, 5678, 0o444)
    assert json.dumps("Known.") in file.read_text()


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("hookrace.toml", 'fail-on = "info"\n[tool.hookrace]\npull = true', "fail-on is outside"),
        ("hookrace.toml", f"[tool.hookrace]\n[[accepted]]\n{ENTRY}", "accepted is outside"),
        ("pyproject.toml", f"[tool.hookrace]\n[[accepted]]\n{ENTRY}", "accepted is outside"),
        ("pyproject.toml", "[[tool.hookrace]]\npull = true", "not a table"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(name, text, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(name).write_text(text)
    with pytest.raises(InputError, match=words):
        SettingsFile.find(None).load()


def test_a_hard_link_to_the_settings_gets_the_entry_too(tmp_path):
    file, link = tmp_path / "hookrace.toml", tmp_path / "link.toml"
    file.write_text("only = ['drain']\n")
    link.hardlink_to(file)
    finding = Finding(id="a", key="a:b", severity="warning", webhook="w", summary="", fix="", variant="v")
    accept_findings(SettingsFile(file), [finding], "Known.")
    assert file.samefile(link)
    assert [entry["key"] for entry in tomllib.loads(link.read_text())["accepted"]] == ["a:b"]
