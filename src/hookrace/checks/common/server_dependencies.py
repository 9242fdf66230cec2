"""Works out which server was blocked by which other server's webhook when a situation timed out."""

from collections.abc import Iterator
from dataclasses import dataclass

from hookrace.analysis import cycles
from hookrace.analysis.blocked_servers import blocking_refusals
from hookrace.checks.common.request_matching import blocks_request_when_down
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import workload_title
from hookrace.core import events
from hookrace.core.kube import Object, labels_of
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.pod_templates import template_of
from hookrace.manifests.selectors import selector_matches


@dataclass(frozen=True)
class ServerDependency:
    """`waiting_server` cannot start until `webhook`, which `awaited_server` serves, admits one of its objects."""

    waiting_server: Server
    awaited_server: Server
    webhook: Webhook
    refusal: events.Admission  # The rejected request. Its error may name another webhook that is called first.

    @property
    def edge(self) -> cycles.Dependency:
        """Return the dependency as a (waiting, awaited) pair of workload names, for the cycle search."""
        return workload_title(self.waiting_server.ref), workload_title(self.awaited_server.ref)


def server_dependencies(evidence: Evidence) -> list[ServerDependency]:
    """Return the dependencies, ordered by when each waiting server is installed."""
    servers = {server.ref: server for server in evidence.servers}
    dependencies: list[ServerDependency] = []
    for document in evidence.documents:
        if server := servers.pop(document.ref, None):
            dependencies += _dependencies_of(evidence, server, document.obj)
    return dependencies


def servers_wait_in_a_cycle(evidence: Evidence) -> bool:
    """Return True if two or more servers each wait for the next."""
    return any(cycles.longest_cycles([dependency.edge for dependency in server_dependencies(evidence)]))


def _dependencies_of(evidence: Evidence, server: Server, workload: Object) -> Iterator[ServerDependency]:
    """Yield a dependency for each webhook that rejected, or would reject, an object that the server needs to start."""

    def labels_in(refusal: events.Admission) -> dict[str, str]:
        has_pod_labels = refusal.resource.startswith(("pods", "replicasets"))
        return labels_of(template_of(workload) if has_pod_labels else workload)

    def may_concern_this_server(refusal: events.Admission) -> bool:
        # The audit log does not have a pod's generated name, and another server may share the namespace. So the
        # webhook's objectSelector is used to tell whether the rejected pod can belong to this server.
        selector = evidence.webhook_called_by(refusal).spec.get("objectSelector")
        return not refusal.creates_a_pod or selector_matches(selector, labels_in(refusal))

    refusals = blocking_refusals(
        evidence.timeline,
        server.namespace,
        is_server_pod=lambda event: evidence.timeline.is_pod_of(event, server.ref),
        is_relevant=may_concern_this_server,
    )
    if not refusals:
        return
    last, by_webhook = refusals[-1], {refusal.webhook: refusal for refusal in refusals}
    for webhook in evidence.webhooks:
        awaited = evidence.server_of(webhook)
        has_refused = webhook.name in by_webhook and evidence.webhook_named(webhook.name) == webhook
        if awaited and (has_refused or blocks_request_when_down(evidence, webhook, last, labels_in(last))):
            yield ServerDependency(server, awaited, webhook, by_webhook.get(webhook.name, last))
