"""Converts an Argo CD Application into a release: the paths to install, and the settings to install them with."""

import fnmatch
import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hookrace.core.kube import Object, dig, group_of, name_of
from hookrace.installers.argocd import sync_annotations
from hookrace.installers.argocd.application_spec import (
    ApplicationSource,
    ApplicationSpec,
    HelmParameter,
    HelmSource,
    ResourceIgnoreDifferences,
    RetryStrategy,
    SyncPolicySpec,
)
from hookrace.installers.argocd.policy import ApplicationPolicy, IgnoredDifference, compile_jq_path
from hookrace.installers.gitops.declaration_errors import DeclarationError, RemoteSourceError, UnsupportedFeatureError
from hookrace.installers.gitops.declarations import DeclarationReader, DeclaredRelease, parse_spec
from hookrace.installers.gitops.source_repository import SourceRepository
from hookrace.installers.helm.inline_values import write_values_file
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.kustomize.overlays import BuildOptions
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.render_commands import is_chart
from hookrace.manifests.manifest import Document

_GROUP = "argoproj.io"
# These fields of `source.kustomize` mean the same in a kustomization.yaml.
_KUSTOMIZATION_FIELDS = (
    "namePrefix",
    "nameSuffix",
    "namespace",
    "replicas",
    "patches",
    "components",
    "commonLabels",
    "commonAnnotations",
)
_RETRIES_OF_AN_AUTOMATED_SYNC = 5
# A higher retry limit would outlast all of hookrace's timeouts, so it is treated as unlimited.
_MAX_COUNTED_RETRIES = 100
_WAVE_NOTE = (
    "hookrace installs each Application only after the Applications of earlier sync waves are up. "
    "Argo CD waits in this way only if the argocd-cm ConfigMap defines a health check for Applications."
)


class ApplicationReader(DeclarationReader):
    """Reads Applications. An ApplicationSet is recognized only in order to report that it is not supported."""

    api_group_pattern = re.escape(_GROUP)
    release_kinds = ("Application",)

    def is_declaration(self, obj: Object) -> bool:
        return group_of(obj) == _GROUP and obj["kind"] in ("Application", "ApplicationSet")

    def configures_gitops_controller(self, obj: Object) -> bool:
        return self.is_declaration(obj) or (group_of(obj), obj["kind"]) == (_GROUP, "AppProject")

    def source_paths(self, obj: Object) -> list[object]:
        sources = dig(obj, "spec", "sources") or [dig(obj, "spec", "source")]
        return [dig(source, "path") for source in sources] if isinstance(sources, list) else []

    def read(
        self, document: Document, defaults: ReleaseSpec, repository: SourceRepository, objects: Sequence[Object]
    ) -> DeclaredRelease:
        if document.obj["kind"] == "ApplicationSet":
            raise UnsupportedFeatureError(document, "generators")
        spec = parse_spec(document, ApplicationSpec)
        sources = spec.sources or ([spec.source] if spec.source else [])
        sources_by_path = _local_sources(document, sources, repository)
        charts = [path for path in sources_by_path if is_chart(Path(path))]
        folders = [source for path, source in sources_by_path.items() if path not in charts]
        folder_options = {repr((source.kustomize, source.directory)) for source in folders}
        if len(charts) > 1 or len(folder_options) > 1:
            raise UnsupportedFeatureError(
                document, "several chart sources, or several folder sources with different options"
            )
        helm = defaults.helm
        if charts:
            chart_source = sources_by_path[charts[0]].helm
            value_files = list(_value_files(document, charts[0], chart_source, sources, repository))
            helm = _helm_options(helm, chart_source, value_files, name_of(document.obj))
        release = replace(
            defaults,
            name=name_of(document.obj),
            paths=tuple(sources_by_path),
            namespace=spec.destination.namespace or "default",
            helm=helm,
            build=_build_options(folders[0] if folders else ApplicationSource()),
            sync_policy=_policy(document, spec),
        )
        return DeclaredRelease(document, release, wave=sync_annotations.wave_of(document.obj), wave_note=_WAVE_NOTE)


def _local_sources(
    document: Document, sources: Sequence[ApplicationSource], repository: SourceRepository
) -> dict[str, ApplicationSource]:
    """Return the sources that produce manifests, by their local paths."""
    for source in sources:
        if source.chart:
            raise RemoteSourceError(document, f"the chart {source.chart} is in a Helm repository")
        if source.plugin is not None:
            raise UnsupportedFeatureError(document, "a plugin")
        if source.helm.file_parameters:
            raise UnsupportedFeatureError(document, "helm.fileParameters")
    # A source with a `ref` and no path only supplies values files.
    manifest_sources = [source for source in sources if source.path or not source.ref]
    if not manifest_sources:
        raise DeclarationError(document, "has no source. Set spec.source.path.")
    return {repository.find(source.path, source.repo_url): source for source in manifest_sources}


