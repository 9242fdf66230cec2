"""Two releases, each upgraded from an earlier revision."""

import shutil
import subprocess

from e2e.machine import Machine
from installs.inputs import INSTALLS

from hookrace.machine import cache


def test_each_release_is_upgraded_from_a_git_revision(tmp_path):
    folder = shutil.copytree(INSTALLS.parents[1] / "docs/examples/platform", tmp_path / "run-0")
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm first"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    machine = Machine(tmp_path, cache.root())
    try:
        run = machine.hookrace("check", "--from=git:HEAD", "--only=upgrade", "--fail-on=never").expect_exit(0)
    finally:
        machine.stop_runs()
    upgraded = {
        outcome.params["release"]
        for outcome in run.result.variants
        if any(event.data.get("verb") == "upgrade" for event in outcome.timeline)
    }
    assert upgraded == {"policy", "mesh"}
