"""The finding `conversion-fails`: a CRD's conversion webhook does not convert, or loses fields."""

from collections import defaultdict
from collections.abc import Iterator

from hookrace.checks.common.failing_calls import is_failed_conversion
from hookrace.checks.common.patches import NO_PATCH_NEEDS_CODE_CHANGE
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
    description=(
        "A CRD's conversion webhook fails to convert objects, or drops fields. Versions other than the storage "
        "version are then unusable, or lose data."
    ),
    how_detected=(
        "hookrace writes and reads an object in each served version. If the real server runs, hookrace also converts "
        "the object to each version and back, and compares the fields."
    ),
    how_to_fix=(
        "Serve conversions at the path that the CRD specifies. If a version has no field for a value, store the value "
        "in an annotation."
    ),
    makes_redundant=[Symptom.FAILING_CALLS],
    caveats=[*USUAL_CAVEATS, UnrunJobs()],
)


@RULE.detects(Reads.INSTALL | Reads.UPGRADE)
def failed_conversions(evidence: Evidence) -> Iterator[Problem]:
    """Report calls that reach the server, but are answered with something other than the converted object."""
    webhooks = _conversion_webhooks(evidence)
    failures = [
        (webhooks[failure.key], failure)
        for failure in evidence.timeline.events(events.WebhookCallFailed)
        if failure.key in webhooks
        and is_failed_conversion(failure)
        and evidence.happened_under_current_version(failure)
    ]
    for group in evidence.group_by_server(failures):
        affected, first = evidence.locate_at_configuration(group.webhooks), group.events[0]
        if first.call_error is CallError.NO_SUCH_PATH:
            path = dig(group.webhooks[0].spec, "clientConfig", "service", "path", default="/")
            advice = (
                f"Make the server handle conversions at {path}, or set the CRD's clientConfig.service.path to the path "
                "that the server uses."
            )
        else:
            advice = (
                "Make the server convert between all served versions. If the server only rejects the test object that "
                "hookrace generated, supply a valid object with --probe."
            )
        yield Problem(
            affected,
            "The conversion webhook receives the call but does not convert the object, so only the CRD's storage "
            "version can be used: " + quote_call_error(first.error),
            advice,
            group.events[:3],
            NO_PATCH_NEEDS_CODE_CHANGE,
            what_is_untested=join_names(affected.names),
        )


@RULE.detects(Reads.INSTALL | Reads.UPGRADE)
def lossy_conversions(evidence: Evidence) -> Iterator[Problem]:
    webhooks = _conversion_webhooks(evidence)
    losses_by_webhook: dict[Webhook, list[events.ConversionLostFields]] = defaultdict(list)
    for loss in evidence.timeline.events(events.ConversionLostFields):
        if loss.key in webhooks and evidence.happened_under_current_version(loss):
            losses_by_webhook[webhooks[loss.key]].append(loss)
    for webhook, losses in losses_by_webhook.items():
        round_trips = "; ".join(
            f"{join_names(loss.fields)} (from {loss.written_in} to {loss.by_way_of} and back)" for loss in losses
        )
        yield Problem(
            evidence.locate_at_configuration([webhook]),
            f"The conversion webhook of the CRD {webhook.configuration.ref.name} loses data. These fields do not "
            f"survive a round trip: {round_trips}.",
            "Convert these fields in both directions. If the other version has no matching field, store the value in "
            "an annotation.",
            losses,
            NO_PATCH_NEEDS_CODE_CHANGE,
            key_detail=f"loses/{webhook.configuration.ref.name}",
        )


def _conversion_webhooks(evidence: Evidence) -> dict[str, Webhook]:
    return {webhook.key: webhook for webhook in evidence.webhooks if webhook.is_conversion}
