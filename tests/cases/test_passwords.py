"""The real API server quotes generated passwords in its errors. No output shows them, and the errors stay readable."""

import json

import pytest
from e2e.check_command import check_one
from e2e.machine import GITHUB_ACTIONS_ENV, Machine
from installs import real_server_faults
from installs.faults import WITH_CONVERSION
from installs.inputs import INSTALLS, Run
from unit.privacy.passwords import PROSE, passwords, shown_of
from unit.samples import obj, text_of

from hookrace.machine import cache

LEAKING_INSTALL = INSTALLS.parent / "faults/leak-escaped/install.yaml"
PASSWORDS_IN_THE_INSTALL = ["Q1262d88a2z", 'Hj4&p2<Wc8"v5', 'Kö§3"ßm8', "ab1\tcd2  ef3", r"r7\T4=é;2q"]


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path, cache.root())
    yield machine
    machine.stop_runs()


def outputs_of(run):
    files = [file for file in run.folder.glob("**/*") if file.is_file()]
    assert {"log", "result.json", "report.html", "junit.xml", "step-summary.md"} <= {file.name for file in files}
    return {str(file.relative_to(run.folder)): file.read_text() for file in files}


def test_no_password_that_the_api_server_quotes_is_in_any_output(machine, tmp_path):
    generated = list(passwords("cluster", 24))
    logins = [
        obj("acme.example/v1", "Login", f"login-{index}", "acme", spec={"word": password})
        for index, password in enumerate(generated[:16])
    ]
    services = [
        obj("v1", "Service", f"far-{index}", "acme", spec={"type": "ExternalName", "externalName": f"_{password}"})
        for index, password in enumerate(generated[16:])
    ]
    notes = obj("v1", "Secret", "notes", "acme", stringData={"notes": PROSE})
    install = tmp_path / "install.yaml"
    install.write_text(f"{LEAKING_INSTALL.read_text()}---\n{text_of(notes, *logins, *services)}")
    run = machine.hookrace("check", install, "--only=cold-start", "--verbose", env=GITHUB_ACTIONS_ENV).expect_exit(1)
    outputs = outputs_of(run)
    assert (
        outputs["hookrace-out/result.json"].count(json.dumps('Invalid value: "[redacted]"')[1:-1])
        >= len(generated) // 2
    )
    leaks = {
        name: shown_of(password, text)
        for name, text in outputs.items()
        for password in (*PASSWORDS_IN_THE_INSTALL, *generated)
        if shown_of(password, text)
    }
    assert leaks == {}
    assert "should match '^vault:'" in outputs["log"]


def test_a_configmap_that_holds_the_words_of_an_error_changes_no_finding(tmp_path):
    words = obj("v1", "ConfigMap", "words", "default", data={"a": "returned", "b": "idle", "notes": PROSE})
    install = real_server_faults.with_go_server(
        WITH_CONVERSION.edited(("", f"\n---\n{text_of(words)}")), "-convert=none"
    )
    (found,) = check_one(Run(install, "cold-start"), tmp_path, "words").findings_at_least("error")
    assert (found.id, "[redacted]" in found.summary) == ("conversion-fails", False), found.summary
