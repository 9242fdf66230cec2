"""Tells Flux's custom resources apart, and hands each to the module that reads its kind."""

import re

from hookrace.core.kube import Object, dig, group_of
from hookrace.installers.flux.helm_releases import read_helm_release
from hookrace.installers.flux.kustomizations import read_kustomization
from hookrace.installers.gitops.declaration_errors import DeclarationError, LeaveOut, unsupported
from hookrace.installers.gitops.declarations import DeclarationReader, DeclaredRelease, ReadingContext
from hookrace.manifests.manifest import Document

_GROUP_SUFFIXES = (".toolkit.fluxcd.io", ".extensions.fluxcd.io")
_KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io", "Kustomization")
_HELM_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")
_RESOURCE_SET = ("fluxcd.controlplane.io", "ResourceSet")  # the Flux Operator's template for other objects
# Each of these groups has one kind, so any other kind in it is misspelt.
_KIND_BY_GROUP = dict((_KUSTOMIZATION, _HELM_RELEASE))


class FluxResourceReader(DeclarationReader):
    """Reads Kustomizations and HelmReleases."""

    tool_option = "flux"
    api_group_pattern = "|".join(re.escape(group) for group, _ in (_KUSTOMIZATION, _HELM_RELEASE, _RESOURCE_SET))

    def is_declaration(self, obj: Object) -> bool:
        return group_of(obj) in _KIND_BY_GROUP or (group_of(obj), obj["kind"]) == _RESOURCE_SET

    def configures_gitops_controller(self, obj: Object) -> bool:
        return group_of(obj).endswith(_GROUP_SUFFIXES) or self.is_declaration(obj)

    def source_paths(self, obj: Object) -> list[tuple[str, str]]:
        spec = dig(obj, "spec") if obj["kind"] == "Kustomization" else dig(obj, "spec", "chart", "spec")
        path = dig(spec, "path", default=".") if obj["kind"] == "Kustomization" else dig(spec, "chart")
        is_from_git = dig(spec, "sourceRef", "kind", default="GitRepository") == "GitRepository"
        # The GitRepository may be another repository. Its root must then not be mistaken for this one's.
        is_root_of_unknown = path in (".", "./", "/") and dig(spec, "sourceRef", "name") != "flux-system"
        return [("", path)] if isinstance(path, str) and is_from_git and not is_root_of_unknown else []

    def cluster_of(self, obj: Object) -> str:
        kubeconfig = dig(obj, "spec", "kubeConfig")
        name = dig(kubeconfig, "secretRef", "name") or dig(kubeconfig, "configMapRef", "name")
        return f"the one in the kubeconfig {name}" if name else ""

    def read(self, document: Document, context: ReadingContext) -> DeclaredRelease:
        group, kind = document.ref.group, document.ref.kind
        if (group, kind) == _RESOURCE_SET:
            raise unsupported("the templates of a ResourceSet")
        if kind != _KIND_BY_GROUP[group]:
            raise DeclarationError(document, f"has a kind that {group} lacks. Write kind: {_KIND_BY_GROUP[group]}.")
        if dig(document.obj, "spec", "suspend") is True:
            raise LeaveOut("it is suspended")
        read_kind = read_kustomization if document.obj["kind"] == "Kustomization" else read_helm_release
        return read_kind(document, context)
