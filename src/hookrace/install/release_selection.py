"""Chooses which of a platform's releases are installed. Most of them have nothing to do with any webhook."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, dig, labels_of
from hookrace.install.plan.missing.required_objects import required_object, requirements_of
from hookrace.installers.gitops.left_out import LeftOutRelease
from hookrace.installers.reading.rendered_release import RenderedRelease
from hookrace.installers.release_spec import Prerequisite
from hookrace.manifests.kinds import BUILT_IN, CERT_MANAGER, kind_of_crd, plural_of
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import is_workload, template_of
from hookrace.manifests.rbac import roles_that_write_configurations
from hookrace.manifests.selectors import RequestAttributes, webhook_matches

_UNRELATED = "it has no webhook, no webhook receives its objects, and no installed release needs it"
_NO_ROOM = "this machine has no room for its pods, although a webhook receives its objects"
_RBAC_GROUP = "rbac.authorization.k8s.io"


def select_releases(
    releases: Sequence[RenderedRelease], already_installed: Sequence[RenderedRelease], *, max_pods: int
) -> tuple[list[RenderedRelease], list[LeftOutRelease]]:
    """Return the releases to install, in their order, and the others.

    The releases with webhooks are always installed, and so are the releases that they need. Those whose objects a
    webhook receives follow, the smallest first, as long as all the releases together have at most `max_pods` pods.
    """
    platform = _Platform([*already_installed, *releases])
    with_objects = [release for release in releases if release.manifest.documents]
    with_webhooks = [release.spec.name for release in platform.releases if _may_have_webhook(release.manifest)]
    # Without any webhook, nothing says what matters. The check may still be about CRDs, or about real images.
    selected = platform.with_needs(with_webhooks or [release.spec.name for release in with_objects])
    intercepted = [release.spec.name for release in with_objects if platform.is_intercepted(release.manifest)]
    for name in sorted(intercepted, key=lambda name: platform.count_pods([name])):
        added = platform.with_needs([name]) - selected
        if not platform.count_pods(added) or platform.count_pods(selected | added) <= max_pods:
            selected |= added
    left_out = [
        LeftOutRelease(
            spec.name,
            _NO_ROOM if spec.name in intercepted else _UNRELATED,
            frozenset(document.ref for document in manifest.documents),
        )
        for spec, manifest in with_objects
        if spec.name not in selected
    ]
    return _only(releases, selected.intersection(release.spec.name for release in with_objects)), left_out


class _Platform:
    """Indexes what the releases define, so that selecting takes time in proportion to their size."""

    def __init__(self, releases: Sequence[RenderedRelease]) -> None:
        self.releases = releases
        self._defined_by: dict[ObjectRef, str] = {}
        self._kind_defined_by: dict[tuple[str, str], str] = {}
        self._kinds = BUILT_IN | CERT_MANAGER
        for spec, manifest in reversed(releases):
            self._defined_by |= {document.ref: spec.name for document in manifest.documents}
            self._kind_defined_by |= dict.fromkeys(manifest.crds, spec.name)
            self._kinds |= {key: kind_of_crd(crd) for key, crd in manifest.crds.items()}
        self._whole = Manifest([document for _, manifest in releases for document in manifest.documents], [])
        self._webhooks = [webhook for _, manifest in releases for webhook in manifest.webhooks]
        conversions = [webhook for _, manifest in releases for webhook in manifest.conversion_webhooks]
        converted_kinds = [kind_of_crd(webhook.configuration.obj) for webhook in conversions]
        self._converted = {(kind.group, kind.kind) for kind in converted_kinds}
        self._needs = {spec.name: set(self._needed_by(RenderedRelease(spec, manifest))) for spec, manifest in releases}
        self._pods = {spec.name: sum(map(_count_pods, manifest.documents)) for spec, manifest in releases}

    def with_needs(self, names: Iterable[str]) -> set[str]:
        """Return these releases, and the releases that they need, at any depth."""
        found, unvisited = set(), list(names)
        while unvisited:
            if (name := unvisited.pop()) not in found:
                found.add(name)
                unvisited += self._needs[name]
        return found

    def count_pods(self, names: Iterable[str]) -> int:
        return sum(self._pods[name] for name in names)

    def is_intercepted(self, manifest: Manifest) -> bool:
        """Return True if creating one of the objects, or one of their pods, calls a webhook."""
        if any((document.ref.group, document.ref.kind) in self._converted for document in manifest.documents):
            return True
        requests = (request for document in manifest.documents for request in self._creations(document))
        return any(webhook_matches(webhook.spec, request) for request in requests for webhook in self._webhooks)

    def _creations(self, document: Document) -> Iterator[RequestAttributes]:
        ref, kind = document.ref, self._kinds.get((document.ref.group, document.ref.kind))
        request = RequestAttributes(
            "CREATE",
            ref.group,
            document.obj["apiVersion"].rpartition("/")[2],
            kind.plural if kind else plural_of(ref.kind),
            namespaced=bool(ref.namespace),
            labels=labels_of(document.obj),
            namespace_labels=self._whole.namespace_labels(ref.namespace),
            other_versions=tuple(kind.versions) if kind else (),
        )
        yield request
        if is_workload(document.obj):
            labels = labels_of(template_of(document.obj))
            yield replace(request, group="", version="v1", resource="pods", labels=labels, other_versions=())

    def _needed_by(self, release: RenderedRelease) -> Iterator[str]:
        """Yield the releases that this one depends on, or that define something that its objects refer to."""
        spec, manifest = release
        yield from (entry.release for entry in spec.prerequisites or () if entry.is_dependency)
        refs = [ref for document in manifest.documents for ref in _references_of(document)]
        for webhook in manifest.every_webhook:
            if service := webhook.service:
                refs.append(ObjectRef("", "Service", service.namespace, service.name))
        own = {document.ref for document in manifest.documents}
        yield from (self._defined_by[ref] for ref in set(refs) - own if ref in self._defined_by)
        kinds = {(ref.group, ref.kind) for ref in own} - manifest.crds.keys()
        yield from (self._kind_defined_by[kind] for kind in kinds if kind in self._kind_defined_by)


def _may_have_webhook(manifest: Manifest) -> bool:
    """Return True if the release has a webhook, or if its programs may register one when they run."""
    has_configuration = manifest.every_webhook or manifest.of_kind(*CONFIGURATION_KINDS)
    return bool(has_configuration or roles_that_write_configurations(manifest))


def _references_of(document: Document) -> Iterator[ObjectRef]:
    obj, ref = document.obj, document.ref
    yield ObjectRef("", "Namespace", "", ref.namespace)
    is_certificate = (ref.group, ref.kind) in CERT_MANAGER and ref.kind == "Certificate"
    if is_workload(obj) or is_certificate:
        yield from (ObjectRef.of(required_object(obj, requirement)) for requirement in requirements_of(obj))
    if is_certificate:
        yield _referenced(ref.group, dig(obj, "spec", "issuerRef"), ref.namespace, default_kind="Issuer")
    if ref.group == _RBAC_GROUP and "roleRef" in obj:
        yield _referenced(_RBAC_GROUP, obj["roleRef"], ref.namespace, default_kind="Role")


def _referenced(group: str, reference: Object | None, namespace: str, *, default_kind: str) -> ObjectRef:
    kind = str(dig(reference, "kind", default=default_kind))
    return ObjectRef(group, kind, "" if kind.startswith("Cluster") else namespace, str(dig(reference, "name")))


def _count_pods(document: Document) -> int:
    if not is_workload(document.obj) or document.ref.kind == "CronJob":
        return 0
    replicas = dig(document.obj, "spec", "replicas")
    return replicas if isinstance(replicas, int) else 1


def _only(releases: Sequence[RenderedRelease], names: set[str]) -> list[RenderedRelease]:
    """Return the named releases. Whatever a dropped release waited for, the releases after it still wait for."""
    kept = []
    inherited: dict[str, Sequence[Prerequisite]] = {}
    starts_a_stage = False
    for spec, manifest in releases:
        starts_a_stage |= spec.waits_for_earlier_releases
        prerequisites = [
            prerequisite for entry in spec.prerequisites or () for prerequisite in inherited.get(entry.release, [entry])
        ]
        if spec.name in names:
            spec = replace(
                spec, waits_for_earlier_releases=starts_a_stage, prerequisites=tuple(dict.fromkeys(prerequisites))
            )
            kept.append(RenderedRelease(spec, manifest))
            starts_a_stage = False
        else:
            inherited[spec.name] = list(dict.fromkeys(prerequisites))
    return kept
