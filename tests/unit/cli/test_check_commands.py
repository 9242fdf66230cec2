"""`accept` and `explain`, and that the manual has every flag of `check`."""

import re
from pathlib import Path

import pytest
from unit.cli.commands import invoke
from unit.report.samples import keyed_finding

from hookrace.checks.registry import RULES, SITUATIONS
from hookrace.core.config import load_check_configs
from hookrace.core.errors import InputError
from hookrace.core.result import Check, Result
from hookrace.report import store


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_check(*findings):
    store.save(Result(findings=list(findings), check=Check()), Path("out"))


def reason_for(finding):
    """Return the reason with which the settings accept the finding, or None."""
    (config,) = load_check_configs()
    return next((entry.reason for entry in config.accepted if entry.accepts(finding)), None)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hookrace.toml", None),
        ("hookrace.toml", '\ufeff# Ours.\r\nfail-on = "warning" # strict\r\n'),
        ("hookrace.toml", "accepted = [] # none yet"),
        ("pyproject.toml", '[tool.hookrace]\nonly = "drain" # quick\n\n[tool.other] # theirs\na = 1\n'),
    ],
)
def test_accept_records_warnings_once_and_keeps_comments(name, text):
    if text:
        Path(name).write_bytes(text.encode())
    findings = [keyed_finding("drain-blocked"), keyed_finding("self-deadlock"), keyed_finding("silent-skip", "info")]
    save_check(*findings)
    reason = 'It\'s "known".\nTruly.'
    invoke("accept", "out", "--reason", reason)
    written = Path(name).read_text()
    assert all(comment in written for comment in re.findall(r"# [\w .]+", text or ""))
    assert [reason_for(finding) for finding in findings] == [reason, reason, None]
    assert reason_for(keyed_finding("self-deadlock", "error")) is None  # it has got worse
    invoke("accept", "out", "--reason", "again")
    assert Path(name).read_text() == written


@pytest.mark.parametrize("name", ["silent-skip", "silent-skip:Deployment/a/b"])
def test_one_finding_can_be_accepted_by_its_id_or_key(name):
    findings = [keyed_finding("drain-blocked"), keyed_finding("silent-skip")]
    save_check(*findings)
    invoke("accept", "out", "--reason", "known", "--key", name)
    assert [reason_for(finding) for finding in findings] == [None, "known"]


def test_an_entry_names_a_profile_unless_all_profiles_have_the_finding():
    Path("hookrace.toml").write_text("[profile.plain]\n[profile.ha]\n")
    save_check(keyed_finding("drain-blocked", profiles=["plain", "ha"]), keyed_finding("hang-blocks", profiles=["ha"]))
    for _ in range(2):
        invoke("accept", "out", "--reason=known")
    assert [entry.profile for entry in load_check_configs()[0].accepted] == [None, "ha"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--reason=known", "--key=drain-block"], r"hookrace\.toml is unchanged\. Did you mean drain-blocked"),
        (["--reason= "], "--reason is empty"),
        (["--reason=known", "--config=absent/it.toml"], "cannot write absent/it.toml"),
    ],
)
def test_accept_refuses_bad_flags_and_writes_nothing(flags, message):
    save_check(keyed_finding("drain-blocked"))
    with pytest.raises(InputError, match=message):
        invoke("accept", "out", *flags)
    assert [path.name for path in Path().iterdir()] == ["out"]


def test_explain_lists_every_finding_and_takes_a_key():
    assert {line.partition(":")[0] for line in invoke("explain").output.splitlines()} == set(RULES)
    explanation = " ".join(invoke("explain", "self-deadlock:Deployment/a/b").output.split())
    assert RULES["self-deadlock"].description in explanation
    with pytest.raises(InputError, match="ID cannot be 'nonsense'"):
        invoke("explain", "nonsense")


def test_the_help_of_check_names_the_situations():
    help_text = re.sub(r"\s", "", invoke("check", "--help").output)
    assert ",".join(SITUATIONS) in help_text
