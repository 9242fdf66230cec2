"""Tests conversion webhooks: creates an object in each served version, converts it, and records lost fields."""

from collections.abc import Sequence
from typing import NamedTuple

from hookrace.cluster.api import RequestRefused
from hookrace.core import events
from hookrace.core.kube import Object, describe, group_of, name_of, version_of
from hookrace.core.tree_diff import differences, format_path
from hookrace.driver.connection import Connection
from hookrace.driver.retry import Retry
from hookrace.install.model import Install
from hookrace.install.probes import Probe
from hookrace.lab.probing.probe_sender import ProbeSender
from hookrace.lab.probing.webhook_status import WebhookStatus
from hookrace.manifests.manifest import Webhook
from hookrace.recording.recorder import Recorder

_IGNORED_FIELDS = ("apiVersion", "kind", "metadata", "status")
_CONFLICT = 409
_CONFLICT_RETRIES = 4  # the kind's operator may be writing the object too


class _StoredSample(NamedTuple):
    obj: Object
    is_stored_unchanged: bool  # False if the object already existed, or a mutating webhook has changed it


class ConversionRoundTrips:
    """Runs the round trips. The objects stay on the cluster, so that a later outage or upgrade must handle them too."""

    def __init__(
        self, connection: Connection, recorder: Recorder, install: Install, sender: ProbeSender, status: WebhookStatus
    ) -> None:
        self._api = connection.diagnostic_api
        self._audit = connection.audit_log
        self._recorder = recorder
        self._install = install
        self._sender = sender
        self._status = status

    def run(self) -> None:
        """Try each conversion webhook that is not known to be broken."""
        for webhook in self._install.webhooks:
            if webhook.is_conversion and webhook.key not in self._status.broken_keys:
                self._try_webhook(webhook)

    def _try_webhook(self, webhook: Webhook) -> None:
        spec = webhook.configuration.obj["spec"]
        kind = (self._install.renaming.rename_group(spec["group"]), spec["names"]["kind"])
        samples = [sample for sample in self._install.probe_plan.conversion_samples if sample.kind == kind]
        versions = [version_of(sample.obj) for sample in samples]
        for sample in samples:
            errors = self._try_sample(webhook, sample, versions)
            # Blame the webhook only if it failed on every form of the sample. Otherwise the generated object may simply
            # be invalid.
            if errors and all(webhook.key in self._install.webhooks_named_in(error) for error in errors):
                self._record_failure(webhook, errors[0])
                return
            if errors:
                self._record_not_tried(sample, errors[0])

    def _try_sample(self, webhook: Webhook, sample: Probe, versions: Sequence[str]) -> list[str]:
        """Store the first form of the sample that is accepted, and convert it. Return the errors if that fails."""
        errors = []
        try:
            for candidate in (sample.obj, *sample.alternative_objects):
                stored = self._store(candidate)
                if isinstance(stored, _StoredSample):
                    self._convert(webhook, stored, versions)
                    return []
                errors.append(stored)
        except RequestRefused as refusal:
            return [refusal.message]
        return errors

    def _store(self, candidate: Object) -> _StoredSample | str:
        """Return the stored object, or the API server's error."""
        obj = self._sender.with_lab_labels(candidate)
        if self._api.find(obj):
            return _StoredSample(obj, is_stored_unchanged=False)
        first_event_index = len(self._recorder.recorded_events)
        return self._sender.create(candidate) or _StoredSample(
            obj, is_stored_unchanged=not self._was_mutated(obj, first_event_index)
        )

    def _convert(self, webhook: Webhook, stored: _StoredSample, versions: Sequence[str]) -> None:
        object_by_version = {version: self._api.get(_in_version(stored.obj, version)) for version in versions}
        self._record_exercised(webhook, stored.obj)
        # A stand-in copies every field, so only a real server can lose one.
        if any(server.runs_real_image and webhook.key in server.webhook_keys for server in self._install.servers):
            self._look_for_lost_fields(webhook, stored, object_by_version)

    def _look_for_lost_fields(
        self, webhook: Webhook, stored: _StoredSample, object_by_version: dict[str, Object]
    ) -> None:
        sent, sent_version = stored.obj, version_of(stored.obj)
        storage_version = next(
            version["name"] for version in webhook.configuration.obj["spec"]["versions"] if version.get("storage")
        )
        before = object_by_version[sent_version]
        if stored.is_stored_unchanged and storage_version != sent_version and (lost := _dropped_fields(sent, before)):
            self._record_loss(webhook, sent, storage_version, lost)
            return
        for version in object_by_version:
            if version == sent_version:
                continue
            first_event_index = len(self._recorder.recorded_events)
            self._write_back(_in_version(sent, version))
            after = self._api.get(sent)
            # A mutating webhook may have caused the difference, so do not blame the conversion.
            if self._was_mutated(sent, first_event_index):
                before = after
            elif lost := _changed_fields(before, after, among=_dropped_fields(sent, {})):
                self._record_loss(webhook, sent, version, lost)
                return

    def _write_back(self, obj: Object) -> None:
        """Read the whole object and write all of it again, as a client of that version would."""

        def write() -> None:
            live = self._api.get(obj)
            live["metadata"].setdefault("annotations", {})["hookrace.dev/written-in"] = version_of(obj)
            self._api.update(live, manager="hookrace")

        def write_unless_in_conflict() -> bool:
            try:
                write()
            except RequestRefused as refusal:
                if refusal.code != _CONFLICT:
                    raise
                return False
            return True

        retry = Retry(write_unless_in_conflict)
        if not any(retry.poll() for _ in range(_CONFLICT_RETRIES)):
            write()

    def _was_mutated(self, obj: Object, first_event_index: int) -> bool:
        self._audit.catch_up()
        requests = self._recorder.events(events.Admission, first_event_index)
        return any(request.mutated and request.name == name_of(obj) for request in requests)

    def _record_exercised(self, webhook: Webhook, obj: Object) -> None:
        """Record that the conversion webhook answered a read, unless a probe has already reached it.

        A real validating webhook may deny every write in the other versions, so that only reads are converted.
        """
        if webhook.key not in self._status.confirmed_probes:
            label = f"read {obj['kind']} in each served version"
            text = f'{webhook.name} answered the test request "{label}"'
            self._recorder.add(events.WebhookExercised(lane="webhook", text=text, key=webhook.key, label=label))

    def _record_failure(self, webhook: Webhook, error: str) -> None:
        text = f"conversion webhook {webhook.name} fails: {error}"
        self._recorder.add(events.WebhookCallFailed(lane="webhook", text=text, bad=True, key=webhook.key, error=error))
        self._status.mark_broken([webhook.key])

    def _record_loss(self, webhook: Webhook, obj: Object, other_version: str, fields: list[str]) -> None:
        self._recorder.add(
            events.ConversionLostFields(
                lane="webhook",
                text=(
                    f"{describe(obj)} loses {fields[0]} when it is converted from "
                    f"{version_of(obj)} to {other_version} and back"
                ),
                bad=True,
                key=webhook.key,
                written_in=version_of(obj),
                by_way_of=other_version,
                fields=fields,
            )
        )

    def _record_not_tried(self, sample: Probe, error: str) -> None:
        what = f"the conversion of {sample.obj['kind']} {version_of(sample.obj)}"
        text = (
            f"hookrace could not create an object to test {what}. Provide a valid object "
            f"with --probe. The API server said: {error}"
        )
        self._recorder.add(events.NotTried(text=text, what=what, why="no object could be stored"))


def _in_version(obj: Object, version: str) -> Object:
    return obj | {"apiVersion": f"{group_of(obj)}/{version}"}


def _dropped_fields(before: Object, after: Object) -> list[str]:
    """Return the paths of the fields that only `before` has. Go omits empty values, so those do not count."""
    changes = differences(_content(before), _content(after))
    return [format_path(change.path) for change in changes if change.left and not change.right]


def _changed_fields(before: Object, after: Object, among: Sequence[str]) -> list[str]:
    """Return the paths in `among` whose value in `before` is changed or missing in `after`."""
    paths = [format_path(change.path) for change in differences(_content(before), _content(after)) if change.left]
    return [path for path in paths if path in among]


def _content(obj: Object) -> Object:
    return {key: value for key, value in obj.items() if key not in _IGNORED_FIELDS}
