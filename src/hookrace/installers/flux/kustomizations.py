"""Converts a Kustomization into a release."""

from dataclasses import replace
from pathlib import Path

from hookrace.core.kube import Object, ObjectRef
from hookrace.installers.flux import references
from hookrace.installers.flux.flux_command import FluxBuilder
from hookrace.installers.flux.policy import KustomizationPolicy
from hookrace.installers.flux.resource_specs import KustomizationSpec
from hookrace.installers.flux.source_artifacts import artifact_of
from hookrace.installers.flux.source_ignore import ignored_paths
from hookrace.installers.gitops.declaration_errors import DeclarationError
from hookrace.installers.gitops.declarations import DeclaredRelease, ReadingContext, parse_spec
from hookrace.installers.gitops.source_repository import required_path_in
from hookrace.installers.kustomize.build_options import BuildOptions
from hookrace.manifests.manifest import Document

_FIELDS_OF_THE_BUILD = (
    *("targetNamespace", "namePrefix", "nameSuffix", "commonMetadata"),
    *("patches", "images", "components", "ignoreMissingComponents"),
)
# `flux build` substitutes only if some variable is defined.
_VARIABLE_THAT_FORCES_SUBSTITUTION = {"_": ""}


def read_kustomization(document: Document, context: ReadingContext) -> DeclaredRelease:
    spec = parse_spec(document, KustomizationSpec)
    artifact = artifact_of(spec.source_ref, document.ref.namespace, [spec.path], context)
    path = required_path_in(artifact.root, spec.path, document, "spec.path")
    if not Path(path).is_dir():
        raise DeclarationError(document, f"has the file {path} as its spec.path. Name a folder.")
    variables, has_unknown_variables = _variables(document, spec, context)
    builder = FluxBuilder(
        document.ref.name,
        document.ref.namespace,
        _spec_of_the_build(document, variables),
        ignored_paths(artifact.root, Path(path), artifact.ignore_patterns),
        decrypts=spec.decryption is not None,
        has_unknown_variables=has_unknown_variables,
    )
    release = replace(
        context.defaults,
        paths=(path,),
        namespace=spec.target_namespace or "default",
        build=BuildOptions(builder=builder),
        sync_policy=KustomizationPolicy(
            prunes=spec.prune,
            ignore_rules=references.ignore_rules(document, spec.ignore),
            force=spec.force,
            deletes_objects=None if spec.deletion_policy == "MirrorPrune" else spec.deletion_policy != "Orphan",
        ),
    )
    return DeclaredRelease(
        document, release, references.dependencies(document, spec.depends_on), _health_checks(document, spec)
    )


def _variables(document: Document, spec: KustomizationSpec, context: ReadingContext) -> tuple[dict[str, str], bool]:
    """Return the variables to substitute, and True if an object that only the cluster has may define more."""
    tables = [
        references.referenced_data(document, source, context.known, "postBuild.substituteFrom")
        for source in spec.post_build.substitute_from
    ]
    has_unknown = None in tables
    is_forced = has_unknown or spec.post_build.substitute_strategy == "Always"
    variables = dict(_VARIABLE_THAT_FORCES_SUBSTITUTION) if is_forced else {}
    for table in (*tables, spec.post_build.substitute):
        variables |= table or {}
    return variables, has_unknown


def _spec_of_the_build(document: Document, variables: dict[str, str]) -> Object:
    """`flux build` has no cluster to read `substituteFrom` from, so it is given those variables inline."""
    written = document.obj["spec"]
    fields = {field: written[field] for field in _FIELDS_OF_THE_BUILD if field in written}
    return fields | ({"postBuild": {"substitute": variables}} if variables else {})


def _health_checks(document: Document, spec: KustomizationSpec) -> list[ObjectRef] | None:
    if spec.wait:
        return None
    return [
        ObjectRef(
            check.api_version.rpartition("/")[0], check.kind, check.namespace or document.ref.namespace, check.name
        )
        for check in spec.health_checks
    ]
