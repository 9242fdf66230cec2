"""How the entry point turns the end of a command into an exit status."""

import os
import sys
from importlib.metadata import version

import pytest

from hookrace.cli.main import main


@pytest.fixture
def exit_status_of(monkeypatch, tmp_path):
    """Return a function that runs `main` with these arguments, and returns the status that it ends the process with."""
    monkeypatch.chdir(tmp_path)
    statuses = []
    monkeypatch.setattr(os, "_exit", statuses.append)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hookrace", *arguments])
        main()
        return statuses.pop()

    return run


def test_version(exit_status_of, capsys):
    assert exit_status_of("--version") == 0
    assert capsys.readouterr().out == f"{version('hookrace')}\n"


def test_bad_input_exits_2_with_an_escaped_message(exit_status_of, capsys):
    assert exit_status_of("report", "absent\x1b") == 2
    assert capsys.readouterr().err.startswith("hookrace: cannot read absent\\x1b")


def test_an_unexpected_exception_exits_3_and_is_not_quoted(exit_status_of, capsys, monkeypatch):
    def fail(path):
        raise ValueError("hunter2")

    monkeypatch.setattr("hookrace.report.store.load", fail)
    assert exit_status_of("report", "out") == 3
    message = capsys.readouterr().err
    assert "ValueError at" in message and "hunter2" not in message
