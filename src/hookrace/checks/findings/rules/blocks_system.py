"""The finding `blocks-system`."""

from collections.abc import Iterator, Sequence

from hookrace.analysis import common_advice
from hookrace.checks.findings import common_patches, outages
from hookrace.checks.findings.common_patches import Fix
from hookrace.checks.findings.evidence import Case, Harm, these
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.result import Finding
from hookrace.install.probes.callers import API_SERVER
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.strategic_merge import patch_for_webhook

MEANING = Meaning(
    "outage",
    "While the server is down, requests that the cluster itself depends on are refused.",
    "The server is scaled to zero, and dry runs are sent as nodes, the API server, the scheduler and controllers.",
    "Leave kube-system and kube-node-lease out by a namespaceSelector, and the system's users by a matchCondition.",
)
_API_SERVER = API_SERVER.username
_NOT_THE_API_SERVER = {"name": "spare-the-api-server", "expression": f"request.userInfo.username != '{_API_SERVER}'"}
_SYSTEM_GROUPS = ["system:nodes", "system:bootstrappers", "system:serviceaccounts:kube-system"]
_NOT_THE_SYSTEMS_USERS = {
    "name": "spare-the-system-users",
    "expression": f"!request.userInfo.groups.exists(group, group in {_SYSTEM_GROUPS})",
}


def find(case: Case) -> Iterator[Finding]:
    refusals = [
        (webhook, probe)
        for harm in outages.refusing(case, "system")
        for probe in harm.events
        for webhook in _refusing(harm.webhooks, [probe])
        if not _is_an_administrators(probe, webhook)
    ]
    for harm in case.by_server(refusals):
        summary = (
            f"While it is down, it refuses requests that the cluster itself depends on: {outages.labels_in(harm)}."
        )
        steps = list(_steps(harm))
        fix = " ".join(step for step, _ in steps)
        finding = case.finding("blocks-system", "warning", harm.webhooks, summary, fix, harm.events[:6])
        yield common_patches.with_fix(case, finding, sum((patch for _, patch in steps), Fix()))


def _steps(harm: Harm[events.ProbeSent]) -> Iterator[tuple[str, Fix]]:
    """Each piece of advice with its patch. A webhook is changed only for the requests that it takes."""
    # It may have good reason to guard these kinds and this namespace against everyone else.
    by_the_api_server = [probe for probe in harm.events if probe.user == _API_SERVER and not _is_in_kube_system(probe)]
    rest = [probe for probe in harm.events if probe not in by_the_api_server]
    cluster_scoped = [probe for probe in rest if _is_cluster_scoped(probe)]
    if namespaced := [probe for probe in rest if not _is_cluster_scoped(probe)]:
        namespaces = sorted({"kube-system" if _is_in_kube_system(probe) else probe.namespace for probe in namespaced})
        webhooks = _refusing(harm.webhooks, namespaced)
        step = common_advice.exclude_namespaces(namespaces, webhooks, _which(webhooks, harm))
        yield step, common_patches.sparing_namespaces(webhooks, namespaces)
    resources = sorted({probe.resource for probe in cluster_scoped})
    kinds, webhooks = ", ".join(resources), _refusing(harm.webhooks, cluster_scoped)
    if catch_alls := [webhook for webhook in webhooks if _takes_every_kind(webhook)]:
        condition = {"name": "spare-the-system", "expression": f"!(request.resource.resource in {resources})"}
        step = f"No namespaceSelector spares {kinds}: add {_inline(condition)} to {_which(catch_alls, harm)}."
        yield step, _with(condition, catch_alls, f"No request for {kinds} is sent to it any more.")
    # These exist to guard such a kind, so leaving the kind out would switch them off.
    if guards := [webhook for webhook in webhooks if not _takes_every_kind(webhook)]:
        step = f"Spare the system's users: add {_inline(_NOT_THE_SYSTEMS_USERS)} to {_which(guards, harm)}."
        cost = "Requests of nodes, and of service accounts in kube-system, are no longer sent to it."
        yield step, _with(_NOT_THE_SYSTEMS_USERS, guards, cost)
    if by_the_api_server:
        yield sparing_the_api_server(_refusing(harm.webhooks, by_the_api_server))


def _refusing(webhooks: Sequence[Webhook], probes: Sequence[events.ProbeSent]) -> list[Webhook]:
    return [
        webhook
        for webhook in webhooks
        if any(webhook.key in probe.aimed_at or webhook.name == probe.refused_by for probe in probes)
    ]


def _which(webhooks: Sequence[Webhook], harm: Harm[events.ProbeSent]) -> str:
    return webhooks[0].name if len(webhooks) == 1 < len(harm.webhooks) else these(webhooks)


def _takes_every_kind(webhook: Webhook) -> bool:
    rules = webhook.spec.get("rules", [])
    return any("*" in rule.get("apiGroups", []) and {"*", "*/*"} & set(rule.get("resources", [])) for rule in rules)


def _is_an_administrators(probe: events.ProbeSent, webhook: Webhook) -> bool:
    """A probe that impersonates nobody, such as deleting a Node, says nothing of the users that are already spared."""
    is_spared = _NOT_THE_SYSTEMS_USERS in webhook.spec.get("matchConditions", [])
    return is_spared and _is_cluster_scoped(probe) and not probe.user.startswith("system:")


def _is_cluster_scoped(probe: events.ProbeSent) -> bool:
    return not probe.namespace and not _is_in_kube_system(probe)


def sparing_the_api_server(webhooks: Sequence[Webhook]) -> tuple[str, Fix]:
    return (
        f"Spare the API server's own writes with {_inline(_NOT_THE_API_SERVER)}.",
        _with(_NOT_THE_API_SERVER, webhooks, "The API server's own writes are no longer sent to it."),
    )


def _is_in_kube_system(probe: events.ProbeSent) -> bool:
    """A namespaceSelector spares the Namespace itself too."""
    return probe.namespace == "kube-system" or probe.resource == "namespaces"


def _inline(condition: dict[str, str]) -> str:
    return f'the matchCondition {{name: {condition["name"]}, expression: "{condition["expression"]}"}}'


def _with(condition: dict[str, str], webhooks: Sequence[Webhook], cost: str) -> Fix:
    return Fix([patch_for_webhook(each, {"matchConditions": [dict(condition)]}) for each in webhooks], cost)
