"""The finding `blocked-by-network-policy`."""

from collections.abc import Iterator

from hookrace.checks.findings import contradictions
from hookrace.checks.findings.evidence import Case
from hookrace.checks.findings.meaning import Meaning
from hookrace.core.result import Finding

MEANING = Meaning(
    "cold-start",
    "Where a network plugin enforces NetworkPolicies, the API server cannot reach the webhook's port.",
    "A stand-in for the plugin drops the packets that the policies forbid, and a real call fails.",
    "Allow ingress to the webhook's port from any source. A podSelector cannot select the API server.",
)


def find(case: Case) -> Iterator[Finding]:
    return contradictions.shown(case, "blocked-by-network-policy")
