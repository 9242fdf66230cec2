"""Runs the commands of docs/guides/platforms-and-gitops.md, and the startup matrix on the same releases."""

import re
import shutil

import pytest
from e2e.shell import DOCS, findings_in, run

from hookrace.report import store

pytestmark = pytest.mark.long

PAGE = (DOCS / "guides/platforms-and-gitops.md").read_text()
CHECK, APPLY, CHECK_AGAIN = re.findall(r"```sh\n(.*?)\n```", PAGE)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(DOCS / "examples/platform", tmp_path / "platform")


def test_the_walkthrough_finds_and_fixes_a_deadlock(folder):
    assert (folder / "hookrace.toml").read_text() in PAGE
    run(CHECK, folder, 1)
    deadlock = findings_in(folder)["deadlock"]
    assert (deadlock.release, deadlock.proved, len(deadlock.cycle)) == ("mesh", True, 2)
    assert deadlock.replay == "hookrace check --only restart --config hookrace.toml"
    assert 'class="cycle"' in (folder / "hookrace-out/report.html").read_text()
    run(APPLY, folder)
    run(CHECK_AGAIN, folder)


def test_the_matrix_takes_each_release_through_its_phases_in_turn(folder):
    settings = "--set failure_policy=Fail --set ordering=verified,register-first --set startup_delay=0 --set cert_lag=0"
    run(f"hookrace run startup-matrix --config hookrace.toml {settings}", folder)
    outcomes = {outcome.params["ordering"]: outcome for outcome in store.load(folder / "hookrace-out").variants}
    ready = [
        event.namespace
        for event in outcomes["verified"].timeline
        if event.kind == "pod-ready" and event.lane == "webhook"
    ]
    assert (ready, outcomes["verified"].verdict, outcomes["register-first"].verdict) == (
        ["policy", "mesh"],
        "healthy",
        "delayed",
    )
