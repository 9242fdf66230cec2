"""Runs the pinned actionlint on the workflows, and on the steps of action.yml wrapped in a workflow."""

import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from hookrace.machine import conda, pins


def action_as_workflow() -> str:
    """actionlint checks how an action is used, but does not read the steps of a composite one."""
    action = yaml.safe_load(Path("action.yml").read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    return yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})


def main() -> int:
    if not pins.supports_this_machine():
        print("WARNING: actionlint was NOT run, because it is pinned only for x86-64 Linux.")
        return 0
    actionlint = conda.cached("actionlint", ["bin/actionlint"]) / "bin/actionlint"
    with tempfile.TemporaryDirectory() as scratch:
        workflow = Path(scratch) / "action.yml"
        workflow.write_text(action_as_workflow())
        return subprocess.run([actionlint, *Path(".github/workflows").glob("*.yml"), workflow]).returncode


if __name__ == "__main__":
    sys.exit(main())
