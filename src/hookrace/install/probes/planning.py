"""Choose few probes that reach every webhook, and show whom else it can block."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, zip_longest

from hookrace.core.kube import Object, group_of, namespace_of
from hookrace.install.probes.obstacles import obstacle_to
from hookrace.install.probes.probe import Probe, ProbePlan
from hookrace.install.probes.probe_builder import SYSTEM_KINDS, Maker
from hookrace.install.probes.probe_namespaces import PLAIN
from hookrace.install.probes.targets import Target, Targets
from hookrace.manifests.manifest import Document, Manifest, Webhook, converted_versions
from hookrace.manifests.reading.required_kinds import permissive_crd

MOST_PROBES = 40
_KINDS_FOR_EACH = 3
_TRIES_FOR_EACH = 150
_SYSTEM = (
    *((kind, "kube-system") for kind in ("Pod", "Lease", "Service", "EndpointSlice", "ServiceAccount")),
    ("Lease", "kube-node-lease"),
    *((kind, "") for kind in SYSTEM_KINDS),
)
# What a control plane writes as it starts: each kind, its namespace, and its name if it is there already.
_AT_EACH_START = (
    ("Namespace", "", "kube-system"),
    *((kind, "kube-system", "") for kind in ("ConfigMap", "Role", "RoleBinding")),
    *((kind, "default", "") for kind in ("Endpoints", "EndpointSlice")),
    *((kind, "", "") for kind in ("ClusterRole", "ClusterRoleBinding")),
)


def build_probes(manifest: Manifest, extra: Sequence[Document] = (), workload: Sequence[Object] = ()) -> ProbePlan:
    """Only the user's own probes, and those that alone reach some webhook or audience, may go past MOST_PROBES."""
    targets = Targets(manifest, [*(each.obj for each in extra), *workload])
    maker = Maker(manifest, targets)
    needed = [probe for each in extra for probe in maker.given(each)]
    spare: list[list[Probe]] = []
    unreachable = {}
    for webhook in manifest.webhooks:
        taken = targets.of(webhook)
        aimed = list(islice(_aimed(maker, webhook, taken), _KINDS_FOR_EACH))
        system = [p for kind, namespace in _SYSTEM for p in _plain(maker, webhook, _of_kind(taken, kind), namespace)]
        system += _of_the_api_server(maker, webhook, taken)
        ordinary = [each for each in taken if not each.custom and each.kind.kind not in SYSTEM_KINDS]
        bystanders = list(islice(_plain(maker, webhook, ordinary, PLAIN), _KINDS_FOR_EACH + 1))
        needed += [*aimed[:1], *system, *bystanders[:1]]
        spare.append([*bystanders[1:], *aimed[1:]])
        if not any(webhook.key in each.aimed_at for each in needed):
            unreachable[webhook.key] = obstacle_to(webhook, manifest, targets, taken)
    for conversion in manifest.conversions:
        versions = converted_versions(conversion.configuration.obj)
        needed += [maker.plain(each, PLAIN) for each in _in_versions(targets, conversion, versions)]
    travellers = [maker.traveller(each) for one in manifest.conversions for each in _in_versions(targets, one)]
    probes = _distinct(needed)
    in_turn = [probe for rank in zip_longest(*spare) for probe in rank if probe]
    probes = _labelled_apart(_distinct([*probes, *in_turn])[: max(MOST_PROBES, len(probes))])
    used = {(group_of(each.obj), each.obj["kind"]) for each in probes}
    crds = [permissive_crd(kind) for kind in targets.invented if (kind.group, kind.kind) in used]
    return ProbePlan(
        [*maker.namespaces.to_create([namespace_of(p.obj) for p in probes]), *crds], probes, unreachable, travellers
    )


def creation_probes(manifest: Manifest, documents: Sequence[Document]) -> list[Probe]:
    """Return the probe that creates each of the documents as it is."""
    maker = Maker(manifest, Targets(manifest, []))
    return [maker.given(document)[0] for document in documents]


def _of_the_api_server(maker: Maker, webhook: Webhook, targets: list[Target]) -> Iterator[Probe]:
    for kind, namespace, name in _AT_EACH_START:
        for target in (each for each in _of_kind(targets, kind) if not each.subresource):
            is_written = target.operation == "UPDATE" or (target.operation == "CREATE" and not name)
            if is_written and webhook.key in (probe := maker.of_the_api_server(target, namespace, name)).aimed_at:
                yield probe
                break


def _in_versions(targets: Targets, conversion: Webhook, versions: Sequence[str] | None = None) -> list[Target]:
    """In each served one, if none is given."""
    spec = conversion.configuration.obj["spec"]
    kind = targets.kinds[spec["group"], spec["names"]["kind"]]
    return [Target(kind, each, "CREATE") for each in versions or kind.versions]


def _of_kind(targets: list[Target], kind: str) -> list[Target]:
    return [each for each in targets if each.kind.kind == kind and not each.custom]


def _aimed(maker: Maker, webhook: Webhook, targets: list[Target]) -> Iterator[Probe]:
    done = set()
    for target in targets[:_TRIES_FOR_EACH]:
        if target.kind not in done and (probe := maker.aimed(webhook, target)):
            done.add(target.kind)
            yield probe


def _plain(maker: Maker, webhook: Webhook, targets: list[Target], namespace: str) -> Iterator[Probe]:
    done = set()
    for target in targets:
        if target.kind not in done and webhook.key in (probe := maker.plain(target, namespace)).aimed_at:
            done.add(target.kind)
            yield probe


def _distinct(probes: Iterable[Probe]) -> list[Probe]:
    kept: dict[str, Probe] = {}
    for probe in probes:
        kept.setdefault(repr((probe.operation, probe.subresource, probe.obj, probe.caller)), probe)
    return list(kept.values())


def _labelled_apart(probes: list[Probe]) -> list[Probe]:
    labels = [each.label for each in probes]
    repeats = [labels[:at].count(label) for at, label in enumerate(labels)]
    return [replace(p, label=f"{p.label} #{n + 1}") if n else p for p, n in zip(probes, repeats, strict=True)]
