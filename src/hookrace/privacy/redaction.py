"""The last step before anything is shown or saved. All that judges an outcome has read it by then."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, PrivateAttr

from hookrace.core.events import quoting_fields_of
from hookrace.core.result import Event, Finding, Outcome, Result
from hookrace.privacy.outline import outline_of, texts_in
from hookrace.privacy.private_values import PrivateValues

M = TypeVar("M", bound=BaseModel)
_Hide = Callable[[str], str]

OBJECTS_FILE = "objects.json"


class Unredacted(Outcome):
    """An outcome as it was observed, with the values that must be taken out of it before it is shown or saved."""

    _private: PrivateValues = PrivateAttr(default_factory=PrivateValues)

    @classmethod
    def of(cls, outcome: Outcome, private: PrivateValues) -> "Unredacted":
        marked = cls.model_construct(**dict(outcome))
        vars(marked).update(vars(outcome))  # with its typed timeline
        facts = [
            [event.subject, event.namespace, *(fact for key, fact in event.data.items() if not _may_quote(event, key))]
            for event in outcome.timeline
        ]
        # The timeline shows these anyway, so a sentence may too: such as the port that a server listens on.
        marked._private = private | PrivateValues.of_data([], public=texts_in(facts, keys=False))
        return marked

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [("id", self.id)]  # a traceback under pytest shows each function's arguments


def private_values_of(outcomes: Iterable[Outcome]) -> PrivateValues:
    found = [outcome._private for outcome in outcomes if isinstance(outcome, Unredacted)]
    return PrivateValues(
        frozenset[str]().union(*(private.values for private in found)),
        frozenset[str]().union(*(private.public_words for private in found)),
        frozenset[str]().union(*(private.records for private in found)),
    )


def redacted_text(text: str, quoted: Iterable[Outcome]) -> str:
    """For an error or a line of progress that quotes these outcomes."""
    return private_values_of(quoted).hide(text)


def redacted_outcome(outcome: Outcome) -> Outcome:
    return _outcome(outcome, cache(private_values_of([outcome]).hide))


def redacted_findings(findings: Iterable[Finding], private: PrivateValues) -> list[Finding]:
    """Their keys, names, places, replay commands and patches are made of the outline, and stay as they are."""
    texts = ("summary", "fix", "assumption", "change", "gives_up", "proof")
    return [
        _hidden_in(finding, private.hide, *texts).model_copy(
            update={"cycle": [_hidden_in(step, private.hide, "why") for step in finding.cycle]}
        )
        for finding in findings
    ]


def redacted(result: Result, private: PrivateValues) -> Result:
    """`private` has the input's values. The outcomes bring those that only the cluster had."""
    private |= private_values_of(result.variants)
    hide, check = cache(private.hide), result.check
    if check:
        webhooks = [_hidden_in(webhook, hide, "detail") for webhook in check.webhooks]
        check = _hidden_in(check, hide, "substitutions", "notes", "not_tried").model_copy(update={"webhooks": webhooks})
    parts = {
        "variants": [_outcome(outcome, hide) for outcome in result.variants],
        "findings": redacted_findings(result.findings, private),
        "incomplete": _hidden(result.incomplete, hide),
        "installs": [_hidden_in(install, hide, "substitutions", "notes") for install in result.installs],
        "check": check,
    }
    return result.model_copy(update=parts)


def _outcome(outcome: Outcome, hide: _Hide) -> Outcome:
    parts: dict[str, Any] = {
        "timeline": [_event(event, hide) for event in outcome.timeline],
        "cause": outcome.cause and _hidden_in(outcome.cause, hide, "summary", "chain", "fix"),
        "restarts": [_hidden_in(restart, hide, "log") for restart in outcome.restarts],
        "writes": [_hidden_in(write, hide, "message") for write in outcome.writes],
        "files": {name: _file(name, text, hide) for name, text in outcome.files.items()},
    }
    return Outcome.model_construct(**dict(_hidden_in(outcome, hide, "skipped", "racy", "ran_again")) | parts)


def _event(event: Event, hide: _Hide) -> Event:
    data = {key: _hidden(value, hide) if _may_quote(event, key) else value for key, value in event.data.items()}
    return event.model_copy(update={"text": hide(event.text), "data": data})


def _may_quote(event: Event, key: str) -> bool:
    return key in quoting_fields_of(event.kind)


def _file(name: str, text: str, hide: _Hide) -> str:
    if name == OBJECTS_FILE:
        return json.dumps([outline_of(obj, hide) for obj in json.loads(text)], indent=1)
    return hide(text)


def _hidden_in(model: M, hide: _Hide, *fields: str) -> M:
    return model.model_copy(update={field: _hidden(getattr(model, field), hide) for field in fields})


def _hidden(value: Any, hide: _Hide) -> Any:
    if isinstance(value, list):
        return [_hidden(item, hide) for item in value]
    if isinstance(value, dict):
        return {key: _hidden(item, hide) for key, item in value.items()}
    return hide(value) if isinstance(value, str) else value
