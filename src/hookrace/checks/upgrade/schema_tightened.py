"""The finding `schema-tightened`: the new release rejects a custom object that the earlier release accepted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from textwrap import shorten

from hookrace.checks.common.phrases import join_names
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events
from hookrace.core.migration import EarlierKey

RULE = Rule(
    "schema-tightened",
    "warning",
    situations=["upgrade"],
    means="The new release refuses a custom object that the earlier one took.",
    shown="For each change of a schema, an object is stored before the upgrade, and written again after it.",
    fix="Allow what the earlier schema allowed, or make the change in a new version of the API.",
)


@RULE.detects(Reads.UPGRADE)
def rejected_custom_objects(evidence: Evidence) -> Iterator[Problem]:
    by_change: dict[tuple[str, str], list[events.Tightened]] = defaultdict(list)
    for rejection in evidence.timeline.events(events.Tightened):
        by_change[_schema_change(rejection)].append(rejection)
    for first, *others in by_change.values():
        yield Problem(
            Affected.from_event(first, first.ref.name),
            _summary(first, others),
            RULE.fix,
            [first],
            key_detail=first.field,
            # Each of the other fields once had a finding of its own.
            earlier_keys=[
                EarlierKey(detail=other.field, owner=Affected([other.ref.name]).key_owner(first.release))
                for other in others
            ],
        )


def _schema_change(rejection: events.Tightened) -> tuple[str, str]:
    """Identify the change. One changed Go type shows wherever it is used, with the same field name and reason."""
    if rejection.field == "apiVersion" or not rejection.reason:
        return rejection.subject, rejection.field
    return rejection.field.rpartition(".")[2], rejection.reason


def _summary(rejection: events.Tightened, others: Sequence[events.Tightened]) -> str:
    request = "an update to this object" if rejection.update else "this object"
    summary = (
        f"The earlier release took {request}, and the new one refuses it at {rejection.field or 'its root'}: "
        f"{shorten(rejection.obj, 500)}. The API server says: {shorten(rejection.error, 400)}."
    )
    if rejection.stored_can_change and not rejection.update:
        summary += " Ratcheting spares stored objects: they can be updated, but not created again."
    elif rejection.stored_can_change is False:
        summary += " Ratcheting does not spare stored objects: even a change of their annotations is refused."
    if others:
        summary += f" The same change refuses {join_names(f'{other.field} of {other.ref.name}' for other in others)}."
    return summary
