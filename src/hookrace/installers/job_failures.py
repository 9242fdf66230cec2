"""Finds a Job of the install that keeps failing. A deploy tool would wait for such a Job until its timeout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hookrace.core import events
from hookrace.core.kube import describe, namespace_of
from hookrace.installers.apply_errors import ApplyError
from hookrace.manifests.manifest import Document
from hookrace.recording.recorder import Recorder

# A container that reports "not found" is allowed this many extra failures, because the missing object may still be
# created.
_EXTRA_EXITS_FOR_A_MISSING_OBJECT = 2


@dataclass(frozen=True)
class JobContainer:
    """A container of a Job that runs the user's real command, and not a simulation of it."""

    document: Document
    container_name: str


class JobFailures:
    """Reads the exits of an install's Job containers from the recorder."""

    def __init__(self, recorder: Recorder, containers: Iterable[JobContainer]) -> None:
        self._recorder = recorder
        self._containers = list(containers)

    def find_failing(self, exits: int, *, may_wait: bool = True) -> ApplyError | None:
        """Return an error with the last output of a Job container that has failed `exits` times in a row, or None.

        Containers are counted separately, because an init container succeeds before each failure of the main container.
        With `may_wait`, a container that reports a missing object must fail more often before it is reported.
        """
        if not self._containers:
            return None
        pod_owners = {created.ref: created.owner for created in self._recorder.events(events.PodCreated)}
        all_exits = self._recorder.events(events.ContainerExited)
        for container in self._containers:
            job = container.document.obj
            own_exits = [
                exited
                for exited in all_exits
                if exited.namespace == namespace_of(job)
                and pod_owners.get(exited.ref) == describe(job)
                and exited.container == container.container_name
            ]
            if error := _permanent_error(container.document, own_exits, exits, may_wait):
                return error
        return None


def _permanent_error(
    job: Document, exits: Sequence[events.ContainerExited], failures_needed: int, may_wait: bool
) -> ApplyError | None:
    """Return the error of a container with these exits, or None if its next restart may still succeed."""
    last_output = next(
        (" ".join(exited.log) for exited in reversed(exits) if exited.log), "the container printed no output"
    )
    error = ApplyError.parse(job, last_output)
    if error.classified.call_failed:
        return None  # The Job fails only because a webhook is not up yet.
    if may_wait and error.object_not_found and failures_needed > 1:
        failures_needed += _EXTRA_EXITS_FOR_A_MISSING_OBJECT
    keeps_failing = len(exits) >= failures_needed and all(exited.bad for exited in exits[-failures_needed:])
    return error if keeps_failing else None
