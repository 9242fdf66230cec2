"""Helm and kustomize, run only in ways that write nothing beside the user's files."""

import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from hookrace.errors import InputError
from hookrace.machine import helm
from hookrace.subject.reading.charts import HelmOptions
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


def is_chart(path: Path) -> bool:
    return needs_rendering(path) and not any((path / name).is_file() for name in KUSTOMIZATIONS)


def render(path: Path, namespace: str, options: HelmOptions) -> bytes:
    if is_chart(path):
        advice = "Give the values that it needs with --values or --helm-set."
        return _run(path, options.template_command(path, namespace), "helm template", advice, options.kubeconfig)
    where = str(path.absolute())  # so that it cannot be taken for a flag or a URL
    commands = [["kustomize", "build", where], ["kubectl", "kustomize", where]]
    for command in commands:
        if shutil.which(command[0]):
            advice = "Run it with the flags that it needs, and pipe its output to `hookrace check -`."
            return _run(path, command, shlex.join(command), advice, None)
    raise InputError(
        f"{path}: reading this needs kustomize, which is not on PATH. "
        f"Install it, or pass the output of `{shlex.join(commands[0])}`."
    )


def _run(path: Path, command: list[str], shown: str, advice: str, kubeconfig: Path | None) -> bytes:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        try:
            done = subprocess.run(
                command,
                cwd=scratch,
                env=helm.environment(Path(scratch), kubeconfig) if is_chart(path) else None,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=TOOL_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"{path}: `{shown}` took over {TOOL_SECONDS} s. Run it and pass its output.") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()[-2000:]
            if "missing in charts/ directory" in said:
                advice = (
                    f"Run `helm dependency build {shlex.quote(str(path))}` first. hookrace fetches nothing for a chart."
                )
            raise InputError(f"{path}: `{shown}` failed:\n{said}\n{advice}")
        output.seek(0)
        return output.read(MAX_BYTES + 1)
