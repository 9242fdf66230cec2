"""Turns the sources of an Application into the paths of a release, and the options for rendering them."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hookrace.core.kube import Object, dig
from hookrace.installers.argocd.application_spec import ApplicationSource, ApplicationSpec, HelmParameter
from hookrace.installers.argocd.controller_settings import ControllerSettings
from hookrace.installers.argocd.kustomize_options import EditedKustomization, edits_of, kustomization_with_charts
from hookrace.installers.gitops.declaration_errors import DeclarationError, unsupported
from hookrace.installers.gitops.declarations import ReadingContext, parse_part
from hookrace.installers.gitops.declared_charts import inline_values_files, values_file_in, with_remote_chart
from hookrace.installers.gitops.source_repository import path_in, required_path_in
from hookrace.installers.helm.values import merge_values
from hookrace.installers.kustomize.build_options import BuildOptions
from hookrace.installers.kustomize.origins import Kustomization, kustomization_file_in
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.render_commands import is_chart
from hookrace.installers.sources.helm_pull import RemoteChart
from hookrace.installers.temporary_files import write_values_file
from hookrace.manifests.manifest import Document
from hookrace.manifests.reading.limits import InputAllowance
from hookrace.manifests.reading.parsing import parse

_SKIP_MARKER = b"+argocd:skip-file-rendering"
_VARIABLE = re.compile(r"\$(?:(\$)|\{(\w+)\}|(\w+))")


class ApplicationSources:
    """Reads the sources of one Application."""

    def __init__(self, document: Document, spec: ApplicationSpec, context: ReadingContext) -> None:
        self._document = document
        self._spec = spec
        self._context = context
        written = (document.uncleaned_object or document.obj)["spec"]
        self._sources = spec.sources or ([spec.source] if spec.source else [])
        # The sources with their nulls, which matter in a chart's values.
        self._as_written = list(filter(None, written["sources"])) if spec.sources else [written.get("source")]

    def release(self) -> ReleaseSpec:
        """Return the release with its paths, and with the options for its chart and for its folders."""
        release = replace(self._context.defaults, namespace=self._spec.destination.namespace or "default")
        builds, chart_count = [], 0
        for source, written in zip(self._sources, self._as_written, strict=False):
            if source.ref and not source.path and not source.chart:  # It only supplies values files.
                continue
            release, root = self._with_path(release, source)
            path = Path(release.pulled_charts.get(release.paths[-1], release.paths[-1]))
            if root:
                source, written = self._with_override_files(source, written, path)
            if source.plugin is not None:
                raise unsupported("a plugin")
            if is_chart(path):
                chart_count += 1
                release = self._with_helm_options(release, source, written, path, root)
            elif kustomization_file_in(path):
                builds.append(BuildOptions(builder=self._kustomize_builder(source, path)))
            else:
                builds.append(_directory_options(source, path))
        if not release.paths:
            raise DeclarationError(self._document, "has no source. Set spec.source.path.")
        if chart_count > 1 or any(build != builds[0] for build in builds):
            raise unsupported("several charts, or several folders with different options")
        return replace(release, build=replace(builds[0] if builds else BuildOptions(), last_definition_wins=True))

    def _with_path(self, release: ReleaseSpec, source: ApplicationSource) -> tuple[ReleaseSpec, Path | None]:
        """Add the source to the release's paths. Also return the root of its git repository, if it has one."""
        if source.chart or source.repo_url.startswith("oci://"):
            # Argo CD writes the URL of a registry without its scheme.
            url = source.repo_url if "://" in source.repo_url else f"oci://{source.repo_url}"
            is_whole_url = source.repo_url.startswith("oci://") and url.rstrip("/").endswith(f"/{source.chart}")
            version = "" if source.target_revision in ("HEAD", "latest") else source.target_revision
            return with_remote_chart(release, RemoteChart(url, "" if is_whole_url else source.chart, version)), None
        if source.plugin is not None:  # Its repository need not be fetched.
            raise unsupported("a plugin")
        root = self._context.repository.root_of(source.repo_url, source.target_revision, [source.path])
        path = required_path_in(root, source.path, self._document, "source.path")
        return replace(release, paths=(*release.paths, path)), root

    def _kustomize_builder(self, source: ApplicationSource, folder: Path) -> EditedKustomization | None:
        edits, charts = edits_of(source.kustomize, folder), Kustomization(folder).charts
        if not charts:
            return EditedKustomization(edits) if edits else None
        settings = ControllerSettings(self._context.known)
        is_allowed = settings.lets_kustomize_run_helm(str(source.kustomize.get("version") or ""))
        self._context.known.has_missed |= not is_allowed  # A release that has not been read yet may have argocd-cm.
        if is_allowed or not settings.is_in_the_input:
            return kustomization_with_charts(edits, charts, source.kustomize, self._context.defaults.helm)
        fault = "uses kustomize's helmCharts. Add --enable-helm to kustomize.buildOptions in argocd-cm."
        raise DeclarationError(self._document, fault)

    def _with_override_files(
        self, source: ApplicationSource, written: Object, folder: Path
    ) -> tuple[ApplicationSource, Object]:
        """Apply the files in which Argo CD Image Updater, for one, stores its changes to the source."""
        for name in (".argocd-source.yaml", f".argocd-source-{self._document.ref.name}.yaml"):
            if (folder / name).is_file():
                text = (folder / name).read_text(encoding="utf-8-sig", errors="replace")
                for parsed in parse(text, str(folder / name), InputAllowance()):
                    written = merge_values(written, parsed.value or {})
                source = parse_part(self._document, written, ApplicationSource, name)
        return source, written

    def _with_helm_options(
        self, release: ReleaseSpec, source: ApplicationSource, written: Object, chart: Path, root: Path | None
    ) -> ReleaseSpec:
        helm, variables = source.helm, self._variables(source)
        if helm.file_parameters:
            raise unsupported("helm.fileParameters")
        inline = inline_values_files(written, "helm", "valuesObject")
        if helm.values and not inline:
            inline = [write_values_file(helm.values)]
        assignments = [(parameter, _assignment(parameter, variables)) for parameter in helm.parameters]
        options = replace(
            release.helm,
            values_files=(*self._value_files(source, chart, root), *inline),
            set_arguments=tuple(text for parameter, text in assignments if not parameter.force_string),
            set_string_arguments=tuple(text for parameter, text in assignments if parameter.force_string),
            release_name=helm.release_name or self._document.ref.name,
            skips_crds=helm.skip_crds,
            skips_schema_validation=helm.skip_schema_validation,
            api_versions=tuple(helm.api_versions),
            rendered_kubernetes_version=helm.kube_version,
            rendered_namespace=helm.namespace,
        )
        return replace(release, helm=options)

    def _value_files(self, source: ApplicationSource, chart: Path, root: Path | None) -> Iterator[str]:
        """Yield the local files of each entry of `valueFiles`: `$REF/PATH`, `/PATH`, or a path inside the chart."""
        sources_by_ref = {f"${other.ref}": other for other in self._sources if other.ref}
        for entry in source.helm.value_files:
            if "://" in entry:
                raise unsupported("a URL as a values file")
            first_segment, _, rest = entry.partition("/")
            other = sources_by_ref.get(first_segment)
            path = _expand(rest if other else entry, self._variables(source))
            if other:
                files = _matching_files(
                    self._context.repository.root_of(other.repo_url, other.target_revision, [path, "."]), path
                )
            elif root is None:
                files = list(filter(None, [values_file_in(chart, path)]))
            else:
                in_chart = Path(glob.escape(os.path.relpath(chart, root)), path).as_posix()
                files = _matching_files(root, in_chart)
            if not files and not source.helm.ignore_missing_value_files:
                fault = f"names the values file {entry}, which does not exist. Check the path."
                raise DeclarationError(self._document, fault)
            yield from files

    def _variables(self, source: ApplicationSource) -> dict[str, str]:
        """Return Argo CD's build environment. The commit is not known, since the working tree is read."""
        return {
            "ARGOCD_APP_NAME": self._document.ref.name,
            "ARGOCD_APP_NAMESPACE": self._spec.destination.namespace,
            "ARGOCD_APP_PROJECT_NAME": str(dig(self._document.obj, "spec", "project", default="")),
            "ARGOCD_APP_SOURCE_PATH": source.path,
            "ARGOCD_APP_SOURCE_REPO_URL": source.repo_url,
            "ARGOCD_APP_SOURCE_TARGET_REVISION": source.target_revision,
            "ARGOCD_APP_REVISION": "a" * 40,
            "ARGOCD_APP_REVISION_SHORT": "a" * 7,
            "ARGOCD_APP_REVISION_SHORT_8": "a" * 8,
        }


