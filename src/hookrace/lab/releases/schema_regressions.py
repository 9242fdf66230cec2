"""Sends the sample custom resources again after an upgrade, to find new rejections and changed defaults.

A restore from backup or a GitOps tool would send existing objects again in the same way.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core import events, validation_errors
from hookrace.core.kube import Object, name_of
from hookrace.core.tree_diff import as_whole_values, differences, format_path
from hookrace.driver.waiter import Waiter
from hookrace.install.probes import SAMPLE_NAME_PREFIX, UPDATE_PATCH
from hookrace.lab.releases.sample_objects import STRICT_DRY_RUN, StoredSample, dry_run_update
from hookrace.recording.recorder import Recorder

# Takes the place of SAMPLE_NAME_PREFIX in the name of a sample's copy.
_COPY_NAME_PART = SAMPLE_NAME_PREFIX.replace("stored", "second")
_IGNORED_FIELDS = ("apiVersion", "kind", "metadata")
_MAX_FIELDS_SHOWN = 4


class SchemaRegressions:
    """Detects CRD schema changes that affect existing objects. All requests are dry runs."""

    def __init__(self, diagnostic_api: Api, recorder: Recorder, waiter: Waiter) -> None:
        self._api = diagnostic_api
        self._recorder = recorder
        self._waiter = waiter

    def record(self, samples: Sequence[StoredSample]) -> None:
        """Record one event for each CRD field that now rejects a sample, and for each set of changed defaults."""
        recorded: set[tuple[str, tuple[str, ...]]] = set()
        for stored in samples:
            self._waiter.raise_if_stopped_or_failed()
            event, fields = self._write_again(stored)
            if event and (event.kind, (event.subject, *fields)) not in recorded:
                recorded.add((event.kind, (event.subject, *fields)))
                self._recorder.add(event)

    def _write_again(self, stored: StoredSample) -> tuple[events.TimelineEvent | None, list[str]]:
        """Return the event for what has changed, if anything has, and the fields that it concerns."""
        error, response = self._create_a_copy(stored.sent_object)
        is_update = False
        if not error and stored.sample.update:
            error = _rejection(partial(dry_run_update, self._api, stored.sent_object, stored.sample.update))
            is_update = True
        if not error and stored.was_editable:
            error = _rejection(partial(self._api.patch, stored.sent_object, UPDATE_PATCH, dry_run=True))
            is_update = True
        if error:
            tightened = self._tightened(stored, error, is_update=is_update)
            return tightened, [tightened.field]
        fields = _changed_fields(stored.response, response) if stored.response and response else []
        return _default_changed(stored, fields[:_MAX_FIELDS_SHOWN]) if fields else None, fields[:_MAX_FIELDS_SHOWN]

    def _create_a_copy(self, obj: Object) -> tuple[str, Object]:
        """Dry-run the creation of a copy, and return the error and the response.

        The copy gets a different name where possible, so that the API server returns it with its defaults applied.
        """
        copy = obj | {"metadata": obj["metadata"] | {"name": name_of(obj).replace(SAMPLE_NAME_PREFIX, _COPY_NAME_PART)}}
        response: Object = {}

        def create() -> None:
            response.update(self._api.request("POST", self._api.collection_path(obj), copy, query=STRICT_DRY_RUN).obj)

        return _rejection(create).replace(_COPY_NAME_PART, SAMPLE_NAME_PREFIX), response

    def _tightened(self, stored: StoredSample, error: str, *, is_update: bool) -> events.SchemaRejectsEarlierObject:
        obj, crd, update = stored.sent_object, stored.sample.crd, stored.sample.update
        error = validation_errors.without_unchecked_rules(error)
        stored_can_change = None
        if validation_errors.is_version_not_served(error):
            field, error = "apiVersion", f"{obj['apiVersion']} is no longer served"
        else:
            field = validation_errors.field_in(error) or stored.sample.field
        if stored.response and field != "apiVersion":
            stored_can_change = not _rejection(partial(self._api.patch, obj, UPDATE_PATCH, dry_run=True))
        return events.SchemaRejectsEarlierObject(
            lane="configuration",
            text=f"the {obj['kind']} was accepted before the upgrade, but is now rejected: {error}",
            bad=True,
            file=crd.file,
            line=crd.line,
            field=field,
            obj=json.dumps(
                update.applied_to(stored.accepted_object) if update and is_update else stored.accepted_object
            ),
            error=error,
            reason=validation_errors.reason_in(error),
            update=is_update,
            stored_can_change=stored_can_change,
            **events.about(crd.obj),
        )


def _rejection(request: Callable[[], object]) -> str:
    """Send a request, and return its error. A failed webhook call is reported elsewhere, so it returns no error."""
    try:
        request()
    except RequestRefused as refusal:
        if refusal.reason != "AlreadyExists" and not refusal.classified.call_failed:
            return refusal.message
    return ""


def _changed_fields(before: Object, after: Object) -> list[str]:
    changes = differences(before, after, pair_items=as_whole_values, expand_missing=False)
    return [format_path(change.path) for change in changes if change.path[0] not in _IGNORED_FIELDS]


def _default_changed(stored: StoredSample, fields: Sequence[str]) -> events.DefaultChanged:
    crd = stored.sample.crd
    text = f"{name_of(crd.obj)}: after the upgrade, {', '.join(fields)} gets a different default value."
    return events.DefaultChanged(lane="configuration", text=text, file=crd.file, line=crd.line, **events.about(crd.obj))
