"""Findings from single requests that were refused, or let through unasked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hookrace import events
from hookrace.events import Observed
from hookrace.kube import describe
from hookrace.outcome import advice, chain
from hookrace.outcome.deadlocks import own_refusals
from hookrace.outcome.diagnosis import diagnose
from hookrace.outcome.findings.case import Case
from hookrace.outcome.timeline import ends
from hookrace.result import Finding, Severity
from hookrace.subject.manifest import Webhook

_WHILE_DOWN: dict[str, tuple[str, Severity, str, str]] = {
    "system": (
        "blocks-system",
        "warning",
        "requests that the cluster itself depends on",
        f"{advice.exclude_namespaces(['kube-system', 'kube-node-lease'])} Keep nodes out of its rules.",
    ),
    "bystander": (
        "blocks-bystanders",
        "warning",
        "built-in objects that have nothing to do with it",
        advice.STAY_UP_OR_NARROW,
    ),
    "own": ("guards-own-kinds", "info", "what it is there to guard, which is its job", "None is needed."),
}


def not_coming_up(case: Case) -> Iterator[Finding]:
    missed = case.timeline.first(events.DeadlineMissed)
    if not missed or missed.reason == "uninstall":
        return
    if refusals := own_refusals(case.timeline):
        last = refusals[-1]
        summary = (
            f"It must admit the {last.resource} that its own server needs, so once that is down it never comes back."
        )
        fix = advice.exclude_namespaces([last.namespace])
        yield case.finding(
            "self-deadlock", "error", case.webhook(last.webhook), summary, fix, [*ends(refusals), missed]
        )
        return
    summary = f"The webhook did not start answering: {missed.text}. {diagnose(case.timeline).summary}"
    fix = (
        "Read the saved logs and events. A real image gets no network, no DNS but for the API server, "
        "and none of its parked siblings."
    )
    failed = [each for each in case.timeline.of(events.Admission) if each.call_failed]
    awaited = [
        each for each in case.servers if (each.namespace, describe(each.workload)) == (missed.namespace, missed.subject)
    ]
    webhook = case.webhook(failed[-1].webhook if failed else "")
    if awaited:
        webhook = case.webhook("", awaited[0].webhooks)
    yield case.finding("never-answers", "error", webhook, summary, fix, [*failed[-1:], missed])


def install_race(case: Case) -> Iterator[Finding]:
    stopped = case.timeline.action("stop")
    victims: dict[str, list[Observed]] = defaultdict(list)
    for document in case.timeline.of(events.DocumentRefused):
        if document.call_failed:
            victims[document.webhook].append(document)
    for probe in case.timeline.of(events.ProbeSent):
        if probe.refused_by and not (stopped and stopped.t <= probe.t):
            victims[probe.refused_by].append(probe)
    for name, refused in victims.items():
        own = _listed([each.subject for each in refused if isinstance(each, events.DocumentRefused)])
        others = _listed([each.label for each in refused if isinstance(each, events.ProbeSent)])
        what = " and ".join(filter(None, (own and f"the file's own {own}", others and f"other requests ({others})")))
        webhook = case.webhook(name)
        fix = advice.register_last(describe(webhook.configuration.obj), own)
        summary = f"It is in force before it can answer, and meanwhile refused {what}."
        yield case.finding("install-race", "warning", webhook, summary, fix, refused[:6], _timing(case, webhook))


def _timing(case: Case, webhook: Webhook) -> str | None:
    assumed = []
    if stand_in := case.stand_in(webhook):
        assumed.append(f"the stand-in took {stand_in.startup_delay:g} s to start")
    if case.timeline.of(events.CertificateIssued) and (late := chain.certificate_wait(case.timeline)[0]) >= 1:
        assumed.append(f"the certificate came {late:.0f} s late")
    return ", and ".join(assumed) or None


def outage(case: Case) -> Iterator[Finding]:
    if not (stopped := case.timeline.action("stop")):
        return
    harmed: dict[tuple[str, Webhook], list[events.ProbeSent]] = defaultdict(list)
    for probe in case.timeline.of(events.ProbeSent, after=stopped.t):
        if probe.refused_by:
            harmed[probe.audience, case.webhook(probe.refused_by, probe.aimed_at)].append(probe)
        for name in probe.skipped:
            harmed["skipped", case.webhook(name, probe.aimed_at)].append(probe)
    for (how, webhook), probes in harmed.items():
        what = _listed([each.label for each in probes])
        if how == "skipped":
            summary = (
                f"While it is down, requests pass {'unmutated' if webhook.mutating else 'unchecked'}, "
                f"and nobody is told: {what}."
            )
            fix = (
                "If that is not acceptable, set failurePolicy: "
                "Fail with selectors that leave out kube-system and its own namespace."
            )
            yield case.finding("silent-skip", "warning", webhook, summary, fix, probes[:6])
        else:
            name, severity, whom, fix = _WHILE_DOWN[how]
            summary = f"While it is down, it refuses {whom}: {what}."
            yield case.finding(name, severity, webhook, summary, fix, probes[:6])


def selector_conflict(case: Case) -> Iterator[Finding]:
    for refusal in case.timeline.of(events.ReapplyRefused):
        members = [each for each in case.webhooks if describe(each.configuration.obj) == refusal.subject]
        webhook = next((each for each in members if each.name in refusal.webhooks), members[0])
        summary = (
            "After AKS's enforcer adds to its namespaceSelector, a server-side apply of the file fails with a conflict."
        )
        opt_out = f'annotate {refusal.subject} with admissions.enforcer/disabled: "true"'
        fix = advice.yield_field("namespaceSelector", opt_out)
        changes = case.timeline.of(events.ConfigurationChanged, about=refusal.ref)
        evidence = [*[each for each in changes if each.field.endswith(".namespaceSelector")][:1], refusal]
        yield case.finding(
            "selector-conflict", "warning", webhook, summary, fix, evidence, "the enforcer is a stand-in for AKS's"
        )


def stuck_uninstall(case: Case) -> Iterator[Finding]:
    if not (begun := case.timeline.action("uninstall")):
        return
    refusals: list[events.Admission | events.DeleteRefused] = [
        each
        for each in case.timeline.requests("refused")
        if each.t >= begun.t and each.verb != "create" and not each.resource.endswith("/status")
    ]
    refusals += case.timeline.of(events.DeleteRefused)  # a conversion webhook's refusals are only here
    if (left := case.timeline.of(events.LeftBehind)) and refusals:
        webhook = case.webhook(refusals[0].webhook)
        summary = (
            f"Deleting the file in order leaves {_listed([each.subject for each in left])} behind: "
            "the server went first, and its webhook then refused the rest."
        )
        fix = advice.delete_first(describe(webhook.configuration.obj))
        yield case.finding("stuck-uninstall", "error", webhook, summary, fix, [*ends(refusals), *left[:4]])


def _listed(names: Sequence[str]) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:4]) + (f" and {len(unique) - 4} more" if len(unique) > 4 else "")
