"""Findings from a server that is down, hangs or is evicted."""

from collections.abc import Iterator, Sequence

from hookrace import events
from hookrace.outcome import advice
from hookrace.outcome.findings import fixes
from hookrace.outcome.findings.case import Case, Harm, listed, these
from hookrace.result import Finding
from hookrace.subject.adapt import Server
from hookrace.subject.manifest import Webhook

# The scheduler and the controller manager give one lease renewal this long, and exit after two such.
_LEASE_SECONDS = 5
_DEFAULT_TIMEOUT = 10


def outage(case: Case) -> Iterator[Finding]:
    if not (stopped := case.timeline.action("stop")):
        return
    probes = case.timeline.of(events.ProbeSent, after=stopped.t)

    def refusing(audience: str) -> list[Harm[events.ProbeSent]]:
        refused = [each for each in probes if each.refused_by and each.audience == audience]
        return case.by_server((webhook, each) for each in refused for webhook in _refusers(case, each))

    for harm in refusing("system"):
        summary = f"While it is down, it refuses requests that the cluster itself depends on: {_labels(harm)}."
        namespaces = sorted({each.namespace for each in harm.events} - {""})
        resources = sorted({each.resource for each in harm.events if not each.namespace})
        fix = _spare_the_system(harm.webhooks, namespaces, resources)
        patch = fixes.sparing_namespaces(harm.webhooks, namespaces) + fixes.sparing_resources(harm.webhooks, resources)
        yield fixes.with_fix(
            case, case.finding("blocks-system", "warning", harm.webhooks, summary, fix, harm.events[:6]), patch
        )
    for harm in refusing("bystander"):
        summary = f"While it is down, it refuses built-in objects that have nothing to do with it: {_labels(harm)}."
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
    for harm in refusing("own"):
        summary = f"While it is down, it refuses what it is there to guard, which is its job: {_labels(harm)}."
        yield case.finding("guards-own-kinds", "info", harm.webhooks, summary, "None is needed.", harm.events[:6])
    for harm in case.by_server((case.webhook(name, each.aimed_at), each) for each in probes for name in each.skipped):
        how = " or ".join(dict.fromkeys("unmutated" if each.mutating else "unchecked" for each in harm.webhooks))
        summary = f"While it is down, requests pass {how}, and nobody is told: {_labels(harm)}."
        fix = f"If that is not acceptable, set failurePolicy: Fail on {these(harm.webhooks)}"
        if any(each.audience == "system" for each in harm.events):
            fix += ", with selectors that leave out the system's requests and its own namespace"
        elif any(each.audience == "bystander" for each in harm.events):
            fix += ", and see that it skips its own namespace"
        yield case.finding("silent-skip", "warning", harm.webhooks, summary, f"{fix}.", harm.events[:6])


def hang_blocks(case: Case) -> Iterator[Finding]:
    if not (began := case.timeline.action("hang")):
        return
    held = [each for each in case.timeline.of(events.ProbeSent, after=began.t) if _matters(case, each)]
    for harm in case.by_server((webhook, each) for each in held for webhook in _holders(case, each)):
        worst = sorted(harm.events, key=lambda each: (each.audience != "system", -_lost(case, each)))
        who = listed(
            f"{each.label} ({_lost(case, each):.0f} s{', then timed out' if each.timed_out else ''})" for each in worst
        )
        summary = f"When it takes calls and never answers, requests wait out its timeout, under Ignore too: {who}."
        late = [
            each
            for each in case.timeline.of(events.Admission, after=began.t)
            if each.call_failed and each.user.startswith("system:")
        ]
        if late:
            summary += f" So did real requests of {listed(sorted(each.user for each in late))}."
        if any(each.resource == "leases" for each in worst):
            summary += " A leader that cannot renew its lease for 10 s exits."
        most = (_LEASE_SECONDS - 1) // max(_in_a_row(_holders(case, each)) for each in worst)
        slow = [each for each in harm.webhooks if each.timeout > most] or harm.webhooks
        fix = f"Set timeoutSeconds to {most} or less on {these(slow)}, or leave" if most else "Leave"
        fix += " those requests out of its rules."
        assumption = "the stand-in hangs, and still passes its probes" if case.stand_in(harm.webhooks[0]) else None
        finding = case.finding(
            "hang-blocks", "warning", harm.webhooks, summary, fix, [*worst[:5], *late[:2]], assumption
        )
        yield fixes.with_fix(case, finding, fixes.shorter_timeouts(slow, most))


