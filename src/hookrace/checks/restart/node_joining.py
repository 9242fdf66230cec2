"""The requests with which a node joins a cluster and stays Ready, and the deadlock if a webhook refuses them."""

from collections.abc import Iterator, Sequence

from hookrace import Installed
from hookrace.checks.common.patches import exclude_system_users
from hookrace.checks.common.phrases import name_webhooks
from hookrace.checks.common.refused_probes import probe_labels, refused_probes_by_server
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem, workload_title
from hookrace.core.events import ProbeSent
from hookrace.core.kube import namespace_of
from hookrace.core.result import Step
from hookrace.install.plan import Server
from hookrace.install.probes import Probe

_NEW_NODE = "a new node"


def try_to_join(release: Installed) -> None:
    """Send the requests of a new node as dry runs, and record which of them are refused."""
    version = release.internals.deployed_version
    version.prober.send_and_record(list(filter(_is_needed_to_join, version.webhook_status.usable_probes)))


def servers_that_keep_nodes_out(
    evidence: Evidence, sent: Sequence[ProbeSent], down: Sequence[Server], when: str
) -> Iterator[Problem]:
    """Yield a problem for each server that was down while its webhook refused a new node. `when` starts the summary."""
    labels = {probe.label for probe in evidence.install.probe_plan.probes if _is_needed_to_join(probe)}
    requests = [request for request in sent if request.label in labels]
    on_nodes = [server for server in down if not server.replaces_external_server]
    for refused in refused_probes_by_server(evidence, requests, on_nodes, "system"):
        if refused.server is None or refused.server not in on_nodes:
            continue
        title, name = workload_title(refused.server.ref), refused.webhooks[0].name
        server_waits = Step(waits=title, on=_NEW_NODE, why="needs a node to run on")
        node_waits = Step(
            waits=_NEW_NODE,
            on=title,
            why=f"needs the webhook {name} to admit its registration ({probe_labels(refused.events)})",
        )
        advice, patch = exclude_system_users(refused.webhooks, name_webhooks(refused.webhooks))
        yield Problem(
            evidence.locate_at_configuration(refused.webhooks),
            f"{when}, this webhook never answers again. {title} {server_waits.why}. But "
            f"{_NEW_NODE} {node_waits.why}, and that webhook is served by {title}.",
            advice,
            refused.events[:4],
            patch,
            key_detail="nodes",
            cycle=[server_waits, node_waits],
        )


def _is_needed_to_join(probe: Probe) -> bool:
    """Return True if the probe asks for a kubelet's certificate, registers a Node, or writes a node's Lease."""
    if probe.audience != "system" or probe.subresource:
        return False
    if probe.resource == "leases":
        return namespace_of(probe.obj) == "kube-node-lease" and probe.operation in ("CREATE", "UPDATE")
    return probe.resource in ("certificatesigningrequests", "nodes") and probe.is_creation
