"""Which server was waiting for which when a wait ran out."""

from collections.abc import Iterator
from typing import NamedTuple

from hookrace.analysis import cycles
from hookrace.analysis.deadlocks import refused_needs
from hookrace.checks.findings.evidence import Case, title_of
from hookrace.core import events
from hookrace.core.kube import labels_of
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.pod_templates import template_of
from hookrace.manifests.selectors import selector_matches


class Wait(NamedTuple):
    server: Server
    on: Server
    webhook: Webhook
    refusal: events.Admission  # perhaps by a webhook that is called before that one

    @property
    def edge(self) -> cycles.Edge:
        return title_of(self.server), title_of(self.on)


def waits_in(case: Case) -> list[Wait]:
    """The servers are in the order of the install."""
    order = {each.ref: at for at, each in enumerate(case.documents)}
    servers = sorted((each for each in case.servers if each.ref in order), key=lambda each: order[each.ref])
    return [wait for each in servers for wait in _waits_of(case, each)]


def has_a_cycle(case: Case) -> bool:
    return any(cycles.longest_in_each_knot([each.edge for each in waits_in(case)]))


def _waits_of(case: Case, server: Server) -> Iterator[Wait]:
    workload = next(each.obj for each in case.documents if each.ref == server.ref)

    def labels_in(refusal: events.Admission) -> dict[str, str]:
        return labels_of(template_of(workload) if refusal.resource.startswith(("pods", "replicasets")) else workload)

    def is_its_own(refusal: events.Admission) -> bool:
        """The audit log has no generated name, and another server may share the namespace."""
        selector = case.webhook(refusal.webhook, error=refusal.error).spec.get("objectSelector")
        return not refusal.creates_a_pod or selector_matches(selector, labels_in(refusal))

    refusals = refused_needs(
        case.timeline,
        server.namespace,
        is_its_pod=lambda each: case.timeline.is_pod_of(each, server.ref),
        by=is_its_own,
    )
    if not refusals:
        return
    by_name = {each.webhook: each for each in refusals}
    for webhook in case.webhooks:
        is_named = webhook.name in by_name and case.webhook(webhook.name) == webhook
        if (on := case.server(webhook)) and (
            is_named or case.must_admit(webhook, refusals[-1], labels_in(refusals[-1]))
        ):
            yield Wait(server, on, webhook, by_name.get(webhook.name, refusals[-1]))
