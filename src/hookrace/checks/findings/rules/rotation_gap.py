"""The finding `rotation-gap`."""

from collections.abc import Iterator

from hookrace.analysis.timeline import ends
from hookrace.checks.findings import losses
from hookrace.checks.findings.evidence import Case
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.result import Finding

MEANING = Meaning(
    "rotation",
    "Calls are lost while the certificate is renewed.",
    "The stand-in issuer renews it as the install's own Issuer would, under steady requests.",
    "Sign with a CA Issuer or use cert-manager 1.19 or later, and load a new certificate without a restart.",
)


def find(case: Case) -> Iterator[Finding]:
    replaced = case.timeline.first(events.BundlesReplaced)
    for server, lost in losses.lost_calls(case, case.timeline.action("renew")):
        merged = [each for each in lost if replaced is None or each.t < replaced.t]
        evidence = [*ends(merged or lost), *case.timeline.of(events.CaInjected)[-2:]]
        if merged:
            summary = f"While its certificate was renewed it lost {losses.share(case, server, merged)}."
            fix = "Load a changed certificate without a restart, and keep the old CA in caBundle until then."
            yield case.finding("rotation-gap", "warning", losses.exercised(case, server), summary, fix, evidence)
        elif server.self_signed:
            summary = (
                "Its SelfSigned Issuer makes a new CA at each renewal. cert-manager before 1.19 then replaces the "
                "caBundle at once, and the mounted Secret follows up to 90 s later: "
                f"that lost {losses.share(case, server, lost)}."
            )
            fix = "Use cert-manager 1.19 or later, or sign with a CA Issuer, which keeps its CA."
            assumption = "the stand-in issuer dropped the old CA, as cert-manager before 1.19 does"
            yield case.finding(
                "rotation-gap", "info", losses.exercised(case, server), summary, fix, evidence, assumption
            )
