"""The finding `rotation-gap`: calls are lost while the certificate is renewed."""

from collections.abc import Iterator

from hookrace.checks.common.lost_calls import describe_share, exercised_webhooks, lost_calls_by_server
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Rule
from hookrace.core import events, phases
from hookrace.core.timeline import first_and_last

RULE = Rule(
    "rotation-gap",
    "warning",
    situations=["rotation"],
    means="Calls are lost while the certificate is renewed.",
    shown="The stand-in issuer renews it as the install's own Issuer would, under steady requests.",
    fix="Sign with a CA Issuer or use cert-manager 1.19 or later, and load a new certificate without a restart.",
)


@RULE.detects()
def calls_lost_in_renewal(evidence: Evidence) -> Iterator[Problem]:
    timeline = evidence.timeline
    if not (renewal := timeline.phase(phases.RENEW)):
        return
    old_ca_dropped, injections = timeline.first(events.BundlesReplaced), timeline.events(events.CaInjected)[-2:]
    for server, lost in lost_calls_by_server(evidence, renewal.t):
        affected = evidence.at_webhooks(exercised_webhooks(evidence, server))
        lost_with_both_cas = [call for call in lost if old_ca_dropped is None or call.t < old_ca_dropped.t]
        if lost_with_both_cas:
            yield Problem(
                affected,
                f"While its certificate was renewed it lost {describe_share(evidence, server, lost_with_both_cas)}.",
                "Load a changed certificate without a restart, and keep the old CA in caBundle until then.",
                [*first_and_last(lost_with_both_cas), *injections],
            )
        elif server.self_signed:
            yield Problem(
                affected,
                "Its SelfSigned Issuer makes a new CA at each renewal. cert-manager before 1.19 then replaces the "
                "caBundle at once, and the mounted Secret follows up to 90 s later: "
                f"that lost {describe_share(evidence, server, lost)}.",
                "Use cert-manager 1.19 or later, or sign with a CA Issuer, which keeps its CA.",
                [*first_and_last(lost), *injections],
                severity="info",
                assumption="the stand-in issuer dropped the old CA, as cert-manager before 1.19 does",
            )
