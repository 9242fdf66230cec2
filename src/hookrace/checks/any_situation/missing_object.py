"""The finding `missing-object`: the install needs an object that neither it nor a plain cluster has."""

from collections.abc import Iterator

from hookrace.checks.common.failed_starts import StartFailure, failed_start
from hookrace.checks.common.timeouts import EXPLAINS_A_SERVER_THAT_IS_DOWN, left_untested
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events
from hookrace.core.kube import describe
from hookrace.install.plan import MissingObject

RULE = Rule(
    "missing-object",
    "error",
    means="The install needs an object, or a part of one, that neither the input nor a plain cluster has.",
    shown="A reference that cannot be optional names it. A placeholder then lets the situations run, where one can.",
    fix="Correct the reference, or add the object. If your cluster has it, accept the finding.",
    makes_redundant=EXPLAINS_A_SERVER_THAT_IS_DOWN,
)


@RULE.detects(Reads.INSTALL | Reads.ABANDONED_START)
def server_cannot_start_without_object(evidence: Evidence) -> Iterator[Problem]:
    """This problem has the same key as the one that is read from the input, and adds what it left untested."""
    start = failed_start(evidence, StartFailure.MISSING_OBJECT)
    if not start or not start.server:
        return
    for missing in evidence.plan.missing:
        if start.server.ref in missing.unready:
            yield _problem(evidence, missing, start.timeout)


@RULE.detects(Reads.INPUT)
def references_to_missing_objects(evidence: Evidence) -> Iterator[Problem]:
    for missing in evidence.plan.missing:
        yield _problem(evidence, missing)


def _problem(evidence: Evidence, missing: MissingObject, timeout: events.DeadlineMissed | None = None) -> Problem:
    summary = (
        f"{describe(missing.user.obj)} needs the {missing.title} (field {missing.field}), "
        f"and nothing in the input provides it. On a plain cluster, {missing.effect}."
    )
    if missing.nearest:
        summary += f" The nearest that exists is {missing.nearest}."
        advice = (
            f"If {missing.nearest} was meant, correct {missing.field}. Otherwise add what is missing to the install."
        )
    else:
        advice = "Add it to the install, or add what creates it."
    blocked_server = next((server.ref for server in evidence.servers if server.ref in missing.unready), None)
    if not blocked_server:
        advice += " If your cluster already has it, accept this finding with `hookrace accept`."
    return Problem(
        Affected.in_document(missing.user, missing.title, server=blocked_server),
        summary,
        advice,
        [timeout] if timeout else [],
        untested=left_untested(evidence) if timeout else "",
        key_detail=missing.title if blocked_server else "",
    )
