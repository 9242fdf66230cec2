"""Chooses a small set of probes (test requests) that reaches every webhook and shows whose requests it can block."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from hookrace.core.kube import Object, namespace_of
from hookrace.install.probes.obstacles import find_obstacle
from hookrace.install.probes.probe import Probe, ProbePlan
from hookrace.install.probes.probe_builder import SYSTEM_KINDS, ProbeBuilder
from hookrace.install.probes.probe_namespaces import PLAIN_NAMESPACE
from hookrace.install.probes.round_robin import round_robin
from hookrace.install.probes.targets import ProbeTarget, TargetCatalog
from hookrace.machine import pins
from hookrace.manifests.manifest import Document, Manifest, Webhook, converted_versions
from hookrace.manifests.reading.required_kinds import permissive_crd

_MAX_PROBES = 40
_KINDS_PER_WEBHOOK = 3
_TRIES_PER_WEBHOOK = 150
# The kinds and namespaces that Kubernetes' own components write all the time.
_SYSTEM_WRITES = (
    *((kind, "kube-system") for kind in ("Pod", "Lease", "Service", "EndpointSlice", "ServiceAccount")),
    ("Lease", "kube-node-lease"),
    *((kind, "") for kind in SYSTEM_KINDS),
)
# The kinds and namespaces that the API server writes as it starts.
_API_SERVER_STARTUP_WRITES = (
    *((kind, "kube-system") for kind in ("ConfigMap", "Role", "RoleBinding")),
    *((kind, "default") for kind in ("Endpoints", "EndpointSlice")),
    *((kind, "") for kind in ("ClusterRole", "ClusterRoleBinding")),
)


def build_probes(
    manifest: Manifest,
    extra: Sequence[Document] = (),
    workload: Sequence[Object] = (),
    kubernetes: str = pins.DEFAULT_KUBERNETES,
) -> ProbePlan:
    """Plan the probes for a manifest.

    `extra` holds the --probe objects. `workload` holds the test app's objects, whose kinds may need CRDs too.

    The user's probes are always kept, and so is the first probe for each webhook and type of sender. Further probes are
    added until there are _MAX_PROBES.
    """
    catalog = TargetCatalog(manifest, [*(document.obj for document in extra), *workload], kubernetes)
    builder = ProbeBuilder(manifest, catalog)
    essential = [probe for document in extra for probe in builder.from_users_object(document)]
    optional_by_webhook = []
    unreachable = {}
    for webhook in manifest.webhooks:
        targets = catalog.matched_by(webhook)
        matching = list(islice(_matching_probes(builder, webhook, targets), _KINDS_PER_WEBHOOK))
        system = _system_probes(builder, webhook, targets)
        built_in_targets = [
            target for target in targets if not target.is_custom_kind and target.kind.kind not in SYSTEM_KINDS
        ]
        bystanders = list(
            islice(_ordinary_probes(builder, webhook, built_in_targets, PLAIN_NAMESPACE), _KINDS_PER_WEBHOOK + 1)
        )
        essential += [*matching[:1], *system, *bystanders[:1]]
        optional_by_webhook.append([*bystanders[1:], *matching[1:]])
        if not any(webhook.key in probe.target_webhook_keys for probe in essential):
            unreachable[webhook.key] = find_obstacle(webhook, manifest, catalog, targets)

    for conversion in manifest.conversion_webhooks:
        kind = catalog.converted_by(conversion)
        for version in converted_versions(conversion.configuration.obj):
            essential.append(builder.ordinary_probe(ProbeTarget(kind, version, "CREATE"), PLAIN_NAMESPACE))
    conversion_samples = []
    for conversion in manifest.conversion_webhooks:
        kind = catalog.converted_by(conversion)
        conversion_samples += [
            builder.conversion_sample(ProbeTarget(kind, version, "CREATE")) for version in kind.versions
        ]

    essential = _without_duplicates(essential)
    candidates = _without_duplicates([*essential, *round_robin(optional_by_webhook)])
    probes = _with_unique_labels(candidates[: max(_MAX_PROBES, len(essential))])
    namespaces = builder.namespaces.to_create([namespace_of(probe.obj) for probe in probes])
    probed_kinds = {probe.kind for probe in probes}
    crds = [permissive_crd(kind) for kind in catalog.invented_kinds if (kind.group, kind.kind) in probed_kinds]
    return ProbePlan((*namespaces, *crds), probes, unreachable, tuple(conversion_samples))


def creation_probes(manifest: Manifest, documents: Sequence[Document]) -> list[Probe]:
    """Return a CREATE probe for each document, with the document's object unchanged."""
    builder = ProbeBuilder(manifest, TargetCatalog(manifest, []))
    return [builder.from_users_object(document)[0] for document in documents]


