"""The probes that were sent while the servers were down."""

from collections.abc import Sequence

from hookrace.checks.findings.evidence import Case, Harm, listed
from hookrace.core import events
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook


def probes(case: Case) -> list[events.ProbeSent]:
    stopped = case.timeline.action("stop")
    return case.timeline.of(events.ProbeSent, after=stopped.t) if stopped else []


def refusing(case: Case, audience: str) -> list[Harm[events.ProbeSent]]:
    return refused_among(case, [each for each in probes(case) if each.audience == audience], stopped(case))


def stopped(case: Case) -> list[Server]:
    return [each for each in case.servers if case.timeline.focus in ("", each.release)]


def refused_among(case: Case, sent: Sequence[events.ProbeSent], down: Sequence[Server]) -> list[Harm[events.ProbeSent]]:
    return case.by_server(
        (webhook, each)
        for each in sent
        if each.refused_by
        for webhook in (case.webhook(each.refused_by, each.aimed_at), *behind(case, each, "Fail", down))
    )


def labels_in(harm: Harm[events.ProbeSent]) -> str:
    return listed(each.label for each in harm.events)


def behind(case: Case, probe: events.ProbeSent, policy: str, down: Sequence[Server]) -> list[Webhook]:
    """The API server names only the first that refuses. The probe was seen to reach these too, when all were up."""
    aimed = (each for each in case.webhooks if each.key in probe.aimed_at and each.failure_policy == policy)
    return [each for each in aimed if probe.refused_by and case.server(each) in down]
