"""Converts a HelmRelease into a release."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hookrace.core.kube import Object, dig, name_of, namespace_of
from hookrace.core.unknown_values import UNKNOWN_VALUE
from hookrace.installers.flux import references
from hookrace.installers.flux.policy import HelmReleasePolicy
from hookrace.installers.flux.resource_specs import HelmChartSpec, HelmReleaseSpec
from hookrace.installers.flux.source_artifacts import artifact_of, find_source, version_of
from hookrace.installers.gitops.declaration_errors import DeclarationError
from hookrace.installers.gitops.declarations import DeclaredRelease, ReadingContext, parse_spec
from hookrace.installers.gitops.declared_charts import inline_values_files, values_file_in, with_remote_chart
from hookrace.installers.gitops.source_repository import path_in, required_path_in
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.render_commands import CHART_FILE, is_chart
from hookrace.installers.sources.helm_pull import RemoteChart
from hookrace.installers.temporary_files import write_values_file
from hookrace.manifests.manifest import Document

_MAX_RELEASE_NAME_LENGTH = 53


def read_helm_release(document: Document, context: ReadingContext) -> DeclaredRelease:
    spec = parse_spec(document, HelmReleaseSpec)
    release = _with_chart(document, spec, context)
    helm, notes = _with_values(release.helm, document, spec, context)
    release = replace(
        release,
        namespace=spec.target_namespace or namespace_of(document.obj),
        helm=replace(
            helm,
            release_name=_helm_release_name(document, spec),
            skips_crds=spec.install.crds == "Skip" or (spec.install.skip_crds and not spec.install.crds),
            skips_schema_validation=spec.install.disable_schema_validation,
            post_renderers=tuple(write_values_file(json.dumps(entry, default=str)) for entry in _post_renderers(spec)),
        ),
        sync_policy=HelmReleasePolicy(
            corrects_drift=spec.drift_detection.mode == "enabled",
            ignore_rules=references.ignore_rules(document, spec.drift_detection.ignore),
            install=spec.install,
            upgrade=spec.upgrade,
            rollback=spec.rollback,
            uninstall=spec.uninstall,
        ),
    )
    return DeclaredRelease(
        document,
        release,
        references.dependencies(document, spec.depends_on),
        health_checks=[] if spec.install.disable_wait else None,
        notes=[*notes, *_notes_on_actions(document, spec)],
    )


def _with_chart(document: Document, spec: HelmReleaseSpec, context: ReadingContext) -> ReleaseSpec:
    namespace = document.ref.namespace
    if spec.chart:
        return _with_chart_of(spec.chart.spec, namespace, document, context)
    if spec.chart_ref is None:
        raise DeclarationError(document, "has no chart. Set spec.chart or spec.chartRef.")
    if spec.chart_ref.kind == "ExternalArtifact":
        root = artifact_of(spec.chart_ref, namespace, [], context).root
        return replace(context.defaults, paths=(str(next(root.glob(f"*/{CHART_FILE}"), root / CHART_FILE).parent),))
    source = find_source(spec.chart_ref, namespace, context, "chartRef")
    if source["kind"] == "HelmChart":
        chart_spec = parse_spec(replace(document, obj=source), HelmChartSpec)
        return _with_chart_of(chart_spec, namespace_of(source), document, context)
    version = version_of(source)
    return with_remote_chart(
        context.defaults, RemoteChart(_url_of(source), version="" if version == "latest" else version)
    )


def _with_chart_of(chart: HelmChartSpec, namespace: str, document: Document, context: ReadingContext) -> ReleaseSpec:
    """Return the release with the chart of a HelmChart's spec."""
    if chart.source_ref.kind == "HelmRepository":
        remote = RemoteChart(_url_of(find_source(chart.source_ref, namespace, context)), chart.chart, chart.version)
        release = with_remote_chart(context.defaults, remote)
        files = [values_file_in(release.pulled_charts[remote.title], path) for path in chart.values_files]
    else:
        artifact = artifact_of(chart.source_ref, namespace, [chart.chart], context)
        path = required_path_in(artifact.root, chart.chart, document, "spec.chart.spec.chart")
        if not is_chart(Path(path)):
            raise DeclarationError(document, f"names {path}, which is not a Helm chart. Check the path.")
        release = replace(context.defaults, paths=(path,))
        files = [path_in(artifact.root, path) for path in chart.values_files]
    if None in files and not chart.ignore_missing_values_files:
        missing = chart.values_files[files.index(None)]
        raise DeclarationError(document, f"names the values file {missing!r}, which does not exist. Check the path.")
    # Unlike `helm --values`, valuesFiles takes the place of the chart's values.yaml.
    found = tuple(file for file in files if file)
    return replace(release, helm=replace(release.helm, replaced_defaults=found or None))


def _with_values(
    helm: HelmOptions, document: Document, spec: HelmReleaseSpec, context: ReadingContext
) -> tuple[HelmOptions, Sequence[str]]:
    """Return the options with the release's values, and notes on the values that are unknown."""
    files, assignments, literals, notes = [], [], [], []
    for source in spec.values_from:
        data = references.referenced_data(document, source, context.known, "valuesFrom")
        text = UNKNOWN_VALUE if data is None else data.get(source.values_key)
        if text is None:
            continue
        if source.target_path and source.literal:
            literals.append(f"{source.target_path}={text}")
        elif source.target_path:
            assignments.append(f"{source.target_path}={text}")
        elif text == UNKNOWN_VALUE:
            notes.append(
                f"{name_of(document.obj)} is rendered without the values in {source.kind}/{source.name}, which "
                "hookrace cannot read."
            )
        else:
            files.append(write_values_file(text))
    files += inline_values_files(document.uncleaned_object or document.obj, "spec", "values")
    helm = replace(
        helm, values_files=tuple(files), set_arguments=tuple(assignments), set_literal_arguments=tuple(literals)
    )
    return helm, notes


def _notes_on_actions(document: Document, spec: HelmReleaseSpec) -> Iterator[str]:
    name = name_of(document.obj)
    if spec.upgrade.preserve_values:
        yield f"{name} has upgrade.preserveValues. Helm reuses the earlier values, but the plan lacks them."
    if spec.uninstall.deletion_propagation == "orphan":
        yield f"{name} has uninstall.deletionPropagation: orphan, but its uninstall is tested with background."


def _post_renderers(spec: HelmReleaseSpec) -> list[Object]:
    """Return a kustomization for each of the `postRenderers`, and a last one for `commonMetadata`."""
    edits = [{"patches": entry.kustomize.patches, "images": entry.kustomize.images} for entry in spec.post_renderers]
    if metadata := spec.common_metadata.model_dump(exclude_defaults=True):
        patch = {"apiVersion": "v1", "kind": "Any", "metadata": {"name": "any", **metadata}}
        edits.append({"patches": [{"target": {"name": ".*"}, "patch": json.dumps(patch)}]})
    return [{"resources": ["rendered.yaml"], **edit} for edit in edits]


def _helm_release_name(document: Document, spec: HelmReleaseSpec) -> str:
    """Return Helm's name for the release. helm-controller shortens a name that is too long with a hash."""
    prefix = f"{spec.target_namespace}-" if spec.target_namespace else ""
    name = spec.release_name or prefix + name_of(document.obj)
    if len(name) <= _MAX_RELEASE_NAME_LENGTH:
        return name
    return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _url_of(source: Object) -> str:
    return str(dig(source, "spec", "url", default=""))
