"""Lets each GitOps tool correct drift, and sees whether another writer takes the field back."""

import time

from hookrace.core import events
from hookrace.core.kube import describe
from hookrace.driver.state import LabState
from hookrace.installers.gitops.drift import Drift
from hookrace.installers.installer import Tool
from hookrace.lab import traffic
from hookrace.lab.deployed import Deployed
from hookrace.stand_ins.external_certificates import MANAGER

# One correction may be a hand-over. The real tools wait longer between two: seconds to minutes.
_ROUNDS = 3
_TAKE_BACK_SECONDS = 20  # an autoscaler looks every 15 s
_PER_SECOND = 40
_CALM_SECONDS = 1


def correct(state: LabState, deployed: Deployed, timeout: float) -> None:
    if not (tools := [each for each in deployed.in_focus if _drift_of(each)]):
        return
    state.record(events.Action(text="drift is corrected", verb="heal", release=deployed.focus))
    with traffic.of_probes(state, deployed, deployed.prober.fewest(), _PER_SECOND):
        for tool in tools:
            for _ in range(_ROUNDS):
                if not _is_taken_back(state, tool, timeout):
                    break
                state.sleep(_CALM_SECONDS)
    # The other writer may have rewritten a Secret that the pods have mounted meanwhile.
    state.writer.touch(pod for _, pod in deployed.servers.pods)


def _is_taken_back(state: LabState, tool: Tool, timeout: float) -> bool:
    corrected = _drift_of(tool)
    tool.correct(corrected, timeout)
    began, fields = time.monotonic(), {(each.document.ref, each.field) for each in corrected}

    def taken_back() -> list[Drift]:
        return [each for each in _drift_of(tool) if (each.document.ref, each.field) in fields]

    state.within(_TAKE_BACK_SECONDS, lambda: not corrected or taken_back(), poll=0.2)
    for document, field, managers in (again := taken_back()):
        state.record(
            events.FieldTakenBack(
                lane="configuration",
                text=f"{' and '.join(managers)} takes {field} of {describe(document.obj)} back",
                bad=True,
                field=field,
                program=tool.program,
                managers=managers,
                seconds=round(time.monotonic() - began, 1),
                file=document.file,
                line=document.line,
                **events.about(document.obj),
            )
        )
    return bool(again)


def _drift_of(tool: Tool) -> list[Drift]:
    """Only where another writer has the field. hookrace lets go of what it edits, and the API server only respells."""
    found = (
        each._replace(managers=[one for one in each.managers if one not in (tool.field_manager, MANAGER)])
        for each in tool.drift()
    )
    return [each for each in found if each.managers]
