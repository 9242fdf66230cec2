"""Lets each GitOps tool correct drift, and records the fields that another writer then takes back."""

from collections.abc import Sequence

from hookrace.core import clock, events, phases
from hookrace.core.kube import describe
from hookrace.driver.waiter import Waiter
from hookrace.installers.base import Installer
from hookrace.installers.gitops.drift import Drift
from hookrace.lab.probing.traffic import ProbeTraffic
from hookrace.lab.servers.mount_refresh import MountRefresher
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import MANAGER

# A single correction may only hand a field over. The real tools pause longer between two: seconds to minutes.
_ROUNDS = 3
_PAUSE_SECONDS = 1
_TAKE_BACK_SECONDS = 20  # an autoscaler acts every 15 s
_REQUESTS_PER_SECOND = 40


class DriftCorrection:
    """Runs a few rounds of correction under steady requests."""

    def __init__(self, recorder: Recorder, waiter: Waiter, traffic: ProbeTraffic, mounts: MountRefresher) -> None:
        self._recorder = recorder
        self._waiter = waiter
        self._traffic = traffic
        self._mounts = mounts

    def run(self, installers: Sequence[Installer], release: str, timeout: float) -> None:
        """Do nothing if no installer finds drift that another writer has caused."""
        drifted = [installer for installer in installers if _contested_fields(installer)]
        if not drifted:
            return
        self._recorder.open_phase(phases.SELF_HEAL, "drift is corrected", release=release)
        with self._traffic.sending(_REQUESTS_PER_SECOND):
            for installer in drifted:
                for _ in range(_ROUNDS):
                    if not self._correct_once(installer, timeout):
                        break
                    self._waiter.sleep(_PAUSE_SECONDS)
        self._mounts.refresh_now()  # the other writer may have rewritten a Secret that the pods have mounted

    def _correct_once(self, installer: Installer, timeout: float) -> bool:
        """Correct the drift, and return True if another writer takes any of the fields back."""
        corrected = _contested_fields(installer)
        installer.correct_drift(corrected, timeout)
        began, fields = clock.monotonic(), {(drift.document.ref, drift.field) for drift in corrected}

        def find_taken_back() -> list[Drift]:
            return [drift for drift in _contested_fields(installer) if (drift.document.ref, drift.field) in fields]

        if corrected:
            self._waiter.holds_within(_TAKE_BACK_SECONDS, find_taken_back, poll=0.2)
        taken_back = find_taken_back()
        for drift in taken_back:
            self._record(installer, drift, seconds=round(clock.monotonic() - began, 1))
        return bool(taken_back)

    def _record(self, installer: Installer, drift: Drift, seconds: float) -> None:
        self._recorder.add(
            events.FieldTakenBack(
                lane="configuration",
                text=f"{' and '.join(drift.managers)} takes {drift.field} of {describe(drift.document.obj)} back",
                bad=True,
                field=drift.field,
                program=installer.tool.display_name,
                managers=drift.managers,
                seconds=seconds,
                file=drift.document.file,
                line=drift.document.line,
                **events.about(drift.document.obj),
            )
        )


def _contested_fields(installer: Installer) -> list[Drift]:
    """Return the drift that another field manager owns.

    Other drift is no fight: hookrace gives up the fields that it edits, and the API server only normalises values.
    """
    contested = []
    for drift in installer.find_drift():
        managers = [manager for manager in drift.managers if manager not in (installer.field_manager, MANAGER)]
        if managers:
            contested.append(drift._replace(managers=managers))
    return contested
