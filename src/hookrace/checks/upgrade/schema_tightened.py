"""The finding `schema-tightened`: the new version rejects a custom resource that the earlier version accepted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from textwrap import shorten

from hookrace.checks.common.phrases import join_names
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Affected, Problem
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.checks.upgrade.plausible_objects import is_plausible
from hookrace.core import events
from hookrace.core.migration import LegacyKey

RULE = Rule(
    "schema-tightened",
    "warning",
    situations=["upgrade"],
    description=(
        "A CRD or a webhook in the new version rejects a custom resource that the earlier version accepted. The "
        "finding is info if a user is unlikely to write the rejected value, such as a negative number or an "
        "empty string."
    ),
    how_detected=(
        "For each kind, and for each change to its schema, hookrace creates an object before the upgrade. Afterwards "
        "hookrace creates the object again and updates it."
    ),
    how_to_fix="Keep accepting the values that the earlier schema allowed, or make the change in a new API version.",
)


@RULE.detects(Reads.UPGRADE)
def rejected_custom_objects(evidence: Evidence) -> Iterator[Problem]:
    by_change: dict[tuple[str, str], list[events.SchemaRejectsEarlierObject]] = defaultdict(list)
    for rejection in evidence.timeline.events(events.SchemaRejectsEarlierObject):
        by_change[_schema_change(rejection)].append(rejection)
    for first, *others in by_change.values():
        affects_users = any(is_plausible(evidence, rejection) for rejection in (first, *others))
        yield Problem(
            Affected.from_event(first, first.ref.name),
            _summary(first, others),
            _advice(first) if affects_users else "No fix is needed, unless your users have stored such a value.",
            [first],
            severity="warning" if affects_users else "info",
            key_detail=first.field,
            # Older hookrace versions reported a separate finding for each of the other fields.
            legacy_keys=[
                LegacyKey(
                    detail_part=other.field, object_part=Affected([other.ref.name]).object_part_of_key(first.release)
                )
                for other in others
            ],
        )


def _advice(rejection: events.SchemaRejectsEarlierObject) -> str:
    if not rejection.classified.denying_webhook:
        return RULE.how_to_fix
    return (
        f"Make the webhook {rejection.classified.denying_webhook} accept the objects that the earlier version "
        "stored. On an update, validate only the fields that the user changes, and let no mutating webhook add what "
        "the validation forbids."
    )


def _schema_change(rejection: events.SchemaRejectsEarlierObject) -> tuple[str, str]:
    """Return a key that groups the rejections that come from the same schema change.

    A change to one Go type appears in every schema that uses the type, each time with the same field name and reason.
    """
    if rejection.field == "apiVersion" or not rejection.reason:
        return rejection.subject, rejection.field
    return rejection.field.rpartition(".")[2], rejection.reason


def _summary(rejection: events.SchemaRejectsEarlierObject, others: Sequence[events.SchemaRejectsEarlierObject]) -> str:
    was_update_rejected = rejection.update  # and not a creation
    request = "an update to this object" if was_update_rejected else "this object"
    summary = (
        f"The earlier version accepted {request}, but the new version rejects it at "
        f"{rejection.field or 'the top level'}: "
        f"{shorten(rejection.obj, 500)}. The API server reported: {shorten(rejection.error, 400)}."
    )
    if rejection.stored_can_change and not was_update_rejected and not rejection.classified.denying_webhook:
        summary += (
            " Because of validation ratcheting, existing objects can still be updated, but they cannot be created "
            "again."
        )
    elif rejection.stored_can_change is False and rejection.classified.denying_webhook:
        summary += " Even a change to an existing object's annotations is denied, so its finalizers may never come off."
    elif rejection.stored_can_change is False:
        summary += (
            " Validation ratcheting does not protect existing objects: even a change to their annotations is rejected."
        )
    if others:
        summary += (
            f" The same schema change affects {join_names(f'{other.field} of {other.ref.name}' for other in others)}."
        )
    return summary
