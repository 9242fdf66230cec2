"""The finding `blocks-system`: while the server is down, requests that the cluster depends on are rejected."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hookrace.analysis import common_advice
from hookrace.checks.common.audiences import is_sent_to
from hookrace.checks.common.opt_out_labels import unlabelled_kube_system
from hookrace.checks.common.patches import (
    NOT_A_SYSTEM_USER,
    add_match_condition,
    describe_match_condition,
    exclude_api_server,
    exclude_namespaces,
    exclude_system_users,
)
from hookrace.checks.common.phrases import name_webhooks
from hookrace.checks.common.refused_probes import probe_labels, probes_refused_in_outage
from hookrace.checks.framework.caveats import USUAL_CAVEATS
from hookrace.checks.framework.evidence import Evidence, ServerEvents
from hookrace.checks.framework.problems import Patch, Problem, Symptom
from hookrace.checks.framework.rules import Rule
from hookrace.core import phases
from hookrace.core.events import ProbeSent
from hookrace.install.probes import API_SERVER
from hookrace.manifests.manifest import Webhook

RULE = Rule(
    "blocks-system",
    "warning",
    situations=["outage"],
    description="While the webhook server is down, requests that Kubernetes itself depends on are rejected.",
    how_detected=(
        "hookrace kills the server's pods, and sends dry-run requests that impersonate nodes, the API server, the "
        "scheduler and controllers."
    ),
    how_to_fix=(
        "Exclude kube-system and kube-node-lease with a namespaceSelector, and exclude Kubernetes' system users with "
        "a matchCondition."
    ),
    makes_redundant=[Symptom.SYSTEM_REQUESTS_REFUSED, Symptom.REFUSED_AS_IN_AN_OUTAGE],
    caveats=[*USUAL_CAVEATS, unlabelled_kube_system],
    listed_first=True,
)


@RULE.detects(phase=phases.STOP)
def refused_system_requests(evidence: Evidence) -> Iterator[Problem]:
    for refused in evidence.group_by_server(_refusals(evidence)):
        steps = list(_remedy(refused))
        patch = sum((patch for _, patch in steps), Patch())
        labels = probe_labels(refused.events)
        yield Problem(
            evidence.locate_at_configuration(refused.webhooks),
            f"While the webhook server is down, requests that Kubernetes itself depends on are rejected: {labels}.",
            " ".join(advice for advice, _ in steps),
            refused.events[:6],
            replace(patch, names_system_namespaces=True),
        )


def _refusals(evidence: Evidence) -> Iterator[tuple[Webhook, ProbeSent]]:
    for refused in probes_refused_in_outage(evidence, "system"):
        for probe in refused.events:
            webhooks = _webhooks_matching(refused.webhooks, [probe])
            yield from ((webhook, probe) for webhook in webhooks if not _is_administrators_request(probe, webhook))


def _remedy(refused: ServerEvents[ProbeSent]) -> Iterator[tuple[str, Patch]]:
    """Yield each piece of advice with its patch. A webhook is changed only for the requests that it matches."""
    by_api_server = [probe for probe in refused.events if _is_api_servers_own_write(probe)]
    others = [probe for probe in refused.events if not _is_api_servers_own_write(probe)]
    if namespaced := [probe for probe in others if not _is_cluster_scoped(probe)]:
        namespaces = sorted({"kube-system" if _is_in_kube_system(probe) else probe.namespace for probe in namespaced})
        webhooks = _webhooks_matching(refused.webhooks, namespaced)
        advice = common_advice.exclude_namespaces(namespaces, webhooks, _name_among(webhooks, refused.webhooks))
        yield advice, exclude_namespaces(webhooks, namespaces)
    yield from _remedy_for_cluster_scoped(refused.webhooks, [probe for probe in others if _is_cluster_scoped(probe)])
    if by_api_server:
        yield exclude_api_server(_webhooks_matching(refused.webhooks, by_api_server))


def _remedy_for_cluster_scoped(
    all_webhooks: Sequence[Webhook], probes: Sequence[ProbeSent]
) -> Iterator[tuple[str, Patch]]:
    webhooks = _webhooks_matching(all_webhooks, probes)
    if catch_alls := [webhook for webhook in webhooks if _matches_every_kind(webhook)]:
        resources = sorted({probe.resource for probe in probes})
        kinds = ", ".join(resources)
        condition = {"name": "spare-the-system", "expression": f"!(request.resource.resource in {resources})"}
        addition = f"add {describe_match_condition(condition)} to {_name_among(catch_alls, all_webhooks)}"
        patch = add_match_condition(catch_alls, condition, f"The webhook no longer receives any request for {kinds}.")
        yield f"A namespaceSelector cannot exclude the cluster-scoped {kinds}, so {addition}.", patch
    # The remaining webhooks name these resources explicitly, so excluding the resources would disable the webhooks.
    if guards := [webhook for webhook in webhooks if not _matches_every_kind(webhook)]:
        yield exclude_system_users(guards, _name_among(guards, all_webhooks))


def _webhooks_matching(webhooks: Sequence[Webhook], probes: Sequence[ProbeSent]) -> list[Webhook]:
    return [webhook for webhook in webhooks if any(is_sent_to(webhook, probe) for probe in probes)]


def _name_among(webhooks: Sequence[Webhook], all_webhooks: Sequence[Webhook]) -> str:
    """Return how advice refers to some of a finding's webhooks. "This webhook" would be unclear among several."""
    return webhooks[0].name if len(webhooks) == 1 and len(all_webhooks) > 1 else name_webhooks(webhooks)


def _matches_every_kind(webhook: Webhook) -> bool:
    rules = webhook.spec.get("rules", [])
    return any("*" in rule.get("apiGroups", []) and {"*", "*/*"} & set(rule.get("resources", [])) for rule in rules)


def _is_api_servers_own_write(probe: ProbeSent) -> bool:
    """Return True for the API server's own requests outside kube-system.

    The fix for these requests excludes only the API server's user, because the webhook may need to check the same
    objects when other users write them.
    """
    return probe.user == API_SERVER.username and not _is_in_kube_system(probe)


def _is_administrators_request(probe: ProbeSent, webhook: Webhook) -> bool:
    """Return True if the webhook already excludes the system's users, and the probe impersonates none of them."""
    excludes_system_users = NOT_A_SYSTEM_USER in webhook.spec.get("matchConditions", [])
    return excludes_system_users and _is_cluster_scoped(probe) and not probe.user.startswith("system:")


def _is_cluster_scoped(probe: ProbeSent) -> bool:
    return not probe.namespace and not _is_in_kube_system(probe)


def _is_in_kube_system(probe: ProbeSent) -> bool:
    """Return True if excluding kube-system exempts the probe. That also exempts requests for the Namespace itself."""
    return probe.namespace == "kube-system" or probe.resource == "namespaces"
