"""Findings from single requests that were refused, or let through unasked."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hookrace.check.findings.case import Case
from hookrace.check.situations import CERTIFICATE_LAG, STARTUP_DELAY
from hookrace.cluster.api import is_call_failure
from hookrace.kube import describe
from hookrace.outcome.deadlocks import own_refusals
from hookrace.outcome.timeline import CALL_FAILED, ends
from hookrace.result import Event, Finding, Severity
from hookrace.subject.manifest import Webhook

_EXCLUDE = (
    "namespaceSelector: {{matchExpressions: [{{key: kubernetes.io/metadata.name, operator: NotIn, values: [{}]}}]}}"
)
_WHILE_DOWN: dict[str, tuple[str, Severity, str, str]] = {
    "system": (
        "blocks-system",
        "warning",
        "requests that the cluster itself depends on",
        f"Add {_EXCLUDE.format('kube-system, kube-node-lease')}, and keep nodes out of its rules.",
    ),
    "bystander": (
        "blocks-bystanders",
        "warning",
        "built-in objects that have nothing to do with it",
        "Narrow it to what opts in with an objectSelector or a namespaceSelector, or run two replicas with a "
        "PodDisruptionBudget so that it is rarely down.",
    ),
    "own": ("guards-own-kinds", "info", "what it is there to guard, which is its job", "None is needed."),
}


def not_coming_up(case: Case) -> Iterator[Finding]:
    if not (missed := case.timeline.first("deadline-missed")):
        return
    if refusals := own_refusals(case.timeline):
        last = refusals[-1]
        webhook = case.webhook(last.data["webhook"])
        summary = (
            f"It must admit the {last.data['resource']} that its own server needs, "
            "so once that is down it never comes back."
        )
        fix = f"Add {_EXCLUDE.format(last.data['namespace'])} to this webhook."
        yield case.finding("self-deadlock", "error", webhook, summary, fix, [*ends(refusals), missed])
    else:
        cause = case.outcome.cause
        summary = f"The webhook did not start answering: {missed.text}. {cause.summary if cause else ''}".strip()
        fix = (
            "Read the saved logs and events. A real image gets no network, no DNS but for the API server, "
            "and none of its parked siblings."
        )
        failed = [each for each in case.timeline.of("admission") if each.data["result"] in CALL_FAILED]
        webhook = case.webhook(failed[-1].data["webhook"] if failed else "")
        yield case.finding("never-answers", "error", webhook, summary, fix, [*failed[-1:], missed])


def install_race(case: Case) -> Iterator[Finding]:
    victims: dict[str, list[Event]] = defaultdict(list)
    for event in case.timeline.of("document-refused"):
        if is_call_failure(event.data["error"]):
            victims[_named_in(event.data["error"])].append(event)
    for event in case.timeline.of("probe"):
        if event.data["refused_by"]:
            victims[event.data["refused_by"]].append(event)
    for name, events in victims.items():
        own = _listed([each.subject for each in events if each.kind == "document-refused"])
        others = _listed([each.data["label"] for each in events if each.kind == "probe"])
        refused = " and ".join(filter(None, (own and f"the file's own {own}", others and f"other requests ({others})")))
        webhook = case.webhook(name)
        fix = f"Apply {describe(webhook.configuration.obj)} in a second step, once its server is rolled out"
        fix += f", and {own} in a third." if own else "."
        timing = f"the certificate came {CERTIFICATE_LAG} s late"
        assumption = timing if case.is_real(webhook) else f"the stand-in took {STARTUP_DELAY} s to start, and {timing}"
        summary = f"It is in force before it can answer, and meanwhile refused {refused}."
        yield case.finding("install-race", "warning", webhook, summary, fix, events[:6], assumption)


def outage(case: Case) -> Iterator[Finding]:
    harmed: dict[tuple[str, Webhook], list[Event]] = defaultdict(list)
    for event in case.timeline.of("probe"):
        names = {event.data["refused_by"]: event.data["audience"]} if event.data["refused_by"] else {}
        for name, how in (names | dict.fromkeys(event.data["skipped"], "skipped")).items():
            harmed[how, case.webhook(name, event.data["aimed_at"])].append(event)
    for (how, webhook), events in harmed.items():
        what = _listed([each.data["label"] for each in events])
        if how == "skipped":
            summary = (
                f"While it is down, requests pass {'unmutated' if webhook.mutating else 'unchecked'}, "
                f"and nobody is told: {what}."
            )
            fix = (
                "If that is not acceptable, set failurePolicy: "
                "Fail with selectors that leave out kube-system and its own namespace."
            )
            yield case.finding("silent-skip", "warning", webhook, summary, fix, events[:6])
        else:
            name, severity, whom, fix = _WHILE_DOWN[how]
            yield case.finding(
                name, severity, webhook, f"While it is down, it refuses {whom}: {what}.", fix, events[:6]
            )


def selector_conflict(case: Case) -> Iterator[Finding]:
    for event in case.timeline.of("reapply-refused"):
        members = [each for each in case.manifest.webhooks if describe(each.configuration.obj) == event.subject]
        webhook = next((each for each in members if f'"{each.name}"' in event.data["error"]), members[0])
        summary = (
            "After AKS's enforcer adds to its namespaceSelector, a server-side apply of the file fails with a conflict."
        )
        fix = f'Annotate {event.subject} with admissions.enforcer/disabled: "true", or leave namespaceSelector out.'
        evidence = [*case.timeline.of("configuration-changed", subject=event.subject)[:1], event]
        yield case.finding(
            "selector-conflict", "warning", webhook, summary, fix, evidence, "the enforcer is a stand-in for AKS's"
        )


def stuck_uninstall(case: Case) -> Iterator[Finding]:
    left, refusals = case.timeline.of("left-behind"), case.timeline.requests("refused")
    refusals = [
        each for each in refusals if each.data["verb"] != "create" and not each.data["resource"].endswith("/status")
    ]
    refusals += case.timeline.of("delete-refused")  # a conversion webhook's refusals are only here
    if left and refusals:
        webhook = case.webhook(_named_in(refusals[0].data["error"]))
        summary = (
            f"Deleting the file in order leaves {_listed([each.subject for each in left])} behind: "
            "the server went first, and its webhook then refused the rest."
        )
        fix = f"Delete {describe(webhook.configuration.obj)} before anything else."
        yield case.finding("stuck-uninstall", "error", webhook, summary, fix, [*ends(refusals), *left[:4]])


def _named_in(error: str) -> str:
    """A conversion webhook has no name, and is reported under one that its server also answers."""
    found = re.search(r'webhook "([^"]+)"', error)
    return found[1] if found else ""


def _listed(names: Sequence[str]) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:4]) + (f" and {len(unique) - 4} more" if len(unique) > 4 else "")
