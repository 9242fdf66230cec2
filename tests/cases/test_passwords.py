"""The real API server quotes seeded passwords in its errors. No output has one, and the errors stay readable."""

import json

import pytest
from e2e.check_command import check_one
from e2e.machine import GITHUB, Machine
from installs import real_server_faults
from installs.faults import CONVERTING
from installs.inputs import INSTALLS, Run
from unit.privacy.passwords import PROSE, passwords, shown_of
from unit.samples import obj, text_of

from hookrace.machine import cache

LEAKING_INSTALL = INSTALLS.parent / "faults/leak-escaped/install.yaml"
IN_THE_INPUT = ["Q1262d88a2z", 'Hj4&p2<Wc8"v5', 'Kö§3"ßm8', "ab1\tcd2  ef3", r"r7\T4=é;2q"]


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path, cache.root())
    yield made
    made.stop_runs()


def outputs_of(run):
    files = [file for file in run.folder.glob("**/*") if file.is_file()]
    assert {"log", "result.json", "report.html", "junit.xml", "step-summary.md"} <= {file.name for file in files}
    return {str(file.relative_to(run.folder)): file.read_text() for file in files}


def test_no_password_that_the_api_server_quotes_is_in_any_output(machine, tmp_path):
    planted = list(passwords("cluster", 24))
    logins = [
        obj("acme.example/v1", "Login", f"login-{at}", "acme", spec={"word": password})
        for at, password in enumerate(planted[:16])
    ]
    services = [
        obj("v1", "Service", f"far-{at}", "acme", spec={"type": "ExternalName", "externalName": f"_{password}"})
        for at, password in enumerate(planted[16:])
    ]
    notes = obj("v1", "Secret", "notes", "acme", stringData={"notes": PROSE})
    install = tmp_path / "install.yaml"
    install.write_text(f"{LEAKING_INSTALL.read_text()}---\n{text_of(notes, *logins, *services)}")
    run = machine.hookrace("check", install, "--only=cold-start", "--verbose", env=GITHUB).ends_with(1)
    outputs = outputs_of(run)
    assert (
        outputs["hookrace-out/result.json"].count(json.dumps('Invalid value: "[redacted]"')[1:-1]) >= len(planted) // 2
    )
    leaks = {
        name: shown_of(word, text)
        for name, text in outputs.items()
        for word in (*IN_THE_INPUT, *planted)
        if shown_of(word, text)
    }
    assert leaks == {}
    assert "should match '^vault:'" in outputs["log"]


def test_a_configmap_that_holds_the_words_of_an_error_changes_no_finding(tmp_path):
    words = obj("v1", "ConfigMap", "words", "default", data={"a": "returned", "b": "idle", "notes": PROSE})
    install = real_server_faults.gate(CONVERTING.edited(("", f"\n---\n{text_of(words)}")), "-convert=none")
    (found,) = check_one(Run(install, "cold-start"), tmp_path, "words").at_least("error")
    assert (found.id, "[redacted]" in found.summary) == ("conversion-fails", False), found.summary
