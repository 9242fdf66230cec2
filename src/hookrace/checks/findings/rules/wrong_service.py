"""The finding `wrong-service`."""

from collections.abc import Iterator

from hookrace.checks.findings import contradictions
from hookrace.checks.findings.evidence import Case
from hookrace.checks.findings.meaning import Meaning
from hookrace.core.result import Finding

MEANING = Meaning(
    "cold-start",
    "The Service does not lead from the port that is called to the webhook's server, or leads elsewhere too.",
    "The install runs as written, and a real call fails.",
    "Make the Service's selector, port and targetPort agree with the server's pods and with clientConfig.",
)


def find(case: Case) -> Iterator[Finding]:
    return contradictions.shown(case, "wrong-service")
