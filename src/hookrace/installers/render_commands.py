"""Recognizes charts and kustomizations, and renders them without writing anything beside the user's files."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hookrace.core.errors import InputError
from hookrace.installers.helm.complete_chart import complete_chart
from hookrace.installers.helm.dependencies import dependencies_of
from hookrace.installers.helm.quoted_values import default_values_of, values_in_files, without_template_literals
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.helm.required_values import MissingValue, ValuesRefused, refuses_values, required_value
from hookrace.installers.kustomize.origins import KUSTOMIZATIONS, Kustomization, kustomization_file_in
from hookrace.machine import helm_binary, scratch, shell
from hookrace.manifests.reading.limits import MAX_BYTES, TOOL_SECONDS
from hookrace.privacy import PrivateValues

CHART_FILE = "Chart.yaml"
# Messages refer to the output of Helm or kustomize by the rendered path, followed by this suffix.
RENDERED_SUFFIX = " (rendered)"
_KUSTOMIZE_COMMANDS = (("kustomize", "build"), ("kubectl", "kustomize"))
_SYMLINK_NOTICE = re.compile(r".*found symbolic link in path.*\n")
_MAX_QUOTED_CHARACTERS = 2000


class _CommandFailed(Exception):
    """A renderer exited with an error. `stderr` may quote private values, which the caller must hide."""

    def __init__(self, stderr: str) -> None:
        super().__init__()
        self.stderr = stderr


def needs_rendering(path: Path) -> bool:
    """Return True for a kustomization's folder, a chart's folder or a chart's archive."""
    if path.is_dir():
        return any((path / name).is_file() for name in (*KUSTOMIZATIONS, CHART_FILE))
    return path.name.endswith((".tgz", ".tar.gz"))


def is_chart(path: Path) -> bool:
    """Return True for a chart's folder or archive. A folder that is also a kustomization counts as a kustomization."""
    return needs_rendering(path) and kustomization_file_in(path) is None


def defining_file(path: Path) -> Path | None:
    """Return the file that identifies a chart or kustomization: its archive, Chart.yaml or kustomization.yaml."""
    candidates = [path, *(path / name for name in (*KUSTOMIZATIONS, CHART_FILE))]
    return next((file for file in candidates if file.is_file()), None)


class RenderedChart(NamedTuple):
    """The output of `helm template`, and the dependencies that Helm was given besides the chart's own."""

    manifests: bytes
    added_subcharts: Sequence[Path]


def render_chart(path: Path, namespace: str, options: HelmOptions) -> RenderedChart:
    """Return the manifests of a chart. Raise InputError if it cannot be rendered."""
    with scratch.folder() as folder:
        chart = complete_chart(path, options, folder)
        command = options.template_command(chart.path, namespace)
        advice = "Pass the values that the chart needs with --values or --helm-set."
        return RenderedChart(
            _run_helm(path, command, "helm template", advice, options, chart.path), chart.added_subcharts
        )


def default_values(chart: Path, options: HelmOptions) -> bytes:
    """Return the chart's own values.yaml. The chart may be an archive."""
    command = [str(helm_binary.find(options.binary)), "show", "values", str(chart.absolute())]
    return _run_helm(chart, command, "helm show values", "", options, chart)


def kustomize(
    kustomization: Kustomization, folder_to_build: Path, *flags: str, private: PrivateValues | None = None
) -> bytes:
    """Return the output of kustomize. `folder_to_build` is the kustomization's own folder, or an edited copy of it."""
    path = kustomization.folder
    program = next((command for command in _KUSTOMIZE_COMMANDS if shutil.which(command[0])), None)
    displayed_command = shlex.join([*(program or _KUSTOMIZE_COMMANDS[0]), str(path.absolute())])
    if program is None:
        raise InputError(
            f"{path}: reading this folder needs kustomize, which is not on PATH. "
            f"Install kustomize, or pass the output of `{displayed_command}`."
        )
    argument = str(folder_to_build.absolute())  # An absolute path cannot be mistaken for a flag or a URL.
    advice = "Run kustomize yourself with any flags that it needs, and pipe its output to `hookrace check -`."
    private = (private or PrivateValues()) | PrivateValues.of_data([], public=[argument])
    return run_builder([*program, argument, *flags], displayed_command, kustomization, private, advice)


