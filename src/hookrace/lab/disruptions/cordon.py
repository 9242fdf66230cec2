"""Keeps new pods off some nodes, as `kubectl cordon` does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hookrace.core import events
from hookrace.core.kube import reference
from hookrace.driver.writer import Writer
from hookrace.recording.recorder import Recorder

_WRITE_SECONDS = 60


@contextmanager
def cordoned(recorder: Recorder, writer: Writer, nodes: Sequence[str]) -> Iterator[None]:
    """Cordon the nodes before the block, and uncordon them after it."""

    def set_unschedulable(unschedulable: bool) -> None:
        for name in nodes:
            text = f"{name} is {'cordoned' if unschedulable else 'uncordoned'}"
            recorder.add(events.Action(lane="cluster", text=text))
            changes = {"spec": {"unschedulable": unschedulable}}
            writer.patch(reference("v1", "Node", name), changes, timeout=_WRITE_SECONDS)

    set_unschedulable(True)
    yield
    set_unschedulable(False)
