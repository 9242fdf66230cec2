"""The matrix's tool: it writes objects phase by phase, and passes each phase's gate before the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hookrace.core import events
from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe
from hookrace.core.scenario_spec.install_orderings import FILE_ORDER, Ordering, Phase, split
from hookrace.driver.state import LabState
from hookrace.driver.waits import Waits

_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Steps:
    """What differs between a user's files and a scenario's own objects."""

    write: Callable[[Object], None]
    wait_ready: Callable[[Object], None]
    is_server: Callable[[Object], bool]
    wait_for_proof: Callable[[], None]


def install(state: LabState, waits: Waits, objects: Sequence[Object], ordering: Ordering, steps: Steps) -> None:
    state.start_clock("install")
    unconfirmed: list[Object] = []
    for phase, members in split(ordering, objects):
        name = phase.name or str(phase)
        state.record(events.PhaseStarted(text=f"phase {name}: {_listed(members)}"))
        for obj in members:
            seen = len(state.recorder.observed)
            steps.write(obj)
            # Milliseconds would decide what follows a configuration or a server, so each takes effect first.
            if phase is FILE_ORDER and obj["kind"] in CONFIGURATION_KINDS:
                waits.in_force(obj)
            elif phase is FILE_ORDER and steps.is_server(obj):
                waits.asks_for_a_pod(obj, seen)
        unconfirmed += [each for each in members if each["kind"] in CONFIGURATION_KINDS]
        if phase.gate != "none":
            _pass_gate(waits, phase, members, unconfirmed, steps)
            state.record(events.GatePassed(text=f"phase {name} passes its gate ({phase.gate})"))


def _pass_gate(waits: Waits, phase: Phase, members: list[Object], unconfirmed: list[Object], steps: Steps) -> None:
    waits.backlog.wait(None, among=members)
    for obj in members:
        steps.wait_ready(obj)
    while unconfirmed and phase.gate in ("in-force", "mutating"):
        waits.in_force(unconfirmed.pop())
    if phase.gate == "mutating":
        steps.wait_for_proof()


def _listed(objects: Sequence[Object]) -> str:
    names = ", ".join(map(describe, objects[:_NAMES_SHOWN])) or "nothing to write"
    return f"{names} and {len(objects) - _NAMES_SHOWN} more" if len(objects) > _NAMES_SHOWN else names