def _directory_options(source: ApplicationSource, folder: Path) -> BuildOptions:
    directory = source.directory
    options = BuildOptions(directory.recurse, directory.include, directory.exclude, skip_marker=_SKIP_MARKER)
    if folder.is_dir() and any(options.includes(file, folder) for file in folder.rglob("*.jsonnet")):
        raise unsupported("Jsonnet")
    return options


def _matching_files(root: Path, pattern: str) -> Sequence[str]:
    """Return the repository's files that match a glob, in the order of their names."""
    pattern = os.path.normpath(pattern.lstrip("/"))
    if "\0" in pattern or pattern.startswith("..") or pattern == ".":
        return []
    matches = sorted(root.glob(re.sub(r"(?<=[^/])\*\*|\*\*(?=[^/])", "*", pattern)))
    paths = (path_in(root, match.relative_to(root).as_posix()) for match in matches)
    return [path for path in paths if path and Path(path).is_file()]


def _assignment(parameter: HelmParameter, variables: Mapping[str, str]) -> str:
    """Return the argument of --set. Argo CD escapes the commas of a value, unless the value is a list in braces."""
    value = _expand(parameter.value, variables)
    if not (value.startswith("{") and value.endswith("}")):
        value = re.sub(r"(?<!\\),", r"\\,", value)
    return f"{parameter.name}={value}"


def _expand(text: str, variables: Mapping[str, str]) -> str:
    """Replace $NAME and ${NAME}. An unknown variable is empty, and $$ is a dollar sign."""
    return _VARIABLE.sub(lambda match: match[1] or variables.get(match[2] or match[3], ""), text)
