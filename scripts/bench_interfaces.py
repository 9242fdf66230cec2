"""Times one check through each interface: the command, the pytest fixture and the Action's script."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from measuring import HOOKRACE, Row, at_most

CAREFUL_INSTALL = Path(__file__).parents[1] / "tests/installs/cases/careful/good.yaml"
_TEST = """\
def test_check(hookrace_check):
    assert hookrace_check({path!r}, **{arguments!r}).status != "failed"
"""

Options = Mapping[str, str | bool]  # by the name of the flag


def seconds_by_interface(path: Path, options: Options, runs: int) -> dict[str, float]:
    """Return the time of the quickest run through each interface. A check that does not pass raises an error."""
    folder = path.parent
    arguments = {name.replace("-", "_"): value for name, value in options.items()}
    (folder / "test_check.py").write_text(_TEST.format(path=path.name, arguments=arguments))
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]
    inputs = {name: "true" if value is True else value for name, value in options.items()}
    action_environment = {"HOOKRACE_ACTION_INPUTS": json.dumps({"manifests": path.name, "out": "out", **inputs})}
    return {
        "command": _quickest([*HOOKRACE, "check", *flags, path.name], folder, {}, runs),
        "pytest": _quickest([sys.executable, "-m", "pytest", "test_check.py"], folder, {}, runs),
        "Action": _quickest([sys.executable, "-m", "hookrace.cli.action"], folder, action_environment, runs),
    }


def _quickest(command: Sequence[str], folder: Path, environment: Mapping[str, str], runs: int) -> float:
    times = []
    for _ in range(runs):
        began = time.monotonic()
        subprocess.run(command, cwd=folder, env=os.environ | dict(environment), capture_output=True, check=True)
        times.append(time.monotonic() - began)
    return min(times)


def _seconds_for_copies(copies: int) -> dict[str, float]:
    """Each copy of the install has its own namespace and names. No webhook intercepts another copy's pods."""
    names = [f"tagger{number}x" for number in range(copies)]
    text = CAREFUL_INSTALL.read_text()
    documents = [
        text.replace("tagger", name).replace(f"values: [{name},", f"values: [{', '.join(names)},") for name in names
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "install.yaml")
        path.write_text("\n---\n".join(documents))
        options = {"only": "cold-start,rotation,outage,namespace-deleted", "platform": "istio"}
        return seconds_by_interface(path, options, runs=1)


def interfaces() -> Iterator[Row]:
    one, ten = _seconds_for_copies(1), _seconds_for_copies(10)
    for interface in one:
        yield at_most(f"{interface}: four situations on ten servers / on one", ten[interface], one[interface], 3.5)
