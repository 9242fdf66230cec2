"""Converts a Kustomization or a HelmRelease into a release: the paths to install, and their settings."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hookrace.core.kube import Object, ObjectRef, dig, group_of, name_of, namespace_of
from hookrace.installers.flux.policy import HelmReleasePolicy, KustomizationPolicy
from hookrace.installers.flux.post_build import PostBuildVariables
from hookrace.installers.flux.resource_specs import (
    CrossNamespaceReference,
    DataReference,
    HelmReleaseSpec,
    IgnoreRuleSpec,
    KustomizationSpec,
)
from hookrace.installers.gitops.declaration_errors import DeclarationError, RemoteSourceError, UnsupportedFeatureError
from hookrace.installers.gitops.declarations import DeclarationReader, DeclaredRelease, parse_spec
from hookrace.installers.gitops.source_repository import SourceRepository
from hookrace.installers.gitops.sync_policy import IgnoreRule
from hookrace.installers.helm.inline_values import write_values_file
from hookrace.installers.kustomize.overlays import BuildOptions
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.render_commands import is_chart
from hookrace.manifests.manifest import Document

_GROUP_SUFFIX = ".toolkit.fluxcd.io"
_KUSTOMIZATION = (f"kustomize{_GROUP_SUFFIX}", "Kustomization")
_HELM_RELEASE = (f"helm{_GROUP_SUFFIX}", "HelmRelease")
_MAX_RELEASE_NAME_LENGTH = 53
_TARGET_FIELDS = ("group", "version", "kind", "name", "namespace")


class FluxResourceReader(DeclarationReader):
    """Reads Kustomizations and HelmReleases."""

    api_group_pattern = r"\w+" + re.escape(_GROUP_SUFFIX)
    release_kinds = ("Kustomization", "HelmRelease")

    def is_declaration(self, obj: Object) -> bool:
        return (group_of(obj), obj["kind"]) in (_KUSTOMIZATION, _HELM_RELEASE)

    def configures_gitops_controller(self, obj: Object) -> bool:
        return group_of(obj).endswith(_GROUP_SUFFIX)

    def source_paths(self, obj: Object) -> list[object]:
        return [dig(obj, "spec", "path"), dig(obj, "spec", "chart", "spec", "chart")]

    def read(
        self, document: Document, defaults: ReleaseSpec, repository: SourceRepository, objects: Sequence[Object]
    ) -> DeclaredRelease:
        read_kind = _read_kustomization if document.obj["kind"] == "Kustomization" else _read_helm_release
        return read_kind(document, defaults, repository, _References(document, objects))


@dataclass(frozen=True)
class _References:
    """Looks up the objects that one Kustomization or HelmRelease (the declaration) refers to in the input."""

    declaration: Document
    objects: Sequence[Object]

    def repository_url(self, source: CrossNamespaceReference) -> str:
        """Return the URL of a GitRepository, or an empty string if the input does not have that object."""
        if source.kind != "GitRepository":
            raise RemoteSourceError(self.declaration, f"its sourceRef is the {source.kind} {source.name}")
        return str(dig(self._find(source.kind, source.name, source.namespace), "spec", "url", default=""))

    def data(self, source: DataReference) -> dict[str, str]:
        """Return the decoded data of a ConfigMap or a Secret."""
        obj = self._find(source.kind, source.name)
        if obj is None and not source.optional:
            fault = (
                f"takes values from {source.kind}/{source.name}, which is not in the input. "
                "Add the file that defines that object to the input."
            )
            raise DeclarationError(self.declaration, fault)
        data = {key: str(value) for key, value in dig(obj, "data", default={}).items()}
        if source.kind == "Secret":
            try:
                data = {key: base64.b64decode(value, validate=True).decode() for key, value in data.items()}
            except ValueError:
                fault = (
                    f"takes values from Secret/{source.name}, whose data is not base64. "
                    "If the Secret is encrypted, decrypt it first."
                )
                raise DeclarationError(self.declaration, fault) from None
        return data | {key: str(value) for key, value in dig(obj, "stringData", default={}).items()}

    def dependencies(self, depends_on: Sequence[CrossNamespaceReference]) -> list[ObjectRef]:
        """Return the objects that `dependsOn` names. They always have the same kind as the declaration."""
        declaration_ref = self.declaration.ref
        return [
            ObjectRef(
                declaration_ref.group, declaration_ref.kind, entry.namespace or declaration_ref.namespace, entry.name
            )
            for entry in depends_on
        ]

    def _find(self, kind: str, name: str, namespace: str = "") -> Object | None:
        wanted = (kind, namespace or self.declaration.ref.namespace, name)
        return next((obj for obj in self.objects if (obj["kind"], namespace_of(obj), name_of(obj)) == wanted), None)


def _read_kustomization(
    document: Document, defaults: ReleaseSpec, repository: SourceRepository, references: _References
) -> DeclaredRelease:
    spec = parse_spec(document, KustomizationSpec)
    path = repository.find(spec.path, references.repository_url(spec.source_ref))
    variables: dict[str, str] = {}
    for source in spec.post_build.substitute_from:
        variables |= references.data(source)
    variables |= spec.post_build.substitute
    release = replace(
        defaults,
        name=name_of(document.obj),
        paths=(path,),
        namespace=spec.target_namespace or "default",
        build=BuildOptions(kustomization_edits=_kustomization_edits(spec), variables=PostBuildVariables(variables)),
        sync_policy=KustomizationPolicy(
            prunes=spec.prune, ignore_rules=_ignore_rules(document, spec.ignore), force=spec.force
        ),
    )
    dependents_wait_for_health = spec.wait or bool(spec.health_checks)
    return DeclaredRelease(
        document,
        release,
        references.dependencies(spec.depends_on),
        dependents_wait_for_health=dependents_wait_for_health,
    )


def _kustomization_edits(spec: KustomizationSpec) -> Object:
    """Return the fields that kustomize-controller adds to the source's kustomization.yaml."""
    labels = spec.common_metadata.labels
    edits = {
        "namespace": spec.target_namespace,
        "namePrefix": spec.name_prefix,
        "nameSuffix": spec.name_suffix,
        "patches": spec.patches,
        "images": spec.images,
        "components": spec.components,
        "labels": [{"pairs": labels}] if labels else [],
        "commonAnnotations": spec.common_metadata.annotations,
    }
    return {field: value for field, value in edits.items() if value}


