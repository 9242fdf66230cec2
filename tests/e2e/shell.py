"""Runs shell commands in a folder, as a user would type them."""

import os
import subprocess
import sys
from pathlib import Path

from hookrace.report import store

DOCS = Path(__file__).parents[2] / "docs"


def run(command, folder, status=0, **variables):
    env = {key: value for key, value in os.environ.items() if not key.startswith(("GITHUB_", "PYTEST_"))}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    finished = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=env | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert finished.returncode == status, finished.stdout
    return finished.stdout


def findings_in(folder):
    return {finding.id: finding for finding in store.load(folder / "hookrace-out").findings}
