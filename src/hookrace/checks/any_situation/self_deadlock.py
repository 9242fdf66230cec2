"""The finding `self-deadlock`: the webhook must admit an object that its own server needs in order to start."""

from collections.abc import Iterator, Sequence

from hookrace.analysis import common_advice
from hookrace.analysis.blocked_servers import namespace_of_request, refusals_by_own_webhook
from hookrace.checks.common.container_failures import ContainerFailure, container_failure
from hookrace.checks.common.patches import NO_PATCH_FOR_ORDERING, NO_PATCH_NEEDS_CODE_CHANGE, exclude_namespaces
from hookrace.checks.common.phrases import name_webhooks
from hookrace.checks.common.request_matching import blocks_request_when_down
from hookrace.checks.common.server_dependencies import server_dependencies, servers_wait_in_a_cycle
from hookrace.checks.common.stalled_syncs import move_secrets_into_wave, unexplained_stalled_sync
from hookrace.checks.common.timeouts import SERVER_DOWN_SYMPTOMS, describe_what_is_untested, server_start_timeout
from hookrace.checks.common.unrun_jobs import UnrunJobs, affected_objects_and_namespace
from hookrace.checks.framework.caveats import USUAL_CAVEATS
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem, workload_title
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events, phases
from hookrace.core.timeline import first_and_last
from hookrace.install.plan import Server

RULE = Rule(
    "self-deadlock",
    "error",
    description=(
        "The webhook intercepts a request that its own server needs in order to start, such as the creation of its "
        "pods. If all replicas stop, the server cannot start again."
    ),
    how_detected=(
        "hookrace stops the server, deletes its workload under a GitOps tool that corrects drift, or creates the "
        "webhook configuration before the server. The requests that the server needs are then rejected."
    ),
    how_to_fix="Exclude the server's namespace from the webhook with a namespaceSelector.",
    makes_redundant=SERVER_DOWN_SYMPTOMS,
    caveats=[*USUAL_CAVEATS, UnrunJobs(affected_objects_and_namespace)],
)


@RULE.detects(Reads.INSTALL | Reads.UNTIL_SERVER_GIVEN_UP)
def webhook_refuses_own_server(evidence: Evidence) -> Iterator[Problem]:
    if not (timeout := server_start_timeout(evidence)):
        return
    refusals = [
        (evidence.webhook_called_by(refusal), refusal) for refusal in refusals_by_own_webhook(evidence.timeline)
    ]
    for refused in evidence.group_by_server(refusals):
        # Two servers in one namespace may each exclude their own pods but block the other's. `deadlock` reports that.
        if not servers_wait_in_a_cycle(evidence) or _waits_for_itself(evidence, refused.server):
            yield _problem(evidence, timeout, refused.events)


@RULE.detects(phase=phases.RESTORE)
def restored_webhook_stalls_sync(evidence: Evidence) -> Iterator[Problem]:
    sync = unexplained_stalled_sync(evidence)
    if sync and sync.is_refused_after_restore:
        yield Problem(
            evidence.locate_at_configuration(sync.refusing_webhooks),
            "If a restore from a backup creates the webhook configuration first, the webhook blocks the sync, and "
            f"its own server is never deployed. {sync.description}",
            sync.advice,
            [sync.stall, sync.missed_deadline],
            move_secrets_into_wave(evidence, sync),
            severity="warning",
        )


@RULE.detects(phase=phases.DELETE_SERVERS)
def tool_cannot_recreate_deleted_server(evidence: Evidence) -> Iterator[Problem]:
    refusals = [
        refusal for refusal in evidence.timeline.events(events.RecreationRefused) if refusal.classified.call_failed
    ]
    for refused in evidence.group_by_server((evidence.webhook_blamed_by(refusal), refusal) for refusal in refusals):
        first, timeout = refused.events[0], evidence.missed_deadline
        if not refused.server or not timeout:
            continue
        server = workload_title(refused.server.ref)
        if any(refusal.ref == refused.server.ref for refusal in refused.events):
            cause = "this webhook must admit that workload itself"
            namespaces = [refused.server.ref.namespace]
            advice = common_advice.exclude_namespaces(namespaces, refused.webhooks, name_webhooks(refused.webhooks))
            patch = exclude_namespaces(refused.webhooks, namespaces)
        else:
            blocked = ", ".join(dict.fromkeys(refusal.subject for refusal in refused.events))
            cause = f"it applies nothing until a dry run of {first.subject} passes, and that dry run calls this webhook"
            advice = f"Move {blocked} to another Kustomization, whose dependsOn names the Kustomization of the server."
            patch = NO_PATCH_FOR_ORDERING
        yield Problem(
            evidence.locate_at_configuration(refused.webhooks),
            f"If {server} is deleted, {first.program} never creates it again: {cause}.",
            advice,
            [first, timeout],
            patch,
            severity="warning",
        )


def _waits_for_itself(evidence: Evidence, server: Server | None) -> bool:
    return any(
        dependency.waiting_server == dependency.awaited_server == server for dependency in server_dependencies(evidence)
    )


def _problem(evidence: Evidence, timeout: events.DeadlineMissed, refusals: Sequence[events.Admission]) -> Problem:
    last = refusals[-1]
    webhook = evidence.webhook_called_by(last)
    server = evidence.server_of(webhook)
    # The error names only the first webhook that rejects a request, so add the other webhooks that would reject it.
    siblings = [other for other in evidence.webhooks if other != webhook and evidence.server_of(other) == server]
    webhooks = [webhook, *(sibling for sibling in siblings if blocks_request_when_down(evidence, sibling, last))]
    if webhook.is_conversion:
        cause = f"This conversion webhook must convert the {last.resource} that its own server reads at startup."
        advice = (
            "Make the server read only the storage version at startup. Alternatively, make it serve conversions and "
            "become Ready before it reads these objects."
        )
        patch = NO_PATCH_NEEDS_CODE_CHANGE
    else:
        namespace = namespace_of_request(last)
        cause = (
            f"This webhook intercepts requests for the {last.resource} that its own server needs, with failurePolicy: "
            "Fail."
        )
        advice = common_advice.exclude_namespaces([namespace], webhooks, name_webhooks(webhooks))
        patch = exclude_namespaces(webhooks, [namespace])
    container = (
        container_failure(evidence.timeline, server.ref) if server and server.runs_real_image else ContainerFailure()
    )
    is_restore = evidence.has_phase(phases.RESTORE)
    return Problem(
        evidence.locate_at_configuration(webhooks),
        f"{cause} {_consequence(evidence)} {container.description}".strip(),
        advice,
        [*first_and_last(refusals), *container.events, timeout],
        patch,
        severity="warning" if is_restore else "error",
        what_is_untested="" if is_restore else describe_what_is_untested(evidence),
    )


def _consequence(evidence: Evidence) -> str:
    if evidence.has_phase(phases.RESTORE):
        return "If a restore from a backup creates the webhook configuration first, the server cannot start."
    if not evidence.timeline.events(events.PodReady, lane="webhook"):
        return "The webhook took effect before the server was running, so the server could not start."
    return "If all replicas stop, the server cannot start again."
