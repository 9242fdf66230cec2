"""The one installer: it writes objects phase by phase, and passes each phase's gate before the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hookrace import events
from hookrace.definition.ordering import FILE_ORDER, Ordering, Phase, split
from hookrace.kube import CONFIGURATION_KINDS, Object, describe, namespace_of
from hookrace.lab.parts import Parts

_NAMES_SHOWN = 8
_ASKING_SECONDS = 90  # not the deadline, which a second install may begin after


@dataclass(frozen=True)
class Steps:
    """What differs between a user's files and a scenario's own objects."""

    write: Callable[[Object], None]
    wait_ready: Callable[[Object], None]
    is_server: Callable[[Object], bool]
    wait_for_proof: Callable[[], None]


def install(parts: Parts, objects: Sequence[Object], ordering: Ordering, steps: Steps) -> None:
    state, backlog = parts.state, parts.waits.backlog
    state.start_clock("install")
    unconfirmed: list[Object] = []
    for phase, members in split(ordering, objects):
        name = phase.name or str(phase)
        state.record(events.PhaseStarted(text=f"phase {name}: {_listed(members)}"))
        for obj in members:
            seen = len(state.recorder.observed)
            steps.write(obj)
            if phase is FILE_ORDER and obj not in backlog:
                _see_through(parts, obj, seen, steps)
        unconfirmed += [each for each in members if each["kind"] in CONFIGURATION_KINDS]
        if phase.gate != "none":
            _pass_gate(parts, phase, members, unconfirmed, steps)
            state.record(events.GatePassed(text=f"phase {name} passes its gate ({phase.gate})"))


def _pass_gate(parts: Parts, phase: Phase, members: list[Object], unconfirmed: list[Object], steps: Steps) -> None:
    parts.waits.backlog.wait(None, among=members)
    for obj in members:
        steps.wait_ready(obj)
    while unconfirmed and phase.gate in ("in-force", "mutating"):
        parts.waits.in_force(unconfirmed.pop())
    if phase.gate == "mutating":
        steps.wait_for_proof()


def _see_through(parts: Parts, obj: Object, seen: int, steps: Steps) -> None:
    """Milliseconds would decide what follows a configuration or a server, so each takes effect first."""
    if obj["kind"] in CONFIGURATION_KINDS:
        parts.waits.in_force(obj)
    elif steps.is_server(obj):
        server, recorder = parts.state.owned(obj), parts.state.recorder

        def asked() -> bool:
            attempts = recorder.of(events.Admission, seen)
            return any(each.creates_a_pod and each.namespace == namespace_of(server) for each in attempts) or any(
                each.call_failed and each.resource == "replicasets" for each in attempts
            )

        if not parts.waits.pods_of(server):
            what = f"{describe(server)} to ask for a pod"
            parts.state.wait(asked, what, "server-pod", about=server, timeout=_ASKING_SECONDS)


def _listed(objects: Sequence[Object]) -> str:
    names = ", ".join(map(describe, objects[:_NAMES_SHOWN])) or "nothing to write"
    return f"{names} and {len(objects) - _NAMES_SHOWN} more" if len(objects) > _NAMES_SHOWN else names
