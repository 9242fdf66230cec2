"""Helm and kustomize, run only in ways that write nothing beside the user's files."""

import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from hookrace.errors import InputError
from hookrace.subject.reading.kinds import KUBERNETES_VERSION
from hookrace.subject.reading.limits import MAX_BYTES, TOOL_SECONDS

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART = "Chart.yaml"
RENDERED = " (rendered)"  # follows the path in the name of a tool's output


def needs_rendering(path: Path) -> bool:
    if path.is_dir():
        return any((path / name).is_file() for name in (*KUSTOMIZATIONS, CHART))
    return path.name.endswith((".tgz", ".tar.gz"))


def defining_file(path: Path) -> Path | None:
    """The file that stands for a chart or kustomization: the archive, or the file that marks its folder."""
    return next((each for each in (path, *(path / name for name in (*KUSTOMIZATIONS, CHART))) if each.is_file()), None)


def render(path: Path, namespace: str) -> bytes:
    where = str(path.absolute())  # so that it cannot be taken for a flag, a URL or a repository's chart
    if any((path / name).is_file() for name in KUSTOMIZATIONS):
        tool, commands = "kustomize", [["kustomize", "build", where], ["kubectl", "kustomize", where]]
    else:
        flags = ["--namespace", namespace, "--include-crds", "--kube-version", KUBERNETES_VERSION]
        tool, commands = "helm", [["helm", "template", "release", where, *flags]]
    for command in commands:
        if shutil.which(command[0]):
            return _run(path, command)
    raise InputError(
        f"{path}: reading this needs {tool}, which is not on PATH. "
        f"Install it, or pass the output of `{shlex.join(commands[0])}`."
    )


def _run(path: Path, command: list[str]) -> bytes:
    shown = shlex.join(command)
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        try:
            done = subprocess.run(
                command,
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=TOOL_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"{path}: `{shown}` took over {TOOL_SECONDS} s. Run it and pass its output.") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()[-2000:]
            raise InputError(
                f"{path}: `{shown}` failed:\n{said}\n"
                "Run it with the values or flags that it needs, and pipe its output to `hookrace check -`."
            )
        output.seek(0)
        return output.read(MAX_BYTES + 1)
