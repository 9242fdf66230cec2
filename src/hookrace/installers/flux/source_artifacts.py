"""Finds the files that source-controller would hand to a Kustomization or a HelmRelease (an artifact)."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, describe, dig, name_of, namespace_of
from hookrace.installers.flux import flux_command
from hookrace.installers.flux.artifact_generators import generated_artifact
from hookrace.installers.flux.resource_specs import CrossNamespaceReference
from hookrace.installers.gitops.declaration_errors import LeaveOut, unsupported
from hookrace.installers.gitops.declarations import ReadingContext
from hookrace.installers.gitops.source_repository import path_in

# `flux bootstrap` and the Flux Operator give this name to the source of the repository that they are run with.
_OWN_REPOSITORY = "flux-system"


class Artifact(NamedTuple):
    """The root of a source's files."""

    root: Path
    ignore_patterns: str | None = None  # the source's `spec.ignore`


def find_source(
    reference: CrossNamespaceReference, namespace: str, context: ReadingContext, field: str = "sourceRef"
) -> Object:
    """Return the source object that a reference in this namespace names."""
    source = context.known.require(reference.kind, reference.namespace or namespace, reference.name, field)
    if source is None:
        raise LeaveOut(f"the {reference.kind} {reference.name} of its {field} is not in the input")
    return source


def artifact_of(
    reference: CrossNamespaceReference, namespace: str, paths: Sequence[str], context: ReadingContext
) -> Artifact:
    """Return the artifact of a source, in which the caller will look for `paths`."""
    namespace = reference.namespace or namespace
    if reference.kind == "ExternalArtifact":
        return Artifact(_external_artifact(reference.name, namespace, context))
    if reference.kind not in ("GitRepository", "OCIRepository"):
        raise unsupported(f"a {reference.kind} as its source")
    if reference.name == _OWN_REPOSITORY:  # Its URL may be that of a mirror, or of a registry that CI pushes to.
        own = next(
            (source for source in context.known.of_kind(reference.kind) if name_of(source) == reference.name), None
        )
        return Artifact(context.repository.root_of("", "", paths), _text_at(own, "ignore") or None)
    if reference.kind == "GitRepository" and not context.known.find(reference.kind, namespace, reference.name):
        root = context.repository.root_of("", "", paths)
        if any(path_in(root, path) for path in paths if path.strip("./")):
            return Artifact(root)
    source = find_source(reference, namespace, context)
    return Artifact(_root_of(source, paths, context), _text_at(source, "ignore") or None)


def version_of(source: Object) -> str:
    """Return the revision that a GitRepository's or an OCIRepository's `ref` selects, by Flux's order of precedence."""
    fields = ("digest", "commit", "name", "semver", "tag", "branch")
    return next(filter(None, (_text_at(source, "ref", field) for field in fields)), "")


def _root_of(source: Object, paths: Sequence[str], context: ReadingContext) -> Path:
    url, version = _text_at(source, "url"), version_of(source)
    if source["kind"] == "GitRepository":
        lacks_submodules = dig(source, "spec", "recurseSubmodules") and not context.repository.is_local(url, paths)
        if dig(source, "spec", "include") or lacks_submodules:
            raise unsupported("a GitRepository that includes other repositories")
        return context.repository.root_of(url, version, paths)
    pull = partial(flux_command.pull_artifact, url, version or "latest")
    sources = context.defaults.helm.sources
    return sources.folder(url, version or "latest", pull, can_change=not version.startswith("sha256:"))


def _external_artifact(name: str, namespace: str, context: ReadingContext) -> Path:
    generators = [obj for obj in context.known.of_kind("ArtifactGenerator") if namespace_of(obj) == namespace]

    def root_of_source(source: CrossNamespaceReference, paths: Sequence[str]) -> Path:
        if source.kind == "ExternalArtifact":
            raise unsupported("an artifact that is generated from another generated artifact")
        return artifact_of(source, namespace, paths, context).root

    if root := generated_artifact(generators, name, root_of_source):
        return root
    context.known.has_missed = True  # A release that has not been read yet may have the generator.
    raise LeaveOut(f"no ArtifactGenerator of the input makes its source, the ExternalArtifact {name}")


def _text_at(source: Object | None, *field: str) -> str:
    text = str(dig(source, "spec", *field, default=""))
    if source and "\0" in text:
        raise InputError(f"{describe(source)} has a NUL character in spec.{'.'.join(field)}. Remove the character.")
    return text