def drain_blocked(case: Case) -> Iterator[Finding]:
    for server in case.servers:
        refusals = [each for each in case.timeline.of(events.EvictionRefused) if each.server == server.key]
        if not refusals:
            continue
        error = refusals[0].error
        summary = f"With every replica ready, its pod cannot be evicted, so a node drain or upgrade hangs: {error}"
        if "more than one" in error:
            fix = "Let only one PodDisruptionBudget select its pods."
        elif "disruption budget" not in error:
            fix = "Let the eviction of its own pods pass admission."
        else:
            fix = "Give its PodDisruptionBudget maxUnavailable: 1 in place of its present bound"
            fix += "." if server.replicas > 1 else ", or have no budget for one replica."
        webhooks = case.webhooks_of(server) or case.webhooks
        finding = case.finding("drain-blocked", "warning", webhooks, summary, fix, refusals, at_server=True)
        yield fixes.with_fix(case, finding, fixes.evictable(case, server))


def _refusers(case: Case, probe: events.ProbeSent) -> list[Webhook]:
    """The API server names only the first. Each other one under Fail on that server would have refused it too."""
    first = case.webhook(probe.refused_by, probe.aimed_at)
    others = [each for each in case.webhooks if each.key in probe.aimed_at and each.failure_policy == "Fail"]
    return [first, *(each for each in others if case.server(each) == case.server(first))]


def _holders(case: Case, probe: events.ProbeSent) -> list[Webhook]:
    names = {probe.refused_by, *probe.skipped}
    aimed = [each for each in case.webhooks if each.key in probe.aimed_at]
    return aimed if probe.timed_out or probe.refused_by else [each for each in aimed if each.name in names]


def _in_a_row(webhooks: Sequence[Webhook]) -> int:
    """Mutating webhooks are called one after another, and then the validating ones all at once."""
    ignored = [each for each in webhooks if each.failure_policy == "Ignore"]
    mutating = sum(each.mutating for each in ignored)
    return max(1, mutating + (len(webhooks) > mutating))


def _lost(case: Case, probe: events.ProbeSent) -> float:
    """As measured, but no more than the timeouts explain, so that a busy machine adds nothing."""
    holders, explained = _holders(case, probe), 0
    for webhook in (each for each in holders if each.mutating):
        explained += webhook.timeout
        if webhook.failure_policy == "Fail":
            return min(probe.seconds, explained)
    return min(probe.seconds, explained + max((each.timeout for each in holders if not each.mutating), default=0))


def _matters(case: Case, probe: events.ProbeSent) -> bool:
    """A bystander that is refused anyway is the outage's finding, unless it waits longer than is usual."""
    lost = _lost(case, probe)
    if probe.timed_out or probe.audience == "own":
        return probe.timed_out
    return lost > _DEFAULT_TIMEOUT if probe.refused_by and probe.audience == "bystander" else lost >= _LEASE_SECONDS


def _spare_the_system(webhooks: Sequence[Webhook], namespaces: list[str], resources: list[str]) -> str:
    steps = [advice.exclude_namespaces(namespaces, webhooks, these(webhooks))] if namespaces else []
    if resources:
        condition = f'{{name: spare-the-system, expression: "!(request.resource.resource in {resources})"}}'
        steps.append(
            f"No namespaceSelector spares {', '.join(resources)}: keep them out of its rules, "
            f"or add the matchCondition {condition}."
        )
    return " ".join(steps)


def _to_stay_up(server: Server | None) -> str:
    """What it lacks. Of a server elsewhere nothing is known."""
    several = server and not server.added and (server.replicas > 1 or server.kind == "DaemonSet")
    budget = server and (server.conduct.has_budget or server.kind == "DaemonSet")
    return " and ".join(
        [*([] if several else ["run two replicas"]), *([] if budget else ["add a PodDisruptionBudget"])]
    )


def _labels(harm: Harm[events.ProbeSent]) -> str:
    return listed(each.label for each in harm.events)
