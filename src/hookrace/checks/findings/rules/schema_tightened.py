"""The finding `schema-tightened`."""

from collections.abc import Iterator
from textwrap import shorten

from hookrace.checks.findings.evidence import Case, about, key_of, listed
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.result import Finding

MEANING = Meaning(
    "upgrade",
    "The new release refuses a custom object that the earlier one took.",
    "For each change of a schema, an object is stored before the upgrade, and written again after it.",
    "Allow what the earlier schema allowed, or make the change in a new version of the API.",
)


def find(case: Case) -> Iterator[Finding]:
    by_cause: dict[tuple[str, str], list[events.Tightened]] = {}
    for each in case.timeline.of(events.Tightened):
        by_cause.setdefault(_cause_of(each), []).append(each)
    for each, *others in by_cause.values():
        summary = (
            f"The earlier release took {'an update to ' if each.update else ''}this object, and the new one refuses it "
            f"at {each.field or 'its root'}: {shorten(each.obj, 500)}. The API server says: {shorten(each.error, 400)}."
        )
        if each.stored_can_change and not each.update:
            summary += " Ratcheting spares stored objects: they can be updated, but not created again."
        elif each.stored_can_change is False:
            summary += " Ratcheting does not spare stored objects: even a change of their annotations is refused."
        if others:
            summary += f" The same change refuses {listed(f'{one.field} of {one.ref.name}' for one in others)}."
        fix = "Allow what the earlier schema allowed, or make the change in a new version of the API."
        finding = about(each, "schema-tightened", "warning", [each.ref.name], summary, fix)
        keys = [key_of(finding.model_copy(update={"webhook": one.ref.name}), one.field) for one in others]
        yield finding.model_copy(update={"key": each.field, "earlier_keys": keys})


def _cause_of(refusal: events.Tightened) -> tuple[str, str]:
    """One type in the source shows at each place where it is used, under the same name and with the same refusal."""
    if refusal.field == "apiVersion" or not refusal.reason:
        return refusal.subject, refusal.field
    return refusal.field.rpartition(".")[2], refusal.reason
