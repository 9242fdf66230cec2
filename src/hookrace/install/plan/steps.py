"""Planning, step by step."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from hookrace.core.kube import ObjectRef, describe, dig, namespace_of
from hookrace.install.lifecycle_settings import conduct_of
from hookrace.install.plan import commands
from hookrace.install.plan.called_ports import Route, find_routes
from hookrace.install.plan.certificate_sources import credentials_for
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.issuers import find_signers
from hookrace.install.plan.missing import missing_objects
from hookrace.install.plan.model import ContainerRef, Credentials, Overrides, Plan, Server, StandIn
from hookrace.install.plan.network_policies import check_network_policies
from hookrace.install.plan.prerequisites import node_labels, prerequisites
from hookrace.install.plan.server_stand_in import serving
from hookrace.install.plan.wiring import check_wiring, ports_with_other_uses
from hookrace.install.user_images import PULLED
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import containers_of, ends, is_workload, pod_of, template_of

Served = Sequence[tuple[Route, Credentials]]

_AS_WRITTEN = Overrides()
_NEVER_READY = {"readinessProbe": {"tcpSocket": {"port": 1}}}


def plan_for(
    manifest: Manifest, real_images: Mapping[str, str] = MappingProxyType({}), overrides: Overrides = _AS_WRITTEN
) -> Plan:
    """`real_images` maps an image as the manifest writes it to its loaded name."""
    draft = Draft(manifest, real_images, overrides)
    workloads = [each for each in manifest.documents if is_workload(each.obj)]
    _read_commands(draft, workloads)
    check_wiring(draft)
    check_network_policies(draft)
    find_signers(draft)
    served = [(route, credentials_for(draft, route)) for route in find_routes(draft)]
    by_workload: dict[ObjectRef, list[tuple[Route, Credentials]]] = {}
    for route, credentials in served:
        by_workload.setdefault(route.workload.ref, []).append((route, credentials))
    added = [route.workload for route, _ in served if route.added]
    stand_ins = [one for each in [*workloads, *added] for one in _stand_ins(draft, each, by_workload.get(each.ref, []))]
    servers = [_server(draft, own) for each in by_workload.values() if (own := [one for one in each if one[0].keys])]
    missing = missing_objects(draft, served)
    unready = {ref for absent in missing for ref in absent.unready}
    unready |= {probe.workload for probe in draft.failing_probes if probe.name != "livenessProbe"}
    servers = [replace(server, cannot_get_ready=server.ref in unready) for server in servers]
    coming = {(route.namespace, credentials.secret) for route, credentials in served}
    supplies = prerequisites(draft, [each.obj for each in workloads], draft.added, coming)
    not_run = {
        each.workload.ref: each.workload for each in stand_ins if ends(each.workload.obj) and not each.runs_its_command
    }
    return Plan(
        servers=servers,
        stand_ins=stand_ins,
        real_images=real_images,
        supplies=supplies,
        supplied=draft.work_of(None),
        node_labels=node_labels(draft),
        signers=draft.signers,
        contradictions=[each for each in draft.contradictions if each.callers],
        missing=missing,
        failing_probes=draft.failing_probes,
        not_run=list(not_run.values()),
        substitutions=list(dict.fromkeys(draft.substitutions)),
        notes=list(dict.fromkeys(draft.notes)),
        brings_issuer=draft.brings_issuer,
    )


def _read_commands(draft: Draft, workloads: Sequence[Document]) -> None:
    for workload in workloads:
        pod, namespace = pod_of(workload.obj), namespace_of(workload.obj)
        for container in containers_of(pod):
            ref = ContainerRef(workload.ref, container["name"])
            if not ends(workload.obj, container):
                continue
            if certgen := commands.certgen_in(container, namespace):
                draft.certgens[ref] = certgen
            elif arguments := commands.kubectl_in(container, pod, namespace):
                draft.commands[ref] = arguments


def _stand_ins(draft: Draft, workload: Document, served: Served) -> Iterator[StandIn]:
    for container in containers_of(pod_of(workload.obj)):
        ref, name = ContainerRef(workload.ref, container["name"]), f"container {container['name']}"
        if draft.is_real(container):
            loaded = draft.real_images[container["image"]]
            source = (
                f"the pulled image {container['image']}" if loaded.startswith(PULLED) else f"the given image {loaded}"
            )
            draft.note(workload.obj, f"{name} runs {source}")
            continue
        stand_in = StandIn(workload, container, ends(workload.obj, container))
        if own := [each for each in served if each[0].ref == ref]:
            stand_in = serving(draft, own)
        elif workload.ref in draft.strangers and not stand_in.ends:
            stand_in = replace(stand_in, fields=_NEVER_READY)  # so that no call goes to it
        stand_in = replace(
            stand_in, work=draft.work.get(ref), certgen=draft.certgens.get(ref), kubectl=draft.commands.get(ref, ())
        )
        if not any(route.added for route, _ in served):
            draft.note(workload.obj, f"{name} {_in_words(stand_in)}")
        yield stand_in


def _in_words(stand_in: StandIn) -> str:
    if stand_in.kubectl:
        return "runs the real kubectl, as its service account"
    if stand_in.certgen:
        return "is a stand-in for kube-webhook-certgen, which does what its flags say"
    does = "is not run. Its stand-in succeeds" if stand_in.ends else "is a stand-in that idles"
    if stand_in.listeners:
        does = f"is the toy server, on port {', '.join(str(each.port) for each in stand_in.listeners)}"
    if work := stand_in.work:
        filled = [*(describe(each.secret) for each in work.secrets), *(["the caBundle"] if work.bundles else [])]
        does += f", and fills {' and '.join(filled)} as its service account"
    return does


def _server(draft: Draft, served: Served) -> Server:
    routes = [route for route, _ in served]
    first, workload = routes[0], routes[0].workload
    written = draft.as_read.find(workload.ref.kind, workload.ref.name, first.namespace, "apps") or workload
    template = json.dumps(template_of(written.obj), sort_keys=True, default=str)
    real = all(draft.is_real(each.container) for each in routes)
    return replace(
        Server.of(workload),
        replicas=_replicas(draft, workload),
        services=list(dict.fromkeys(name for each in routes for name in each.services)),
        webhooks=[key for each in routes for key in each.keys],
        real=real,
        startup_delay=draft.overrides.delay_for(real=real),
        has_readiness_probe=all(each.container.keys() & {"readinessProbe", "startupProbe"} for each in routes),
        credentials=[credentials for _, credentials in served],
        containers=list(dict.fromkeys(each.container["name"] for each in routes)),
        ports={key: each.port for each in routes for key in each.keys},
        other_ports=frozenset(ports_with_other_uses(draft, written) - {each.port for each in routes}),
        digest=hashlib.sha256(template.encode()).hexdigest()[:12],
        conduct=conduct_of(draft.as_read, written.obj, first.container),
        added=first.added,
        release=(first.callers[0].owner if first.added else workload).origin.release,
    )


def _replicas(draft: Draft, workload: Document) -> int:
    """An autoscaler raises it to its minimum."""
    least = [
        dig(each, "spec", "minReplicas", default=1)
        for each in draft.objects("HorizontalPodAutoscaler")
        if (
            dig(each, "spec", "scaleTargetRef", "kind"),
            namespace_of(each),
            dig(each, "spec", "scaleTargetRef", "name"),
        )
        == workload.ref[1:]
    ]
    written: int = workload.obj["spec"].get("replicas", 1)
    return written and max([written, *(each for each in least if isinstance(each, int))])
