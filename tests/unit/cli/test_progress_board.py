"""What a terminal shows while a check runs."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

IMPORT_PATH = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
LONG = "export KUBECONFIG=/" + "x" * 200
RUN = f"""
import sys
from hookrace.core import progress
from hookrace.cli import progress_board
variants = ["check/cold-start", "check/rollout", "check/hang", "check/outage/release:[red]a", "check/restore"]
progress.mark_waiting(variants)
for name, state in (("cold-start", "done"), ("rollout", "running"), ("restore", "booting")):
    progress.set_state("check/" + name, state)
with progress_board.showing_progress():
    sys.stderr.write("{LONG}\\n")
"""


def test_a_terminal_shows_what_is_done_running_and_waiting():
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", RUN], stderr=theirs, env=IMPORT_PATH | {"TERM": "xterm", "COLUMNS": "80"}
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:  # it ends with an error
            while chunk := terminal.read(4096):
                shown += chunk
    words = " ".join(shown.decode().split())
    rows = ("Done cold-start", "Running rollout (", "Booting for restore", "Waiting hang, outage/release:[red]a", LONG)
    assert [row for row in rows if row not in words] == []


def test_a_log_gets_none_of_that():
    ran = subprocess.run(
        [sys.executable, "-c", RUN], capture_output=True, text=True, env=IMPORT_PATH | {"FORCE_COLOR": "1"}
    )
    assert ran.stderr == f"{LONG}\n"