def run_builder(
    command: list[str],
    displayed_command: str,
    kustomization: Kustomization,
    private: PrivateValues,
    advice: str,
    copied_to: Path | None = None,
) -> bytes:
    """Return the output of a program that builds a kustomization, or its linked copy in the folder `copied_to`.

    An error shows no `private` value, and no value of the kustomization's files.
    """
    try:
        with scratch.folder() as folder:
            environment = os.environ | {"KUBECONFIG": os.devnull}
            return _output_of(command, kustomization.folder, displayed_command, folder, environment)
    except _CommandFailed as failure:
        private |= values_in_files(kustomization.files, are_manifests=True)
        private |= PrivateValues.of_data(
            [], public=[str(kustomization.folder.resolve()), *kustomization.local_resources]
        )
        stderr = failure.stderr.replace(str(copied_to), "") if copied_to else failure.stderr
        raise _render_error(kustomization.folder, displayed_command, private.hide(stderr), advice) from None


def _run_helm(
    chart: Path, command: list[str], displayed_command: str, advice: str, options: HelmOptions, given_to_helm: Path
) -> bytes:
    """`given_to_helm` is the chart itself, or its copy with the missing dependencies."""
    try:
        with scratch.folder() as home:
            return _output_of(
                command, chart, displayed_command, home, helm_binary.environment(home, options.kubeconfig)
            )
    except _CommandFailed as failure:
        if "missing in charts/ directory" in failure.stderr:
            advice = "Give that dependency a repository in Chart.yaml, or put the subchart into charts/."
        file_names = [str(path.absolute()) for path in (chart, *chart.glob("templates/**/*"))]
        dependency_names = [dependency.name for dependency in dependencies_of(chart)]
        public = PrivateValues.of_data([], public=[*file_names, *dependency_names])
        private = options.private_values | default_values_of(chart) | default_values_of(given_to_helm) | public
        stderr = private.hide(without_template_literals(failure.stderr))
        if name := required_value(chart, failure.stderr):
            advice = f"The chart requires the value {name}. Set it with --values or --helm-set."
            raise MissingValue(str(_render_error(chart, displayed_command, stderr, advice)), name) from None
        if refuses_values(failure.stderr):
            raise ValuesRefused(str(_render_error(chart, displayed_command, stderr, advice))) from None
        raise _render_error(chart, displayed_command, stderr, advice) from None


def _output_of(
    command: list[str], path: Path, displayed_command: str, folder: Path, environment: Mapping[str, str] | None = None
) -> bytes:
    """Run a renderer in an empty folder. Output goes to a file, so that at most MAX_BYTES + 1 are loaded."""
    with tempfile.TemporaryFile() as output:
        try:
            process = shell.run_unchecked(command, env=environment, cwd=folder, stdout=output, timeout=TOOL_SECONDS)
        except shell.TimedOut:
            message = (
                f"{path}: `{displayed_command}` took over {TOOL_SECONDS} s. "
                "Run the command yourself, and pass its output to hookrace."
            )
            raise InputError(message) from None
        if process.exit_status:
            raise _CommandFailed(_SYMLINK_NOTICE.sub("", process.stderr.decode(errors="replace")).strip())
        output.seek(0)
        return output.read(MAX_BYTES + 1)


def _render_error(path: Path, displayed_command: str, redacted_stderr: str, advice: str) -> InputError:
    return InputError(f"{path}: `{displayed_command}` failed:\n{redacted_stderr[-_MAX_QUOTED_CHARACTERS:]}\n{advice}")
