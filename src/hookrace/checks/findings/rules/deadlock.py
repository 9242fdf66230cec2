"""The finding `deadlock`."""

from collections.abc import Iterator, Sequence

from hookrace.analysis import common_advice, cycles, system_components
from hookrace.analysis.timeline import ends
from hookrace.checks.findings import common_patches
from hookrace.checks.findings.common_patches import Fix
from hookrace.checks.findings.evidence import Case, listed, these, title_of
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.rules.blocks_system import sparing_the_api_server
from hookrace.checks.findings.stalled import stalled_start, what_it_prevents
from hookrace.checks.findings.wait_graph import Wait, waits_in
from hookrace.core import events
from hookrace.core.result import Finding, Severity, Step
from hookrace.manifests.manifest import Webhook

MEANING = Meaning(
    "",
    "Servers wait for each other's webhooks, or for a part of Kubernetes that their webhook holds up. None comes back.",
    "The cluster is restarted, or the servers are stopped together, and what each needs to start is refused.",
    "Leave the namespace of one of them out of the others' webhooks, so that it can start first.",
)


def find(case: Case) -> Iterator[Finding]:
    yield from _with_the_system(case)
    if not (missed := stalled_start(case)):
        return
    waits = waits_in(case)
    for cycle in cycles.longest_in_each_knot([each.edge for each in waits]):
        yield _between_servers(case, missed, cycle, [each for each in waits if set(each.edge) <= set(cycle.knot)])


def _between_servers(case: Case, missed: events.DeadlineMissed, cycle: cycles.Cycle, waits: Sequence[Wait]) -> Finding:
    named = [next(each for each in waits if each.edge == step) for step in cycle.steps]
    steps = [Step(waits=each.edge[0], on=each.edge[1], why=_why(each.webhook, each.refusal)) for each in named]
    # Once no server waits for one that is installed after it, they can start in the order of the install.
    spared: dict[Webhook, list[str]] = {}
    for each in waits:
        if cycle.knot.index(each.edge[0]) < cycle.knot.index(each.edge[1]):
            spared[each.webhook] = list(dict.fromkeys([*spared.get(each.webhook, []), each.server.namespace]))
    fix = " ".join(
        common_advice.exclude_namespaces(homes, [webhook], webhook.name) for webhook, homes in spared.items()
    )
    restored = case.timeline.action("restore")
    when = "If a restore brings the configurations first" if restored else "Once they are down together"
    summary = f"{when}, none of these servers comes back. {_in_words(steps)}"
    if more := [each for each in cycle.knot if all(each != step.waits for step in steps)]:
        summary += f" Other cycles among them take in {listed(more)}."
    severity: Severity = "warning" if restored else "error"
    webhooks = list(dict.fromkeys([*spared, *(each.webhook for each in waits)]))
    finding = case.finding("deadlock", severity, webhooks, summary, fix, [*(each.refusal for each in named), missed])
    finding.key = "+".join(sorted(set(cycle.knot) - {finding.server}))
    finding.cycle, finding.untested = steps, "" if restored else what_it_prevents(case)
    patch = sum((common_patches.sparing_namespaces([webhook], homes) for webhook, homes in spared.items()), Fix())
    return common_patches.with_fix(case, finding, patch)


def _with_the_system(case: Case) -> Iterator[Finding]:
    missed, restarted = case.timeline.first(events.DeadlineMissed), case.timeline.action("reboot")
    if not missed or not restarted or missed.reason != "system":
        return
    part = missed.ref.name
    refusals = [
        each
        for each in case.timeline.of(events.Admission, after=restarted.t)
        if system_components.needed_by(each) == part
    ]
    takers = [
        (webhook, each)
        for each in refusals
        for webhook in case.webhooks
        if webhook == case.webhook(each.webhook, error=each.error) or case.must_admit(webhook, each, {})
    ]
    for harm in case.by_server(takers):
        if (server := case.server(harm.webhooks[0])) is None or (server.added and part != system_components.API_SERVER):
            continue
        steps = [
            Step(waits=title_of(server), on=part, why=system_components.WHAT_IT_DOES[part]),
            Step(waits=part, on=title_of(server), why=_why(harm.webhooks[0], harm.events[-1])),
        ]
        fix = common_advice.exclude_namespaces(["kube-system"], harm.webhooks, these(harm.webhooks))
        patch = common_patches.sparing_namespaces(harm.webhooks, ["kube-system"])
        if part == system_components.API_SERVER:
            fix, patch = sparing_the_api_server(harm.webhooks)
        summary = f"After a restart of the cluster, it never answers again. {_in_words(steps)}"
        finding = case.finding("deadlock", "error", harm.webhooks, summary, fix, [*ends(harm.events), missed])
        finding.key, finding.cycle = "system", steps
        yield common_patches.with_fix(case, finding, patch)


def _why(webhook: Webhook, refusal: events.Admission) -> str:
    return f"needs {webhook.name} to admit its {refusal.resource}"


def _in_words(steps: Sequence[Step]) -> str:
    def sentence(step: Step) -> str:
        served = "" if step.on in system_components.WHAT_IT_DOES else f", and {step.on} serves that"
        return f"{step.waits.replace('the API', 'The API')} {step.why}{served}."

    return " ".join(map(sentence, steps))