def _read_helm_release(
    document: Document, defaults: ReleaseSpec, repository: SourceRepository, references: _References
) -> DeclaredRelease:
    spec = parse_spec(document, HelmReleaseSpec)
    if spec.chart is None:
        raise RemoteSourceError(document, "its chart is not given by a path in spec.chart")
    chart = spec.chart.spec
    path = repository.find(chart.chart, references.repository_url(chart.source_ref))
    if not is_chart(Path(path)):
        raise DeclarationError(document, f"names {path}, which is not a Helm chart. Check the path.")
    if spec.post_renderers:
        raise UnsupportedFeatureError(document, "postRenderers")
    value_files = [repository.find(file) for file in chart.values_files]
    assignments = []
    for source in spec.values_from:
        text = references.data(source).get(source.values_key)
        if text is None:
            continue
        if source.target_path:
            assignments.append(f"{source.target_path}={text}")
        else:
            value_files.append(write_values_file(text))
    if spec.values:
        value_files.append(write_values_file(json.dumps(spec.values, default=str)))
    release = replace(
        defaults,
        name=name_of(document.obj),
        paths=(path,),
        namespace=spec.target_namespace or namespace_of(document.obj),
        helm=replace(
            defaults.helm,
            values_files=tuple(value_files),
            set_arguments=tuple(assignments),
            release_name=_helm_release_name(document, spec),
            skips_crds=spec.install.crds == "Skip",
        ),
        sync_policy=HelmReleasePolicy(
            corrects_drift=spec.drift_detection.mode == "enabled",
            ignore_rules=_ignore_rules(document, spec.drift_detection.ignore),
            install=spec.install,
            upgrade=spec.upgrade,
        ),
    )
    dependents_wait_for_health = not spec.install.disable_wait
    return DeclaredRelease(
        document,
        release,
        references.dependencies(spec.depends_on),
        dependents_wait_for_health=dependents_wait_for_health,
    )


def _helm_release_name(document: Document, spec: HelmReleaseSpec) -> str:
    """Return Helm's name for the release. helm-controller shortens a name that is too long with a hash."""
    prefix = f"{spec.target_namespace}-" if spec.target_namespace else ""
    name = spec.release_name or prefix + name_of(document.obj)
    if len(name) <= _MAX_RELEASE_NAME_LENGTH:
        return name
    return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _ignore_rules(document: Document, specs: Sequence[IgnoreRuleSpec]) -> list[IgnoreRule]:
    return [IgnoreRule(_target_patterns(document, spec), spec.paths) for spec in specs]


def _target_patterns(document: Document, spec: IgnoreRuleSpec) -> dict[str, str]:
    for field in spec.target:
        if field.endswith("Selector"):
            fault = (
                f"has an ignore rule with target.{field}, which hookrace does not support. "
                "Select the objects by kind instead."
            )
            raise DeclarationError(document, fault)
    patterns = {field: spec.target[field] for field in _TARGET_FIELDS if field in spec.target}
    for pattern in patterns.values():
        try:
            re.compile(pattern)
        except re.error as error:
            fault = f"has an ignore rule whose target is not a valid regular expression: {error}. Correct the target."
            raise DeclarationError(document, fault) from None
    return patterns
