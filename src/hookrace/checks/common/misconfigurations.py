"""Turns a misconfiguration that was found in the input into a problem, once a failed test call has confirmed it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hookrace.checks.common.failing_calls import failures_before_upgrade
from hookrace.checks.common.phrases import join_names, quote_call_error
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Patch, Problem
from hookrace.core import events, phases
from hookrace.core.kube import Object
from hookrace.core.migration import LegacyKey, first_release_fault_ids
from hookrace.install.plan import Fault, Misconfiguration


@dataclass(frozen=True)
class ConfirmedMisconfiguration:
    """A misconfiguration, with the failed call that shows it."""

    misconfiguration: Misconfiguration
    failure: events.WebhookCallFailed | None  # None if confirming the fault needs a real program that did not run.


def confirmed_misconfigurations(evidence: Evidence, fault_type: type) -> Iterator[ConfirmedMisconfiguration]:
    """Yield the misconfigurations of one type that made a test call fail, and those that no call could confirm."""
    for failure in failures_before_upgrade(evidence):
        misconfiguration = evidence.plan.misconfiguration(failure.misconfiguration, failure.key)
        if misconfiguration and isinstance(misconfiguration.fault, fault_type):
            yield ConfirmedMisconfiguration(misconfiguration, failure)
    if not evidence.has_phase(phases.UP):
        return
    for misconfiguration in evidence.plan.misconfigurations:
        if misconfiguration.is_known_only_from_manifests and isinstance(misconfiguration.fault, fault_type):
            yield ConfirmedMisconfiguration(misconfiguration, None)


def misconfiguration_problem(
    evidence: Evidence,
    confirmed: ConfirmedMisconfiguration,
    advice: str,
    patches: Sequence[Object] | None = None,
    *,
    assumption: str | None = None,
    equivalent_faults: Sequence[Fault] = (),
) -> Problem:
    """Return the problem for a misconfiguration.

    Older hookrace versions may have reported the same problem as one of `equivalent_faults`, so users may have accepted
    it under the ids of those faults.
    """
    misconfiguration, failure = confirmed.misconfiguration, confirmed.failure
    affected_keys = misconfiguration.webhook_keys
    called_key = failure.key if failure else affected_keys[0]
    server = next((server for server in evidence.servers if called_key in server.webhook_keys), None)
    # A conversion webhook that no served version needs is not in `evidence.webhooks`, so its key is used as its name.
    names = [webhook.name for webhook in evidence.webhooks if webhook.key in affected_keys] or affected_keys
    names = list(dict.fromkeys(names))

    summary = misconfiguration.description
    if failure:
        share = "some calls" if misconfiguration.fails_only_some_calls else "every call"
        summary += f" With the manifests as written, {share} to the webhook failed: {quote_call_error(failure.error)}"
    # True if calls fail only under a condition: it depends on a program that did not run, or on the network plugin.
    is_conditional = misconfiguration.is_known_only_from_manifests or misconfiguration.blocked_service is not None
    used_a_stand_in = server is not None and not server.runs_real_image
    no_patch_reason = "" if patches else "the fix needs a new object, port or permission, or a value that only you know"
    return Problem(
        Affected(names, misconfiguration.file, misconfiguration.line, server.ref if server else None),
        summary,
        advice,
        [failure] if failure else [],
        None if patches is None else Patch(patches, no_patch_reason=no_patch_reason),
        severity="warning" if is_conditional else "error",
        basis=None if failure else "read",
        assumption=assumption if is_conditional or used_a_stand_in else None,
        what_is_untested="" if is_conditional else join_names(names),
        key_detail=misconfiguration.id,
        legacy_keys=_legacy_keys(misconfiguration.fault, equivalent_faults),
    )


def _legacy_keys(fault: Fault, equivalent_faults: Sequence[Fault]) -> list[LegacyKey]:
    details = first_release_fault_ids(fault)
    for equivalent in equivalent_faults:
        details += [equivalent.id, *first_release_fault_ids(equivalent)]
    return [LegacyKey(detail_part=detail) for detail in details if detail != fault.id]