def _matching_probes(builder: ProbeBuilder, webhook: Webhook, targets: Sequence[ProbeTarget]) -> Iterator[Probe]:
    """Yield one probe for each kind, shaped to meet the webhook's selectors and matchConditions."""
    covered_kinds = set()
    for target in targets[:_TRIES_PER_WEBHOOK]:
        if target.kind not in covered_kinds and (probe := builder.matching_probe(webhook, target)):
            covered_kinds.add(target.kind)
            yield probe


def _ordinary_probes(
    builder: ProbeBuilder, webhook: Webhook, targets: Sequence[ProbeTarget], namespace: str
) -> Iterator[Probe]:
    """Yield one probe for each kind that reaches the webhook without any special label or namespace."""
    covered_kinds = set()
    for target in targets:
        if target.kind in covered_kinds:
            continue
        probe = builder.ordinary_probe(target, namespace)
        if webhook.key in probe.target_webhook_keys:
            covered_kinds.add(target.kind)
            yield probe


def _system_probes(builder: ProbeBuilder, webhook: Webhook, targets: Sequence[ProbeTarget]) -> list[Probe]:
    """Return the requests of Kubernetes' own components that the webhook intercepts."""
    probes: list[Probe] = []
    for kind, namespace in _SYSTEM_WRITES:
        probes += _ordinary_probes(builder, webhook, _built_in_targets(targets, kind), namespace)
    namespace_updates = _writes_of(targets, "Namespace", "UPDATE")
    probes += _first_to_reach(webhook, map(builder.addon_manager_probe, namespace_updates))
    for kind, namespace in _API_SERVER_STARTUP_WRITES:
        writes = _writes_of(targets, kind, "CREATE", "UPDATE")
        probes += _first_to_reach(webhook, (builder.api_server_probe(target, namespace) for target in writes))
    return probes


def _writes_of(targets: Sequence[ProbeTarget], kind: str, *operations: str) -> list[ProbeTarget]:
    """Return the targets for these operations on a built-in kind itself, and not on its subresources."""
    of_kind = _built_in_targets(targets, kind)
    return [target for target in of_kind if not target.subresource and target.operation in operations]


def _first_to_reach(webhook: Webhook, probes: Iterable[Probe]) -> list[Probe]:
    return list(islice((probe for probe in probes if webhook.key in probe.target_webhook_keys), 1))


def _built_in_targets(targets: Sequence[ProbeTarget], kind: str) -> list[ProbeTarget]:
    return [target for target in targets if target.kind.kind == kind and not target.is_custom_kind]


def _without_duplicates(probes: Iterable[Probe]) -> list[Probe]:
    by_request: dict[str, Probe] = {}
    for probe in probes:
        by_request.setdefault(repr((probe.operation, probe.subresource, probe.obj, probe.impersonated_user)), probe)
    return list(by_request.values())


def _with_unique_labels(probes: Iterable[Probe]) -> tuple[Probe, ...]:
    labelled, uses = [], Counter[str]()
    for probe in probes:
        uses[probe.label] += 1
        labelled.append(
            probe if uses[probe.label] == 1 else replace(probe, label=f"{probe.label} #{uses[probe.label]}")
        )
    return tuple(labelled)
