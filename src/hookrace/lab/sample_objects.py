"""Custom objects that are stored before an upgrade or an uninstall, as users' would be."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from hookrace.cluster.api import Refused, is_call_failure
from hookrace.core import events
from hookrace.core.kube import CONFIGURATION_KINDS, Object, dig, name_of
from hookrace.install.probes.samples import STORED, Sample, Samples, Update
from hookrace.install.probes.subresource_requests import TOUCH
from hookrace.lab.parts import Parts

_FINALIZER = "hookrace.dev/stored"
_STRICT = {"fieldValidation": "Strict"}  # as kubectl is
_DRY_RUN = _STRICT | {"dryRun": "All"}
_FIELD = re.compile(r'unknown field "([^"]+)"|is invalid: \[?([^\s:<]+):')
_REASON = re.compile(
    r"is invalid: \[?[^\s:]+: ([A-Z][a-z ]+)"  # such as Invalid value
    r'(?:: (?:(?:"(?:[^"\\]|\\.)*"|[^\s:]+): )?(?:\S+ in body )?(.*?))?'  # the value, the field again, and the rule
    r"(?:, [\w.\[\]]+: |\]?$)"
)
_NOT_CHECKED = re.compile(r", <nil>: Invalid value: \S+ some validation rules were not checked.*")
_ENVELOPE = ("apiVersion", "kind", "metadata")


@dataclass(frozen=True)
class _Kept:
    sample: Sample
    written: Object  # under the user's names
    sent: Object
    stored: Object | None  # None if its schema dictates a name that another has


class Stored:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._state, self._api = parts, parts.state, parts.state.uncounted_api
        self._kept: list[_Kept] = []

    def store(self, samples: Samples, *, with_finalizers: bool) -> None:
        tried = [(each, self._store(each, with_finalizers)) for each in samples.all]
        self._kept = [kept for _, kept in tried if isinstance(kept, _Kept)]
        self._state.record(
            events.Action(text=f"{sum(bool(each.stored) for each in self._kept)} custom objects are stored")
        )
        kinds = {each.written["kind"] for each in self._kept}
        refusals = {each.forms[0]["kind"]: why for each, why in reversed(tried) if isinstance(why, str)}
        for kind in sorted(refusals.keys() - kinds):
            text = f"No {kind} could be stored. Give one with --probe. The API server said: {refusals[kind]}"
            self._state.record(events.NotTried(text=text, what=f"a stored {kind}", why="no object could be stored"))
        met = {aim for each in self._kept for aim in each.sample.aims}
        for aim in (each for each in samples.aims if each not in met and each.kind in kinds):
            text = f"The schemas differ in {aim}. No object could be aimed at that, so it was not tested."
            self._state.record(events.NotTried(text=text, what=str(aim), why="no object could be aimed at the change"))
        if with_finalizers and self._kept:
            self._state.control(self._finalize, pause=0.5)

    def try_again(self) -> None:
        """Create each anew, as a restore or a GitOps tool would. The first of them stands for each field."""
        reported: set[tuple[str, str]] = set()
        for kept in self._kept:
            self._state.check()
            if found := self._try_again(kept):
                key = (found.subject, found.field if isinstance(found, events.Tightened) else found.text)
                if key not in reported:
                    reported.add(key)
                    self._state.record(found)

    def _try_again(self, kept: _Kept) -> events.Tightened | events.DefaultChanged | None:
        obj, definition, update = kept.sent, kept.sample.definition, kept.sample.update
        about_it = {
            "file": definition.file,
            "line": definition.line,
            "lane": "configuration",
            **events.about(definition.obj),
        }
        error, created = self._create_again(obj)
        update = None if error else update
        if update:
            error = _refusal(partial(self._update, obj, update))
        if not error:
            changed = _differences(kept.stored, created) if kept.stored and created else []
            text = f"{name_of(definition.obj)}: after the upgrade, {', '.join(changed[:4])} gets another default."
            return events.DefaultChanged.model_validate({"text": text, **about_it}) if changed else None
        error = _NOT_CHECKED.sub("]", error)
        named = _FIELD.search(error)
        field = re.sub(r"\[\d+\]", "[*]", named[1] or named[2]) if named else kept.sample.field
        if re.search("could not find the requested resource|serves no kind|page not found", error):
            field, error = "apiVersion", f"{obj['apiVersion']} is no longer served"
        touch = partial(self._api.patch, obj, TOUCH, dry_run=True)
        facts = {
            "text": f"{obj['kind']} was taken before the upgrade, and now is not: {error}",
            "bad": True,
            "field": field,
            "obj": json.dumps(update.of(kept.written) if update else kept.written),
            "error": error,
            "reason": reason_in(error),
            "update": bool(update),
            "stored_can_change": not _refusal(touch) if kept.stored and field != "apiVersion" else None,
        }
        return events.Tightened.model_validate(facts | about_it)

    def _store(self, sample: Sample, with_finalizers: bool) -> _Kept | str:
        """Or else why the first of its forms was refused."""
        finalizers, refusals = {"finalizers": [_FINALIZER]} if with_finalizers else {}, []
        for form in sample.forms:
            try:
                sent = self._parts.writer.prepare(form | {"metadata": form["metadata"] | finalizers})
                stored = self._api.request("POST", self._api.collection(sent), sent, query=_STRICT).obj
                if sample.update:
                    self._update(sent, sample.update)
            except Refused as refusal:  # the earlier release does not take it either
                if refusal.reason == "AlreadyExists" and not sample.update:
                    return _Kept(sample, form, sent, None)
                refusals.append(refusal.message)
            else:
                return _Kept(sample, form, sent, stored)
        return refusals[0]

    def _create_again(self, obj: Object) -> tuple[str, Object]:
        """Under another name if its schema allows one, so that the answer shows its defaults."""
        other, answer = STORED.replace("stored", "second"), Object()
        renamed = obj | {"metadata": obj["metadata"] | {"name": name_of(obj).replace(STORED, other)}}

        def create() -> None:
            answer.update(self._api.request("POST", self._api.collection(obj), renamed, query=_DRY_RUN).obj)

        return _refusal(create).replace(other, STORED), answer

    def _update(self, obj: Object, update: Update) -> None:
        self._api.request("PUT", self._api.path(obj), update.of(self._api.get(obj)), query=_DRY_RUN)

    def _finalize(self) -> None:
        """As the operator would, or once that is gone, an administrator. Either's write goes through the webhooks."""
        for kept in [each for each in self._kept if each.stored]:
            versions = kept.sample.definition.obj["spec"]["versions"]
            stored_as = next((each["name"] for each in versions if each.get("storage") and each.get("served")), None)
            group, _, version = kept.sent["apiVersion"].rpartition("/")
            obj = kept.sent | {"apiVersion": f"{group}/{stored_as or version}"}  # which needs no conversion
            with suppress(Refused):  # the audit log has it
                if (live := self._api.find(obj)) is None:
                    self._kept.remove(kept)
                elif dig(live, "metadata", "deletionTimestamp") or self._goes_unhindered(kept, live):
                    self._state.api.patch(obj, {"metadata": {"finalizers": None}})

    def _goes_unhindered(self, kept: _Kept, live: Object) -> bool:
        """Kubernetes empties five CRDs at a time, and each with a finalizer takes it 5 s. No webhook is left to ask."""
        recorder = self._state.recorder
        is_going = dig(recorder.latest(kept.sample.definition.obj), "metadata", "deletionTimestamp")
        return bool(is_going and dig(live, "metadata", "finalizers") and not recorder.every(*CONFIGURATION_KINDS))


def reason_in(error: str) -> str:
    """Why the API server refused a field, without the field and its value."""
    found = _REASON.search(error)
    return f"{found[1]}: {found[2] or ''}" if found else "unknown field" if "unknown field" in error else ""


def _refusal(request: Callable[[], object]) -> str:
    """A call that fails is another finding's."""
    try:
        request()
    except Refused as refusal:
        return "" if refusal.reason == "AlreadyExists" or is_call_failure(refusal.message) else refusal.message
    return ""


def _differences(before: object, after: object, path: str = "") -> list[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        keys = [each for each in before | after if path or each not in _ENVELOPE]
        return [found for key in keys for found in _differences(before.get(key), after.get(key), f"{path}.{key}")]
    return [] if before == after else [path.lstrip(".")]
