"""Runs `hookrace check` on the tests' small installs, as a user does: one process and one report for each."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from installs.inputs import CheckResult, Repository

from hookrace.report import store

REPORTS = Path(__file__).parents[2] / "hookrace-out/checks"
# A check of one situation mostly waits, so three of them fit on two cores.
CHECKS_AT_A_TIME = 3
_FLAG_OF_ARGUMENT = {"images": "--image", "probes": "--probe", "from_": "--from"}


def check_all(runs, folder, group):
    """Check each named Run, with its input in `folder`. Its report stays in hookrace-out/checks/GROUP/NAME."""
    # Preparing an input may build an image, which several runs share, so that is not done in parallel.
    commands = {name: _command(run, folder / name) for name, run in runs.items()}
    with ThreadPoolExecutor(CHECKS_AT_A_TIME) as pool:
        running = {
            name: pool.submit(_run_check, command, folder / name, REPORTS / group / name)
            for name, command in commands.items()
        }
    return _Results(running)


def check_one(run, folder, group):
    return check_all({"only": run}, folder, group)["only"]


class _Results:
    """A check that could not finish fails only the tests that read its result."""

    def __init__(self, finished):
        self._finished = finished

    def __getitem__(self, name):
        return self._finished[name].result()


def _command(run, folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths, arguments = run.install.write_for_check(folder)
    if isinstance(run.install, Repository) and run.install.releases:
        (folder / "hookrace.toml").write_text("".join(_release_table(release) for release in run.install.releases))
    arguments |= {"only": run.only, "platform": run.platform, "nodes": run.nodes}
    command = [sys.executable, "-m", "hookrace", "check", *map(str, paths)]
    for name, argument in arguments.items():
        flag = _FLAG_OF_ARGUMENT.get(name, "--" + name.replace("_", "-"))
        values = argument if isinstance(argument, list | tuple) else [argument]
        command += [f"{flag}={value}" for value in values if value]
    if run.prove:
        command.append("--prove-fixes")
    return command


def _release_table(release):
    """JSON's strings and lists are valid TOML."""
    keys = {"name": release.name, "manifests": release.manifests, "from": list(release.from_)}
    return "[[release]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def _run_check(command, folder, report):
    shutil.rmtree(report, ignore_errors=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "PYTEST_"))}
    finished = subprocess.run(
        [*command, f"--out={report}"], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert finished.returncode in (0, 1), finished.stdout + finished.stderr
    result = store.load(report)
    variants = [variant for variant in result.variants if "trial" not in variant.params]  # not the proofs
    checked = CheckResult(result.findings, variants, result.check.webhooks, result.check)
    assert finished.returncode == (1 if checked.findings_at_least("error") else 0), finished.stdout
    return checked
