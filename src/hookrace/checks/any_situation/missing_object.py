"""The finding `missing-object`: the install refers to an object that neither the input nor a new cluster has."""

from collections.abc import Iterator

from hookrace.checks.common.failed_starts import StartFailure, failed_start
from hookrace.checks.common.timeouts import SERVER_DOWN_SYMPTOMS, describe_what_is_untested
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events
from hookrace.core.kube import describe
from hookrace.install.plan import MissingObject
from hookrace.install.plan.similar_names import kind_and_name, nearest_among

RULE = Rule(
    "missing-object",
    "error",
    description=(
        "The install refers to an object, or to a part of an object, that is not in your manifests and does not exist "
        "in a new cluster."
    ),
    how_detected=(
        "hookrace finds a required reference to the object in your manifests. Where possible, hookrace creates a "
        "placeholder object so that the situations can still run."
    ),
    how_to_fix=(
        "Correct the reference, or add the missing object. If your cluster already has the object, accept the finding."
    ),
    makes_redundant=SERVER_DOWN_SYMPTOMS,
)


@RULE.detects(Reads.INSTALL | Reads.UNTIL_SERVER_GIVEN_UP)
def server_cannot_start_without_object(evidence: Evidence) -> Iterator[Problem]:
    """Yield the same key as `references_to_missing_objects`, but with the timeout and with what was left untested."""
    start = failed_start(evidence, StartFailure.MISSING_OBJECT)
    if not start or not start.server:
        return
    for missing in evidence.plan.missing_objects:
        if start.server.ref in missing.unready_workloads:
            yield _problem(evidence, missing, start.missed_deadline)


@RULE.detects(Reads.INPUT)
def references_to_missing_objects(evidence: Evidence) -> Iterator[Problem]:
    for missing in evidence.plan.missing_objects:
        yield _problem(evidence, missing)


@RULE.detects(Reads.INPUT)
def declarations_that_name_missing_objects(evidence: Evidence) -> Iterator[Problem]:
    tree = evidence.install.inputs.tree
    for reference in tree.missing_references if tree else ():
        missing = MissingObject(
            kind_and_name(reference.wanted),
            reference.declaration,
            reference.field,
            "its release is never installed",
            nearest_among(reference.objects_of_that_kind, reference.wanted),
        )
        yield _problem(evidence, missing)


def _problem(evidence: Evidence, missing: MissingObject, timeout: events.DeadlineMissed | None = None) -> Problem:
    summary = (
        f"{describe(missing.needed_by.obj)} needs the {missing.title} (field {missing.field}), "
        f"but nothing in your manifests provides it. On a new cluster, {missing.effect}."
    )
    if missing.nearest_name:
        summary += f" The closest existing match is {missing.nearest_name}."
        advice = (
            f"If you meant {missing.nearest_name}, correct {missing.field}. Otherwise add the {missing.title} to the "
            "install."
        )
    else:
        advice = f"Add the {missing.title} to the install, or add the component that creates it."
    blocked_server = next((server.ref for server in evidence.servers if server.ref in missing.unready_workloads), None)
    if not blocked_server:
        advice += " If your cluster already has it, accept this finding with `hookrace accept`."
    return Problem(
        Affected.in_document(missing.needed_by, missing.title, server=blocked_server),
        summary,
        advice,
        [timeout] if timeout else [],
        what_is_untested=describe_what_is_untested(evidence) if timeout else "",
        key_detail=missing.title if blocked_server else "",
    )
