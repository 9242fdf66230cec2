"""Reports the objects and the namespaces whose deletion cannot finish after the servers' namespace has been deleted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from textwrap import shorten

from hookrace.checks.common.patches import SYSTEM_GROUPS, add_match_condition, describe_match_condition
from hookrace.checks.common.phrases import join_names, name_webhooks, quote_call_error
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Patch, Problem
from hookrace.checks.namespace_deleted.deletion import is_refused_cleanup
from hookrace.checks.namespace_deleted.events import PHASE, FinalizersStuck, NamespaceStuck
from hookrace.checks.namespace_deleted.recovery import recovery_advice
from hookrace.core.events import Admission
from hookrace.manifests.kinds import BUILT_IN, CERT_MANAGER, kind_of_crd
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.selectors import RequestAttributes, rules_match

Refusal = FinalizersStuck | Admission

# For each operation that a deletion needs: the matchCondition that lets it through, and the trade-off.
_CONDITIONS = {
    "UPDATE": (
        {
            "name": "spare-objects-being-deleted",
            "expression": "request.operation != 'UPDATE' || !has(oldObject.metadata.deletionTimestamp)",
        },
        "The webhook no longer receives updates of objects that are being deleted.",
    ),
    "DELETE": (
        {
            "name": "spare-deletions-by-kubernetes",
            "expression": (
                f"request.operation != 'DELETE' || !request.userInfo.groups.exists(group, group in {SYSTEM_GROUPS})"
            ),
        },
        "The webhook no longer receives deletions by nodes, the namespace controller or the garbage collector.",
    ),
}


def deletions_that_cannot_finish(evidence: Evidence) -> Iterator[Problem]:
    stuck_namespaces = evidence.timeline.events(NamespaceStuck)
    refusals: list[Refusal] = [*evidence.timeline.events(FinalizersStuck)]
    for request in evidence.events_since(PHASE, Admission):
        if any(is_refused_cleanup(request, namespace.ref.name) for namespace in stuck_namespaces):
            refusals.append(request)
    blamed = [(evidence.webhook_blamed_by(refusal), refusal) for refusal in refusals]
    by_admission = [(webhook, refusal) for webhook, refusal in blamed if not webhook.is_conversion]
    for group in evidence.group_by_server(by_admission):
        yield _refused_by_admission_webhook(evidence, group, stuck_namespaces)
    explained = {refusal.namespace or _name_in(refusal) for _, refusal in by_admission}
    for namespace in stuck_namespaces:
        if namespace.ref.name not in explained:
            yield _stuck_for_another_reason(evidence, namespace)


def _refused_by_admission_webhook(
    evidence: Evidence, group: ServerEvents[Refusal], stuck_namespaces: Sequence[NamespaceStuck]
) -> Problem:
    stuck_objects = [refusal for refusal in group.events if isinstance(refusal, FinalizersStuck)]
    resources = [refusal.resource for refusal in group.events if isinstance(refusal, Admission)]
    effects = []
    if stuck_objects:
        objects = join_names(f"{stuck.subject} ({join_names(stuck.finalizers)})" for stuck in stuck_objects)
        effects.append(f"the update that removes the finalizers of {objects}")
    if resources:
        effects.append(f"Kubernetes' deletion of {join_names(resources)}")
    held = {refusal.namespace or _name_in(refusal) for refusal in group.events}
    namespaces = [namespace for namespace in stuck_namespaces if namespace.ref.name in held]
    outcome = f" The namespace {join_names(stuck.ref.name for stuck in namespaces)} stays Terminating."
    changes, patch = _let_deletions_finish(evidence, group)
    of_server = evidence.webhooks_of(group.server) if group.server else group.webhooks
    return Problem(
        evidence.locate_at_configuration(group.webhooks),
        f"After the namespace of its server is deleted, this webhook rejects {', and '.join(effects)}: "
        f"{quote_call_error(group.events[-1].error)}{outcome if namespaces else ''}",
        f"{changes} {recovery_advice(of_server, stuck_objects)}",
        [*stuck_objects[:3], group.events[-1], *namespaces],
        patch,
        severity="warning",
        key_detail="namespace-deleted",
    )


def _let_deletions_finish(evidence: Evidence, group: ServerEvents[Refusal]) -> tuple[str, Patch]:
    """Return the advice and the patch.

    An error names only the first webhook that fails, and a refused deletion hides the update that would follow it. So
    the patch covers both operations, in every webhook of the server that intercepts one of the refused resources.
    """
    candidates = evidence.webhooks_of(group.server) if group.server else group.webhooks
    resources = {refusal.resource for refusal in group.events}
    advice, patch = [], Patch()
    for operation, (condition, trade_off) in _CONDITIONS.items():
        requests = list(_requests_for(evidence, operation, resources))
        webhooks = [webhook for webhook in candidates if _refuses_any(webhook, requests)]
        if webhooks:
            advice.append(f"Add {describe_match_condition(condition)} to {name_webhooks(webhooks)}.")
            patch += add_match_condition(webhooks, condition, trade_off)
    return " ".join(advice), patch


def _requests_for(evidence: Evidence, operation: str, resources: set[str]) -> Iterator[RequestAttributes]:
    """The audit log gives no API group for a resource, so yield a request for each known kind of that name."""
    custom_kinds = [kind_of_crd(crd) for crd in evidence.manifest.crds.values()]
    for kind in (*BUILT_IN.values(), *CERT_MANAGER.values(), *custom_kinds):
        for name, _, subresource in (resource.partition("/") for resource in resources):
            if name == kind.plural:
                for version in kind.versions:
                    request = RequestAttributes(operation, kind.group, version, name, namespaced=kind.namespaced)
                    yield from (request, replace(request, subresource=subresource))


def _refuses_any(webhook: Webhook, requests: Sequence[RequestAttributes]) -> bool:
    return webhook.failure_policy == "Fail" and any(rules_match(webhook.spec, request) for request in requests)


def _stuck_for_another_reason(evidence: Evidence, namespace: NamespaceStuck) -> Problem:
    """Return info: a conversion webhook or an APIService needs its server, and no change to the install avoids that."""
    name = namespace.ref.name
    servers = [server for server in evidence.servers if server.namespace == name]
    failing = evidence.webhooks_named_by(namespace)
    own = [webhook for server in servers for webhook in evidence.webhooks_of(server)]
    recovery = (
        recovery_advice(failing)
        if failing
        else f"To recover a cluster in this state, delete what `kubectl describe namespace {name}` names. For a "
        "failed discovery, that is an APIService which `kubectl get apiservices` shows as unavailable."
    )
    return Problem(
        evidence.locate_at_configuration(failing or own or evidence.webhooks),
        f"After `kubectl delete namespace {name}`, the namespace stays Terminating. {shorten(namespace.error, 400)}",
        f"Tell your users to uninstall before they delete the namespace. {recovery}",
        [namespace],
        severity="info",
        key_detail="namespace-deleted",
    )


def _name_in(refusal: Refusal) -> str:
    return refusal.name if isinstance(refusal, Admission) else refusal.ref.name
