"""The finding `guards-own-kinds`."""

from collections.abc import Iterator

from hookrace.checks.findings import outages
from hookrace.checks.findings.evidence import Case
from hookrace.checks.findings.meaning import Meaning
from hookrace.core.result import Finding

MEANING = Meaning(
    "outage",
    "While the server is down, what it is there to guard is refused. That is its job.",
    "The server is scaled to zero, and dry runs of its own kinds are sent.",
    "None is needed.",
)


def find(case: Case) -> Iterator[Finding]:
    for harm in outages.refusing(case, "own"):
        summary = (
            f"While it is down, it refuses what it is there to guard, which is its job: {outages.labels_in(harm)}."
        )
        if any(each.converts for each in harm.webhooks):
            summary += " Its kinds can then be read and written only in their stored versions."
        yield case.finding("guards-own-kinds", "info", harm.webhooks, summary, "None is needed.", harm.events[:6])
