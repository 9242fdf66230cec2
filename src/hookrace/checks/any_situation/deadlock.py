"""The finding `deadlock`: servers wait for each other's webhooks, or for a component that they block."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hookrace.analysis import common_advice, cycles
from hookrace.checks.common.opt_out_labels import unlabelled_kube_system
from hookrace.checks.common.patches import exclude_api_server, exclude_namespaces, exclude_system_users
from hookrace.checks.common.phrases import join_names, name_webhooks
from hookrace.checks.common.request_matching import blocks_request_when_down
from hookrace.checks.common.server_dependencies import ServerDependency, server_dependencies
from hookrace.checks.common.timeouts import SERVER_DOWN_SYMPTOMS, describe_what_is_untested, server_start_timeout
from hookrace.checks.common.unrun_jobs import UnrunJobs, affected_objects_and_namespace
from hookrace.checks.framework.caveats import USUAL_CAVEATS
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem, workload_title
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.checks.restart.node_joining import servers_that_keep_nodes_out
from hookrace.core import events, phases
from hookrace.core.result import Step
from hookrace.core.timeline import first_and_last
from hookrace.manifests.manifest import Webhook
from hookrace.recording import system_components

RULE = Rule(
    "deadlock",
    "error",
    description=(
        "Webhook servers cannot start because each is blocked by another's webhook, or because a webhook blocks a "
        "Kubernetes component or a new node that its own server needs. "
        "They do not recover without manual action."
    ),
    how_detected=(
        "hookrace restarts the cluster, or stops all the servers together. The requests that each server needs in "
        "order to start are then rejected."
    ),
    how_to_fix=(
        "Exclude one server's namespace from the other webhooks with a namespaceSelector, so that this server can "
        "start first. If the cycle includes a Kubernetes component such as kube-proxy, exclude kube-system."
    ),
    makes_redundant=SERVER_DOWN_SYMPTOMS,
    caveats=[*USUAL_CAVEATS, UnrunJobs(affected_objects_and_namespace), unlabelled_kube_system],
)


@RULE.detects(Reads.INSTALL | Reads.UNTIL_SERVER_GIVEN_UP, phase=phases.REBOOT)
def deadlock_after_restart(evidence: Evidence) -> Iterator[Problem]:
    return _deadlock_with_kubernetes(evidence, phases.REBOOT, "After a restart of the cluster")


@RULE.detects(Reads.INSTALL | Reads.UNTIL_SERVER_GIVEN_UP, phase=phases.LOSE_NODE)
def deadlock_after_node_loss(evidence: Evidence) -> Iterator[Problem]:
    return _deadlock_with_kubernetes(evidence, phases.LOSE_NODE, "After the loss of its server's node")


def _deadlock_with_kubernetes(evidence: Evidence, phase: str, when: str) -> Iterator[Problem]:
    """Report a server that needs a Kubernetes component, which cannot start because the server's webhook blocks it."""
    timeout = evidence.missed_deadline
    if not timeout or timeout.reason != "system":
        return
    component = timeout.ref.name
    is_api_server = component == system_components.API_SERVER
    for refused in evidence.group_by_server(_refusals_of_component(evidence, phase, component)):
        server, webhooks = refused.server, refused.webhooks
        # A server outside the cluster keeps running through the restart, so it depends only on the API server.
        if server is None or (server.replaces_external_server and not is_api_server):
            continue
        if is_api_server:
            advice, patch = exclude_api_server(webhooks)
        elif not refused.events[-1].namespace:  # A namespaceSelector does not apply to a Node.
            advice, patch = exclude_system_users(webhooks, name_webhooks(webhooks))
        else:
            namespaces = ["kube-system"]
            if any(refusal.resource == "leases" for refusal in refused.events):
                namespaces.append("kube-node-lease")  # Otherwise the same rule would keep new nodes from joining.
            advice = common_advice.exclude_namespaces(namespaces, webhooks, name_webhooks(webhooks))
            patch = exclude_namespaces(webhooks, namespaces)
        title = workload_title(server.ref)
        server_waits = Step(waits=title, on=component, why=system_components.DEPENDENCY_DESCRIPTIONS[component])
        component_waits = Step(waits=component, on=title, why=_needs_admission(webhooks[0], refused.events[-1]))
        yield Problem(
            evidence.locate_at_configuration(webhooks),
            f"{when}, this webhook never answers again. {title} {server_waits.why}. But "
            f"{'the API server' if is_api_server else component} {component_waits.why}, and that webhook is served by "
            f"{title}.",
            advice,
            [*first_and_last(refused.events), timeout],
            replace(patch, names_system_namespaces=True),
            key_detail="system",
            cycle=[server_waits, component_waits],
        )


