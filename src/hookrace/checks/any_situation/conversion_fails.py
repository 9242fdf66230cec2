"""The finding `conversion-fails`: a CRD's conversion webhook does not convert, or loses fields."""

from collections import defaultdict
from collections.abc import Iterator

from hookrace.checks.common.failing_calls import is_failed_conversion
from hookrace.checks.common.patches import CHANGE_THE_PROGRAM
from hookrace.checks.common.phrases import join_names, quote_call_error
from hookrace.checks.common.unrun_jobs import UnrunJobs
from hookrace.checks.framework.caveats import USUAL_CAVEATS
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem, Symptom
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events
from hookrace.core.error_classifier import CallError
from hookrace.core.kube import dig
from hookrace.manifests.manifest import Webhook

RULE = Rule(
    "conversion-fails",
    "error",
    means=(
        "A CRD's conversion webhook does not convert, or loses a field. "
        "Its other versions cannot be used, or lose data."
    ),
    shown="An object is written and read in each served version. With a real server, it is also sent to each and back.",
    fix="Serve the path that the CRD names, and keep in an annotation what a version has no field for.",
    makes_redundant=[Symptom.FAILING_CALLS],
    caveats=[*USUAL_CAVEATS, UnrunJobs()],
)


@RULE.detects(Reads.INSTALL | Reads.UPGRADE)
def failed_conversions(evidence: Evidence) -> Iterator[Problem]:
    """The call reaches the server, which answers with something other than the converted object."""
    webhooks = _conversion_webhooks(evidence)
    failures = [
        (webhooks[failure.key], failure)
        for failure in evidence.timeline.events(events.WebhookCallFailed)
        if failure.key in webhooks and is_failed_conversion(failure) and evidence.happened_under_this_release(failure)
    ]
    for group in evidence.group_by_server(failures):
        affected, first = evidence.at_webhooks(group.webhooks), group.events[0]
        if first.call_error is CallError.NO_SUCH_PATH:
            path = dig(group.webhooks[0].spec, "clientConfig", "service", "path", default="/")
            advice = f"Have the server serve conversions at {path}, or give the CRD the path that it does serve."
        else:
            advice = (
                "Have it convert between all served versions. "
                "If it only refuses a made-up object, give one with --probe."
            )
        yield Problem(
            affected,
            "The server takes the call and does not convert, so only the stored version can be used: "
            + quote_call_error(first.error),
            advice,
            group.events[:3],
            CHANGE_THE_PROGRAM,
            untested=join_names(affected.names),
        )


@RULE.detects(Reads.INSTALL | Reads.UPGRADE)
def lossy_conversions(evidence: Evidence) -> Iterator[Problem]:
    webhooks = _conversion_webhooks(evidence)
    losses_by_webhook: dict[Webhook, list[events.ConversionLoses]] = defaultdict(list)
    for loss in evidence.timeline.events(events.ConversionLoses):
        if loss.key in webhooks and evidence.happened_under_this_release(loss):
            losses_by_webhook[webhooks[loss.key]].append(loss)
    for webhook, losses in losses_by_webhook.items():
        round_trips = "; ".join(
            f"{join_names(loss.fields)}, from {loss.written_in} to {loss.by_way_of} and back" for loss in losses
        )
        yield Problem(
            evidence.at_webhooks([webhook]),
            f"An object does not survive its conversion. It loses {round_trips}.",
            "Convert those fields both ways. Keep in an annotation what the other version has no field for.",
            losses,
            CHANGE_THE_PROGRAM,
            key_detail=f"loses/{webhook.configuration.ref.name}",
        )


def _conversion_webhooks(evidence: Evidence) -> dict[str, Webhook]:
    return {webhook.key: webhook for webhook in evidence.webhooks if webhook.converts}
