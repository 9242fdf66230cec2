"""Creates sample custom resources before an upgrade or an uninstall, as a cluster in real use would have them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core import events
from hookrace.core.kube import CONFIGURATION_KINDS, Object, dig, group_of, version_of
from hookrace.driver.connection import Connection
from hookrace.driver.pods import is_terminating
from hookrace.driver.writer import Writer
from hookrace.install.probes import UPDATE_PATCH, Sample, Samples, SampleUpdate
from hookrace.recording.recorder import Recorder

_FINALIZER = "hookrace.dev/stored"
_STRICT = {"fieldValidation": "Strict"}  # kubectl also uses strict validation
STRICT_DRY_RUN = _STRICT | {"dryRun": "All"}


@dataclass(frozen=True)
class StoredSample:
    """A sample that the API server has accepted."""

    sample: Sample
    accepted_object: Object  # the accepted candidate, under the names in the user's files
    sent_object: Object  # the accepted candidate, under the names on the cluster
    # The created object. None if the schema requires a fixed name, and another object already has that name.
    response: Object | None
    was_editable: bool = False  # True if a change to the stored object's annotations was admitted


class SampleStore:
    """Creates the first accepted candidate of each sample, and records the untested kinds and schema changes."""

    def __init__(self, diagnostic_api: Api, recorder: Recorder, writer: Writer) -> None:
        self._api = diagnostic_api
        self._recorder = recorder
        self._writer = writer

    def store(self, samples: Samples, *, with_finalizers: bool) -> list[StoredSample]:
        accepted: list[StoredSample] = []
        first_error_by_kind: dict[str, str] = {}
        for sample in samples.all:
            result = self._store_one(sample, with_finalizers)
            if isinstance(result, StoredSample):
                accepted.append(result)
            else:
                first_error_by_kind.setdefault(sample.candidate_objects[0]["kind"], result)
        count = sum(stored.response is not None for stored in accepted)
        self._recorder.add(events.Action(text=f"{count} custom objects are stored"))
        self._record_untested(samples, accepted, first_error_by_kind)
        return accepted

    def _store_one(self, sample: Sample, with_finalizers: bool) -> StoredSample | str:
        """Return the stored sample, or the error for its first form.

        The finalizer is added by an update. A schema's transition rules may reject every update of a generated object,
        and a finalizer that such an object was created with could never be removed.
        """
        errors = []
        for candidate in sample.candidate_objects:
            try:
                sent = self._writer.prepare_scenario_object(candidate)
                response = self._api.request("POST", self._api.collection_path(sent), sent, query=_STRICT).obj
                if sample.update:
                    dry_run_update(self._api, sent, sample.update)
                if with_finalizers:
                    response = self._api.patch(sent, {"metadata": {"finalizers": [_FINALIZER]}}).obj
            except RequestRefused as refusal:  # the installed version rejects this candidate, so try the next
                if refusal.reason == "AlreadyExists" and not sample.update:
                    return StoredSample(sample, candidate, sent, None)
                errors.append(refusal.message)
            else:
                # Uninstalls do not compare updates, and the samples for schema changes would only repeat the answer.
                is_compared = not with_finalizers and not sample.field
                return StoredSample(sample, candidate, sent, response, is_compared and self._is_editable(sent))
        return errors[0]

    def _is_editable(self, obj: Object) -> bool:
        try:
            self._api.patch(obj, UPDATE_PATCH, dry_run=True)
        except RequestRefused:
            return False
        return True

    def _record_untested(self, samples: Samples, accepted: Sequence[StoredSample], errors: dict[str, str]) -> None:
        kinds = {stored.accepted_object["kind"] for stored in accepted}
        for kind in sorted(errors.keys() - kinds):
            text = (
                f"hookrace could not create a valid {kind}. Provide one with "
                f"--probe. The API server said: {errors[kind]}"
            )
            self._recorder.add(events.NotTried(text=text, what=f"a stored {kind}", why="no object could be stored"))
        covered = {aim for stored in accepted for aim in stored.sample.targeted_changes}
        for aim in samples.schema_changes:
            if aim not in covered and aim.kind in kinds:
                text = (
                    f"The schemas differ in {aim}. hookrace could not generate an object that this "
                    "change affects, so the change was not tested."
                )
                why = "no object could be aimed at the change"
                self._recorder.add(events.NotTried(text=text, what=str(aim), why=why))


class SampleFinalizer:
    """A controller that removes the samples' finalizers, as their operator or an administrator would.

    Their updates would go through the admission webhooks, so this controller's updates do too.
    """

    def __init__(self, connection: Connection, recorder: Recorder, samples: Sequence[StoredSample]) -> None:
        self._connection = connection
        self._recorder = recorder
        self._remaining = [stored for stored in samples if stored.response]

    def reconcile(self) -> None:
        for stored in list(self._remaining):
            obj = _in_storage_version(stored)  # reading that version needs no conversion
            with suppress(RequestRefused):  # the audit log records the refusal
                live = self._connection.diagnostic_api.find(obj)
                if live is None:
                    self._remaining.remove(stored)
                elif is_terminating(live) or self._can_remove_finalizer_early(stored, live):
                    self._connection.api.patch(obj, {"metadata": {"finalizers": None}})

    def _can_remove_finalizer_early(self, stored: StoredSample, live: Object) -> bool:
        """Return True if the object's CRD is being deleted, and no webhook is left that could refuse the write.

        Removing the finalizer early saves time. Kubernetes finalizes five CRDs at a time, and takes 5 s for each CRD
        that has an object with a finalizer.
        """
        crd = self._recorder.latest_state(stored.sample.crd.obj)
        has_finalizers = bool(dig(live, "metadata", "finalizers"))
        return is_terminating(crd) and has_finalizers and not self._recorder.objects_of_kind(*CONFIGURATION_KINDS)


def dry_run_update(api: Api, obj: Object, update: SampleUpdate) -> None:
    """Send the update of a stored object as a dry run, and raise RequestRefused if it is not accepted."""
    api.request("PUT", api.path(obj), update.applied_to(api.get(obj)), query=STRICT_DRY_RUN)


def _in_storage_version(stored: StoredSample) -> Object:
    versions = stored.sample.crd.obj["spec"]["versions"]
    names = [version["name"] for version in versions if version.get("storage") and version.get("served")]
    name = names[0] if names else version_of(stored.sent_object)
    return stored.sent_object | {"apiVersion": f"{group_of(stored.sent_object)}/{name}"}