@RULE.detects(Reads.INSTALL | Reads.UNTIL_SERVER_GIVEN_UP, phase=phases.REBOOT)
def deadlock_with_new_nodes(evidence: Evidence) -> Iterator[Problem]:
    """Report a server that needs a node to run on, although its webhook keeps every new node from joining."""
    if evidence.missed_deadline and evidence.missed_deadline.reason == "system":
        return  # The same rules already keep a component of Kubernetes from starting.
    sent = evidence.events_since(phases.REBOOT, events.ProbeSent)
    yield from servers_that_keep_nodes_out(evidence, sent, evidence.servers, "If all nodes are replaced")


@RULE.detects(phase=phases.LOSE_NODE)
def deadlock_with_replacement_node(evidence: Evidence) -> Iterator[Problem]:
    """Report a server whose pods were all on a lost node, and whose webhook keeps the replacement from joining."""
    if marked_lost := evidence.timeline.first(events.NodeMarkedLost):
        sent = evidence.timeline.events(events.ProbeSent, after=marked_lost.t)
        down = [server for server in evidence.servers if not evidence.count_ready_pods(server)]
        when = "If its server's node is lost, and no other node can take the server's pod"
        yield from servers_that_keep_nodes_out(evidence, sent, down, when)


@RULE.detects(Reads.INSTALL | Reads.UNTIL_SERVER_GIVEN_UP)
def deadlock_between_servers(evidence: Evidence) -> Iterator[Problem]:
    if not (timeout := server_start_timeout(evidence)):
        return
    dependencies = server_dependencies(evidence)
    for cycle in cycles.longest_cycles([dependency.edge for dependency in dependencies]):
        among_members = [dependency for dependency in dependencies if set(dependency.edge) <= set(cycle.members)]
        yield _cycle_of_servers(evidence, timeout, cycle, among_members)


def _refusals_of_component(
    evidence: Evidence, phase: str, component: str
) -> Iterator[tuple[Webhook, events.Admission]]:
    for request in evidence.events_since(phase, events.Admission):
        if system_components.component_blocked_by(request) != component:
            continue
        first_to_refuse = evidence.webhook_called_by(request)
        for webhook in evidence.webhooks:
            if webhook == first_to_refuse or blocks_request_when_down(evidence, webhook, request):
                yield webhook, request


def _cycle_of_servers(
    evidence: Evidence, timeout: events.DeadlineMissed, cycle: cycles.Cycle, dependencies: Sequence[ServerDependency]
) -> Problem:
    """Return the problem for one group of servers that wait for each other. The summary describes the longest cycle."""
    first_by_edge = {dependency.edge: dependency for dependency in reversed(dependencies)}
    on_cycle = [first_by_edge[edge] for edge in cycle.dependencies]
    steps = [
        Step(waits=waiting, on=awaited, why=_needs_admission(dependency.webhook, dependency.refusal))
        for (waiting, awaited), dependency in zip(cycle.dependencies, on_cycle, strict=True)
    ]
    is_restore = evidence.has_phase(phases.RESTORE)
    when = (
        "If a restore from a backup creates the webhook configurations first"
        if is_restore
        else "If they are all down at the same time"
    )
    summary = f"{when}, none of these webhook servers can start again. "
    summary += " ".join(f"{step.waits} {step.why}, and that webhook is served by {step.on}." for step in steps)
    on_this_cycle = {step.waits for step in steps}
    if others := [title for title in cycle.members if title not in on_this_cycle]:
        summary += f" Further cycles involve {join_names(others)}."

    exclusions = _exclusions_that_break(cycle, dependencies)
    advice = [common_advice.exclude_namespaces(names, [webhook], webhook.name) for webhook, names in exclusions.items()]
    affected = evidence.locate_at_configuration([*exclusions, *(dependency.webhook for dependency in dependencies)])
    return Problem(
        affected,
        summary,
        " ".join(advice),
        [*(dependency.refusal for dependency in on_cycle), timeout],
        sum((exclude_namespaces([webhook], names) for webhook, names in exclusions.items()), Patch()),
        severity="warning" if is_restore else "error",
        what_is_untested="" if is_restore else describe_what_is_untested(evidence),
        key_detail="+".join(sorted(set(cycle.members) - {affected.server_title})),
        cycle=steps,
    )


def _exclusions_that_break(cycle: cycles.Cycle, dependencies: Sequence[ServerDependency]) -> dict[Webhook, list[str]]:
    """Return the namespaces that each webhook must exclude to break the deadlock.

    If no server depends on a server that is installed after it, the servers can start in install order.
    """
    exclusions: dict[Webhook, list[str]] = {}
    for dependency in dependencies:
        waiting, awaited = dependency.edge
        if cycle.members.index(waiting) < cycle.members.index(awaited):
            namespaces = exclusions.setdefault(dependency.webhook, [])
            if dependency.waiting_server.namespace not in namespaces:
                namespaces.append(dependency.waiting_server.namespace)
    return exclusions


def _needs_admission(webhook: Webhook, refusal: events.Admission) -> str:
    return f"needs the webhook {webhook.name} to admit its {refusal.resource}"
