"""Running other programs."""

import os
import sys

import pytest

from hookrace.core import stop
from hookrace.core.errors import Interrupted, MachineError
from hookrace.machine import shell


def test_a_slow_reader_gets_all_of_a_large_input():
    assert shell.run(["sh", "-c", "sleep 0.3; wc -c"], stdin=b"x" * 200_000).strip() == "200000"


def test_a_failed_command_is_shown_ready_to_paste():
    with pytest.raises(MachineError, match=r"exited with 4:\n  sh -c 'echo why; exit 4'\nwhy"):
        shell.run(["sh", "-c", "echo why; exit 4"])
    with pytest.raises(MachineError, match="did not finish"):
        shell.run(["sleep", "60"], timeout=0.1)


def test_a_command_is_ended_when_its_caller_stops_waiting(tmp_path):
    marker = tmp_path / "marker"
    script = f"trap 'echo ended >{marker}; exit' TERM; : >{marker}; while :; do sleep 0.01; done"
    with shell.running(["sh", "-c", script]) as process:
        while not marker.exists():
            assert not process.wait(0.01)
    assert marker.read_text() == "ended\n"


def test_after_an_interrupt_only_clean_up_commands_run(monkeypatch):
    monkeypatch.setattr(stop.requested, "is_set", lambda: True)
    with pytest.raises(Interrupted):
        shell.run(["true"])
    assert shell.run(["echo", "cleaned"], interruptible=False) == "cleaned\n"


def test_the_users_own_tool_keeps_the_terminals_session_and_may_fail():
    process = shell.run_unchecked([sys.executable, "-Sc", "import os, sys; print(os.getsid(0)); sys.exit('why')"])
    assert (process.exit_status, int(process.stdout), process.stderr) == (1, os.getsid(0), b"why\n")
    with pytest.raises(shell.TimedOut):
        shell.run_unchecked(["sleep", "60"], timeout=0.1)
    with pytest.raises(shell.CannotStart):
        shell.run_unchecked(["no-such-program"])
