"""The finding `blocks-bystanders`."""

from collections.abc import Iterator

from hookrace.checks.findings import outages
from hookrace.checks.findings.evidence import Case, these
from hookrace.checks.findings.meaning import Meaning
from hookrace.core.result import Finding
from hookrace.install.plan import Server

MEANING = Meaning(
    "outage",
    "While the server is down, built-in objects that never opted in are refused.",
    "The server is scaled to zero, and dry runs are sent in an ordinary namespace.",
    "Narrow it with a selector, or run two replicas with a PodDisruptionBudget.",
)


def find(case: Case) -> Iterator[Finding]:
    for harm in outages.refusing(case, "bystander"):
        summary = (
            f"While it is down, it refuses built-in objects that have nothing to do with it: {outages.labels_in(harm)}."
        )
        missing = _to_stay_up(case.server(harm.webhooks[0]))
        narrow = f"Narrow {these(harm.webhooks)} to what opts in, with an objectSelector or a namespaceSelector"
        fix = (
            f"{narrow}, or {missing} so that it is rarely down."
            if missing
            else "None is needed: it has replicas and a PodDisruptionBudget, so it is rarely down."
        )
        yield case.finding(
            "blocks-bystanders", "warning" if missing else "info", harm.webhooks, summary, fix, harm.events[:6]
        )


def _to_stay_up(server: Server | None) -> str:
    """What it lacks. Of a server elsewhere nothing is known."""
    several = server and not server.added and (server.replicas > 1 or server.kind == "DaemonSet")
    budget = server and (server.conduct.has_budget or server.kind == "DaemonSet")
    return " and ".join(
        [*([] if several else ["run two replicas"]), *([] if budget else ["add a PodDisruptionBudget"])]
    )