def _value_files(
    document: Document, chart: str, helm: HelmSource, sources: Sequence[ApplicationSource], repository: SourceRepository
) -> Iterator[str]:
    """Yield the local path of each entry of `valueFiles`: `$REF/PATH`, `/PATH`, or a path inside the chart."""
    sources_by_ref = {f"${source.ref}": source for source in sources}
    for entry in helm.value_files:
        if "://" in entry:
            raise RemoteSourceError(document, "a values file is a URL")
        first_segment, _, rest = entry.partition("/")
        if first_segment in sources_by_ref:
            repository.require_url(sources_by_ref[first_segment].repo_url)
        is_relative_to_root = first_segment in sources_by_ref or not first_segment
        file = os.path.normpath(repository.root / rest if is_relative_to_root else Path(chart, entry))
        if Path(file).is_file():
            yield file
        elif not helm.ignore_missing_value_files:
            raise DeclarationError(document, f"names the values file {entry}, which does not exist. Check the path.")


def _helm_options(defaults: HelmOptions, helm: HelmSource, value_files: list[str], application: str) -> HelmOptions:
    inline_values = json.dumps(helm.values_object, default=str) if helm.values_object else helm.values
    if inline_values:
        value_files = [*value_files, write_values_file(inline_values)]
    return replace(
        defaults,
        values_files=tuple(value_files),
        set_arguments=tuple(_assignment(parameter) for parameter in helm.parameters if not parameter.force_string),
        set_string_arguments=tuple(_assignment(parameter) for parameter in helm.parameters if parameter.force_string),
        release_name=helm.release_name or application,
        skips_crds=helm.skip_crds,
    )


def _assignment(parameter: HelmParameter) -> str:
    """Return the argument of --set. Argo CD escapes the commas of a value, unless the value is a list in braces."""
    value = parameter.value
    if not (value.startswith("{") and value.endswith("}")):
        value = re.sub(r"(?<!\\),", r"\\,", value)
    return f"{parameter.name}={value}"


def _build_options(source: ApplicationSource) -> BuildOptions:
    edits = {field: source.kustomize[field] for field in _KUSTOMIZATION_FIELDS if source.kustomize.get(field)}
    images = source.kustomize.get("images")
    if isinstance(images, list):
        edits["images"] = [_kustomize_image(str(image)) for image in images]
    directory = source.directory
    return BuildOptions(
        recursive=directory.recurse, include=directory.include, exclude=directory.exclude, kustomization_edits=edits
    )


def _kustomize_image(override: str) -> Object:
    """Turn `[OLD=]NEW[:TAG][@DIGEST]` into an entry of a kustomization's `images`."""
    old_name, _, new_image = override.rpartition("=")
    new_name, _, digest = new_image.partition("@")
    tag = ""
    if ":" in new_name.rpartition("/")[2]:  # A colon before a slash belongs to the registry's port.
        new_name, _, tag = new_name.rpartition(":")
    entry = {"name": old_name or new_name, "newName": new_name, "newTag": tag, "digest": digest}
    return {key: value for key, value in entry.items() if value}


def _policy(document: Document, spec: ApplicationSpec) -> ApplicationPolicy:
    automated = spec.sync_policy.automated
    return ApplicationPolicy(
        prunes=automated.prune,
        corrects_drift=automated.enabled and automated.self_heal,
        ignore_rules=[_ignore_rule(document, entry) for entry in spec.ignore_differences],
        sync_options=spec.sync_policy.sync_options,
        retry_seconds=_retry_seconds(spec.sync_policy),
    )


def _retry_seconds(policy: SyncPolicySpec) -> float:
    """Return how long Argo CD keeps retrying a failed sync. By default, it retries only an automated sync."""
    is_automated = "automated" in policy.model_fields_set and policy.automated.enabled
    retry = policy.retry or RetryStrategy(limit=_RETRIES_OF_AN_AUTOMATED_SYNC if is_automated else 0)
    if not 0 <= retry.limit <= _MAX_COUNTED_RETRIES:
        return math.inf
    total, delay = 0.0, retry.backoff.duration
    for _ in range(retry.limit):
        if retry.backoff.max_duration:
            delay = min(delay, retry.backoff.max_duration)
        total += delay
        delay *= retry.backoff.factor
    return total


def _ignore_rule(document: Document, entry: ResourceIgnoreDifferences) -> IgnoredDifference:
    for number, expression in enumerate(entry.jq_path_expressions, 1):
        try:
            compile_jq_path(expression)
        except ValueError:
            fault = (
                f"has invalid jq in entry {number} of the jqPathExpressions for {entry.kind}. Correct the expression."
            )
            raise DeclarationError(document, fault) from None
    # The group and the kind are globs. The name and the namespace are literal, and optional.
    target = {"group": fnmatch.translate(entry.group), "kind": fnmatch.translate(entry.kind)}
    if entry.name:
        target["name"] = re.escape(entry.name)
    if entry.namespace:
        target["namespace"] = re.escape(entry.namespace)
    return IgnoredDifference(target, entry.json_pointers, entry.jq_path_expressions, entry.managed_fields_managers)
