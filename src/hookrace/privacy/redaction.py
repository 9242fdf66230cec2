"""Redacts private values from a result. This is the last step before anything is shown or saved."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Self, TypeVar

from pydantic import BaseModel, PrivateAttr

from hookrace.core.events import fields_to_redact_in
from hookrace.core.result import Check, Event, Finding, Outcome, Result
from hookrace.privacy.outline import outline_of, texts_in
from hookrace.privacy.private_values import PrivateValues

M = TypeVar("M", bound=BaseModel)
_Hide = Callable[[str], str]

OBJECTS_FILE = "objects.json"


class UnredactedOutcome(Outcome):
    """An outcome as it was observed, with the values to redact before the outcome is shown or saved."""

    _private: PrivateValues = PrivateAttr(default_factory=PrivateValues)

    @classmethod
    def of(cls, outcome: Outcome, private: PrivateValues) -> Self:
        """Return a copy of the outcome that carries its private values."""
        marked = cls.model_construct(**dict(outcome))
        vars(marked).update(vars(outcome))  # This also copies the cached typed timeline.
        # The timeline publishes these fields anyway, so their values, such as a server's port, need not be redacted
        # from messages.
        published = [_published_fields(event) for event in outcome.timeline]
        marked._private = private | PrivateValues.of_data([], public=texts_in(published, keys=False))
        return marked

    def __repr_args__(self) -> list[tuple[str, Any]]:
        # Show only the id, because pytest's tracebacks print arguments and would leak secrets.
        return [("id", self.id)]


def private_values_of(outcomes: Iterable[Outcome]) -> PrivateValues:
    """Return all the private values that these outcomes carry."""
    per_outcome = [outcome._private for outcome in outcomes if isinstance(outcome, UnredactedOutcome)]
    return PrivateValues(
        frozenset[str]().union(*(private.values for private in per_outcome)),
        frozenset[str]().union(*(private.public_words for private in per_outcome)),
        frozenset[str]().union(*(private.helm_records for private in per_outcome)),
    )


def redacted(result: Result, private: PrivateValues) -> Result:
    """Return the result with private values redacted.

    `private` has the values from the input. The values seen on the cluster are taken from the result's outcomes.
    """
    private |= private_values_of(result.variants)
    hide = cache(private.hide)
    return result.model_copy(
        update={
            "variants": [_hide_in_outcome(outcome, hide) for outcome in result.variants],
            "findings": redacted_findings(result.findings, private),
            "incomplete": _hide_in_value(result.incomplete, hide),
            "installs": [_hide_in_fields(install, hide, "substitutions", "notes") for install in result.installs],
            "check": result.check and _hide_in_check(result.check, hide),
        }
    )


def redacted_text(text: str, quoted: Iterable[Outcome]) -> str:
    """Redact an error message or a progress line, using the private values of the outcomes that it quotes."""
    return private_values_of(quoted).hide(text)


def redacted_outcome(outcome: Outcome) -> Outcome:
    """Return one outcome with its private values redacted."""
    return _hide_in_outcome(outcome, cache(private_values_of([outcome]).hide))


def redacted_findings(findings: Iterable[Finding], private: PrivateValues) -> list[Finding]:
    """Return the findings with private values redacted.

    Keys, names, locations, patches and the commands that reproduce a finding contain only public fields, so they are
    not changed.
    """
    published = []
    for finding in findings:
        hidden = _hide_in_fields(finding, private.hide, "summary", "fix", "assumption", "change", "gives_up", "proof")
        cycle = [_hide_in_fields(step, private.hide, "why") for step in finding.cycle]
        published.append(hidden.model_copy(update={"cycle": cycle}))
    return published


def _published_fields(event: Event) -> list[Any]:
    quoting = fields_to_redact_in(event.kind)
    return [event.subject, event.namespace, *(value for name, value in event.data.items() if name not in quoting)]


def _hide_in_check(check: Check, hide: _Hide) -> Check:
    """The reasons in `left_out` were redacted when they were read. The names of releases are not redacted."""
    webhooks = [_hide_in_fields(webhook, hide, "detail") for webhook in check.webhooks]
    dry_run = check.dry_run and _hide_in_fields(check.dry_run, hide, "releases", "webhooks")
    hidden = _hide_in_fields(check, hide, "substitutions", "notes", "not_tried", "not_tried_details")
    return hidden.model_copy(update={"webhooks": webhooks, "dry_run": dry_run})


def _hide_in_outcome(outcome: Outcome, hide: _Hide) -> Outcome:
    fields: dict[str, Any] = dict(_hide_in_fields(outcome, hide, "skipped", "racy", "ran_again"))
    fields |= {
        "timeline": [_hide_in_event(event, hide) for event in outcome.timeline],
        "cause": outcome.cause and _hide_in_fields(outcome.cause, hide, "summary", "chain", "fix"),
        "restarts": [_hide_in_fields(restart, hide, "log") for restart in outcome.restarts],
        "writes": [_hide_in_fields(write, hide, "message") for write in outcome.writes],
        "files": {name: _hide_in_file(name, text, hide) for name, text in outcome.files.items()},
    }
    # Build a plain Outcome from the fields only, so that it keeps neither the private values nor the unredacted typed
    # timeline.
    return Outcome.model_construct(**fields)


def _hide_in_event(event: Event, hide: _Hide) -> Event:
    quoting = fields_to_redact_in(event.kind)
    data = {name: _hide_in_value(value, hide) if name in quoting else value for name, value in event.data.items()}
    return event.model_copy(update={"text": hide(event.text), "data": data})


def _hide_in_file(name: str, text: str, hide: _Hide) -> str:
    if name == OBJECTS_FILE:
        return json.dumps([outline_of(obj, hide) for obj in json.loads(text)], indent=1)
    return hide(text)


def _hide_in_fields(model: M, hide: _Hide, *fields: str) -> M:
    return model.model_copy(update={field: _hide_in_value(getattr(model, field), hide) for field in fields})


def _hide_in_value(value: Any, hide: _Hide) -> Any:
    if isinstance(value, list):
        return [_hide_in_value(item, hide) for item in value]
    if isinstance(value, dict):
        return {key: _hide_in_value(item, hide) for key, item in value.items()}
    return hide(value) if isinstance(value, str) else value
