"""The finding `silent-skip`."""

from collections.abc import Iterator

from hookrace.checks.findings import outages
from hookrace.checks.findings.evidence import Case, as_chosen, these
from hookrace.checks.findings.meaning import Meaning
from hookrace.core.result import Finding

MEANING = Meaning(
    "outage",
    "While the server is down, Ignore lets requests pass unchecked or unmutated, and nobody is told.",
    "The server is scaled to zero, and the audit log marks the dry runs as failed open.",
    "Set failurePolicy: Fail, with selectors that spare the system and its own namespace. Or accept the finding.",
)


def find(case: Case) -> Iterator[Finding]:
    skips = [(case.webhook(name, each.aimed_at), each) for each in outages.probes(case) for name in each.skipped]
    skips += [
        (webhook, each)
        for each in outages.probes(case)
        for webhook in outages.behind(case, each, "Ignore", outages.stopped(case))
        if case.server(webhook) != case.server(case.webhook(each.refused_by, each.aimed_at))
    ]
    unwanted = [(webhook, each) for webhook, each in skips if not case.is_best_effort([webhook])]
    warned = {server.key for webhook, _ in unwanted if (server := case.server(webhook))}
    chosen = [pair for pair in skips if not (server := case.server(pair[0])) or server.key not in warned]
    for harm in case.by_server([*unwanted, *chosen]):
        how = " or ".join(dict.fromkeys("unmutated" if each.mutating else "unchecked" for each in harm.webhooks))
        summary = f"While it is down, requests pass {how}, and nobody is told: {outages.labels_in(harm)}."
        fix = f"If that is not acceptable, set failurePolicy: Fail on {these(harm.webhooks)}"
        if any(each.audience == "system" for each in harm.events):
            fix += ", with selectors that leave out the system's requests and its own namespace"
        elif any(each.audience == "bystander" for each in harm.events):
            fix += ", and see that it skips its own namespace"
        finding = case.finding("silent-skip", "warning", harm.webhooks, summary, f"{fix}.", harm.events[:6])
        yield as_chosen(finding) if case.is_best_effort(harm.webhooks) else finding
