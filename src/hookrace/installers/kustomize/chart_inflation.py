"""Prepares a linked copy for `kustomize --enable-helm`, which would otherwise pull charts into the user's folders."""

import json
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.installers.helm.complete_chart import complete_chart, unpack_chart
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.kustomize.chart_entries import ChartEntry, chart_entries_of, chart_home_of
from hookrace.installers.kustomize.linked_copy import read_kustomization, writable_folder, write_kustomization
from hookrace.installers.kustomize.origins import RESOURCE_LIST_FIELDS, kustomization_file_in
from hookrace.installers.sources.helm_pull import RemoteChart
from hookrace.installers.sources.unavailable import SourcesUnavailable, UnavailableSource
from hookrace.machine import helm_binary

# kustomize makes paths and Helm's arguments from these fields, without checking them.
_NAME = re.compile(r"\w[\w.+-]*")
_PATTERNS_BY_FIELD = {
    "name": _NAME,
    "releaseName": re.compile(rf"({_NAME.pattern})?"),
    "version": re.compile(r"([\w^~<>=*][\w.+^~<>=*|, -]*)?"),
}
# kustomize runs this script as its Helm. A generator or a remote base can ask for a chart that has not been prepared,
# so the script pulls nothing, and passes on only the flags that kustomize itself sets. Older versions of kustomize
# refuse Helm 4, although its `template` command takes the same flags.
_HELM_SCRIPT = """\
#!/bin/sh
case "$1" in
  version) echo v3.0.0; exit ;;
  template) ;;
  *) echo "hookrace gets only the charts in the helmCharts of a local kustomization, with kustomize 5.3 or later" >&2
     exit 1 ;;
esac
for argument; do
  case "$argument" in
    -f|--values|--namespace|--generate-name|--name-template|--api-versions|--kube-version) ;;
    --include-crds|--skip-tests|--no-hooks|--debug|--devel) ;;
    -*) echo "a field of a chart's entry starts with a hyphen" >&2; exit 1 ;;
  esac
done
{exports}
exec {helm} "$@" {flags}
"""


class ChartInflation:
    """Puts each chart where kustomize looks for it, in the copy of each kustomization that the build reaches."""

    def __init__(self, options: HelmOptions, copies: Path, workspace: Path) -> None:
        """`copies` is the root of the linked copy. `workspace` is an empty folder."""
        self._options = options
        self._copies = copies
        self._workspace = workspace
        self._prepared: set[Path] = set()
        self._unavailable: list[UnavailableSource] = []
        self._chart_count = 0

    def prepare(self, folder: Path) -> list[str]:
        """Return the flags for kustomize. Raise SourcesUnavailable with all the charts that cannot be had."""
        self._prepare_kustomization(folder.resolve())
        if self._unavailable:
            raise SourcesUnavailable(self._unavailable)
        return ["--enable-helm", f"--helm-command={self._write_helm_script()}"]

    def _prepare_kustomization(self, folder: Path) -> None:
        if folder in self._prepared:
            return
        self._prepared.add(folder)
        file = kustomization_file_in(writable_folder(folder, self._copies))
        if file is None:
            return
        content = read_kustomization(file, folder)
        for field in RESOURCE_LIST_FIELDS:
            if isinstance(content.get(field), list):
                content[field] = [self._prepared_resource(resource, folder) for resource in content[field]]
        if entries := chart_entries_of(content, folder):
            if not str(chart_home_of(content, folder)).isprintable():
                raise InputError(f"{folder}: helmGlobals has an invalid chartHome. Correct the field.")
            chart_home = writable_folder(chart_home_of(content, folder).resolve(), self._copies)
            # This also drops `configHome`, which could give Helm plugins from the input.
            content["helmGlobals"] = {"chartHome": str(chart_home)}
        for entry in entries:
            try:
                self._provide_chart(entry)
            except SourcesUnavailable as error:
                self._unavailable += error.sources
        write_kustomization(file, content)

    def _prepared_resource(self, resource: object, folder: Path) -> object:
        """Return a path to a base that leads through no symbolic link, since a link would lead out of the copy."""
        if not isinstance(resource, str) or Path(resource).is_absolute() or not (folder / resource).is_dir():
            return resource
        base = (folder / resource).resolve()
        self._prepare_kustomization(base)
        return os.path.relpath(base, folder)

    def _provide_chart(self, entry: ChartEntry) -> None:
        for field, pattern in _PATTERNS_BY_FIELD.items():
            if not pattern.fullmatch(entry.text(field)):
                raise InputError(f"{entry.folder}: an entry of helmCharts has an invalid {field}. Correct the field.")
        original = entry.chart_home / entry.path_in_chart_home
        if original.is_dir():
            return
        if not entry.text("repo"):
            raise InputError(
                f"{original}: helmCharts names this chart without a repo, but it is missing. Add the repo."
            )
        place = writable_folder(original.parent.resolve(), self._copies) / original.name
        if not os.path.lexists(place):  # Several entries may use one chart.
            place.symlink_to(self._chart_folder(entry).absolute())

    def _chart_folder(self, entry: ChartEntry) -> Path:
        remote = RemoteChart(entry.text("repo"), entry.text("name"), entry.text("version"))
        chart = self._options.sources.chart(remote, self._options.binary)
        self._chart_count += 1
        folder = self._workspace / str(self._chart_count)
        (folder / "complete").mkdir(parents=True)
        if chart.is_file():
            chart = unpack_chart(chart, folder / "unpacked")
        # A checkout from `[sources]` may lack its dependencies. The values decide which of those are needed.
        inline_values = folder / "values.json"
        inline_values.write_text(json.dumps(entry.fields.get("valuesInline") or {}, default=str))
        options = replace(self._options, values_files=tuple(map(str, [*entry.values_files, inline_values])))
        return complete_chart(chart, options, folder / "complete").path

    def _write_helm_script(self) -> Path:
        environment = helm_binary.environment(self._workspace / "helm-home", None)
        exports = [
            f"export {name}={shlex.quote(value)}" for name, value in environment.items() if name.startswith("HELM_")
        ]
        script = self._workspace / "helm"
        script.write_text(
            _HELM_SCRIPT.format(
                exports="\n".join(exports),
                helm=shlex.quote(str(helm_binary.find(self._options.binary).absolute())),
                flags=shlex.join(self._options.capability_flags()),
            )
        )
        script.chmod(0o700)
        return script
