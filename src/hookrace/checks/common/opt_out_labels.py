"""The caveat for a webhook whose users may be expected to label kube-system before they install it."""

from collections.abc import Iterator

from hookrace.checks.common.phrases import join_names
from hookrace.checks.framework.caveats import ProblemCaveat
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.core import events
from hookrace.core.kube import NAME_LABEL, dig
from hookrace.manifests.manifest import Webhook


def unlabelled_kube_system(evidence: Evidence, problem: Problem) -> ProblemCaveat | None:
    """Return a caveat if requests in kube-system failed, and a label on that Namespace would have exempted them."""
    requests = [event for event in problem.events if isinstance(event, events.Admission | events.ProbeSent)]
    if not requests or any(request.namespace != "kube-system" for request in requests):
        return None
    webhooks = [webhook for webhook in evidence.webhooks if webhook.name in problem.affected.names]
    labels_by_webhook = [set(_opt_out_labels(webhook)) for webhook in webhooks]
    labels = set.intersection(*labels_by_webhook) if webhooks else set()
    if not labels:
        return None
    return ProblemCaveat(
        f"A Namespace can opt out with the label {join_names(sorted(labels))}, but your manifests do not put that "
        "label on kube-system. If your install instructions do, accept this finding."
    )


def _opt_out_labels(webhook: Webhook) -> Iterator[str]:
    for expression in dig(webhook.spec, "namespaceSelector", "matchExpressions", default=[]):
        if expression["operator"] in ("NotIn", "DoesNotExist") and expression["key"] != NAME_LABEL:
            yield expression["key"]
