"""Helm and kustomize, run only in ways that write nothing beside the user's files."""

import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.installers.helm.quoted_values import default_values_of, values_in, without_literals
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.kustomize.origins import KUSTOMIZATIONS, Kustomization
from hookrace.installers.kustomize.overlays import Build
from hookrace.machine import helm_binary, scratch
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES, TOOL_SECONDS
from hookrace.privacy import PrivateValues

CHART = "Chart.yaml"
_LINK_NOTICE = re.compile(r".*found symbolic link in path.*\n")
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
        with scratch.folder() as folder:
            command = options.template_command(own_output.without_output(path, folder), namespace)
            return _run(path, command, "helm template", advice, options, partial(_hidden_for_helm, path, options))
    return kustomize(path, path, Build())


def kustomize(path: Path, built: Path, build: Build, *flags: str, members: Sequence[Path] = ()) -> bytes:
    """`built` is the folder itself, or a copy of it with the edits of `build`."""

    def hide(said: str) -> str:
        in_files = values_in(Kustomization(path, members).files, hold_objects=True)
        return (in_files | build.private_values | PrivateValues.of_data([], public=[where])).hide(said)

    where = str(built.absolute())  # so that it cannot be taken for a flag or a URL
    commands = [["kustomize", "build"], ["kubectl", "kustomize"]]
    for command in commands:
        if shutil.which(command[0]):
            advice = "Run it with the flags that it needs, and pipe its output to `hookrace check -`."
            shown = shlex.join([*command, str(path.absolute())])
            return _run(path, [*command, where, *flags], shown, advice, HelmOptions(), hide)
    raise InputError(
        f"{path}: reading this needs kustomize, which is not on PATH. "
        f"Install it, or pass the output of `{shlex.join([*commands[0], str(path.absolute())])}`."
    )


def default_values(chart: Path, options: HelmOptions) -> bytes:
    command = [str(helm_binary.find(options.binary)), "show", "values", str(chart.absolute())]
    return _run(chart, command, "helm show values", "", options, partial(_hidden_for_helm, chart, options))


def _run(
    path: Path, command: list[str], shown: str, advice: str, options: HelmOptions, hide: Callable[[str], str]
) -> bytes:
    with scratch.folder() as home, tempfile.TemporaryFile() as output:
        try:
            done = subprocess.run(
                command,
                cwd=home,
                env=helm_binary.environment(home, options.kubeconfig) if is_chart(path) else None,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=TOOL_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"{path}: `{shown}` took over {TOOL_SECONDS} s. Run it and pass its output.") from None
        if done.returncode:
            said = _LINK_NOTICE.sub("", done.stderr.decode(errors="replace")).strip()
            if "missing in charts/ directory" in said:
                advice = (
                    f"Run `helm dependency build {shlex.quote(str(path))}` first. hookrace fetches nothing for a chart."
                )
            said = hide(said)[-2000:]
            raise InputError(f"{path}: `{shown}` failed:\n{said}\n{advice}")
        output.seek(0)
        return output.read(MAX_BYTES + 1)


def _hidden_for_helm(chart: Path, options: HelmOptions, said: str) -> str:
    names = [str(path.absolute()) for path in (chart, *chart.glob("templates/**/*"))]
    private = options.private_values | default_values_of(chart) | PrivateValues.of_data([], public=names)
    return private.hide(without_literals(said))
