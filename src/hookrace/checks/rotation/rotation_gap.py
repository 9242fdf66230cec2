"""The finding `rotation-gap`: calls are lost while the certificate is renewed."""

from collections.abc import Iterator

from hookrace.checks.common.gaps import describe_gaps
from hookrace.checks.common.lost_calls import exercised_webhooks, lost_calls_by_server
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem, workload_title
from hookrace.checks.framework.rules import Rule
from hookrace.core import events, phases
from hookrace.core.timeline import first_and_last

RULE = Rule(
    "rotation-gap",
    "warning",
    situations=["rotation"],
    description="Webhook calls fail while the server's certificate is being renewed.",
    how_detected=(
        "hookrace's stand-in for cert-manager renews the certificate as the install's Issuer would, while test "
        "requests are sent continuously."
    ),
    how_to_fix=(
        "Sign the certificate with a CA Issuer, or use cert-manager 1.19 or later. Make the server reload its "
        "certificate without a restart."
    ),
)


@RULE.detects()
def calls_lost_in_renewal(evidence: Evidence) -> Iterator[Problem]:
    timeline = evidence.timeline
    if not (renewal := timeline.phase(phases.RENEW)):
        return
    old_ca_dropped, injections = timeline.first(events.BundlesReplaced), timeline.events(events.CaInjected)[-2:]
    for server, lost in lost_calls_by_server(evidence, renewal.t):
        affected = evidence.locate_at_configuration(exercised_webhooks(evidence, server))
        lost_with_both_cas = [call for call in lost if old_ca_dropped is None or call.t < old_ca_dropped.t]
        if lost_with_both_cas:
            yield Problem(
                affected,
                f"While the certificate of {workload_title(server.ref)} was being renewed, "
                f"{describe_gaps(lost_with_both_cas)}.",
                "Make the server reload a changed certificate without a restart, and keep the old CA in the caBundle "
                "until every pod serves the new certificate.",
                [*first_and_last(lost_with_both_cas), *injections],
                lost_calls=lost_with_both_cas,
                # The manifests do not show how the real server reloads its certificate.
                severity="warning" if server.runs_real_image else "info",
                assumption=None
                if server.runs_real_image
                else "the real server reloads its certificate as its stand-in does",
            )
        elif server.has_self_signed_certificate:
            yield Problem(
                affected,
                "The server's certificate comes from a SelfSigned Issuer, so each renewal creates a new CA. "
                "cert-manager before 1.19 replaces the caBundle immediately, but the pod's mounted Secret is updated "
                f"up to 90 s later. In this test, {describe_gaps(lost)}.",
                "Use cert-manager 1.19 or later, or sign the certificate with a CA Issuer, whose CA stays the same "
                "across renewals.",
                [*first_and_last(lost), *injections],
                severity="info",
                assumption="the old CA is removed from the caBundle immediately, as cert-manager before 1.19 does",
            )
