"""Lets each GitOps tool correct drift, and records the fields that another controller then changes back."""

from collections.abc import Sequence

from hookrace.core import clock, events, phases
from hookrace.core.kube import describe
from hookrace.driver.waiter import Waiter
from hookrace.installers.base import Installer
from hookrace.installers.gitops.drift import Drift
from hookrace.lab.probing.traffic import ProbeTraffic
from hookrace.lab.servers.mount_refresh import MountRefresher
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import FIELD_MANAGER

# One correction may only transfer ownership of a field, so several rounds are needed to show a lasting conflict. The
# real tools pause longer between corrections: from seconds to minutes.
_ROUNDS = 3
_PAUSE_SECONDS = 1
# How long to wait for another controller to revert a field. A HorizontalPodAutoscaler acts every 15 s.
_REVERT_SECONDS = 20
_REQUESTS_PER_SECOND = 40


class DriftCorrection:
    """Runs a few rounds of drift correction while test requests are sent at a steady rate."""

    def __init__(self, recorder: Recorder, waiter: Waiter, traffic: ProbeTraffic, mounts: MountRefresher) -> None:
        self._recorder = recorder
        self._waiter = waiter
        self._traffic = traffic
        self._mounts = mounts

    def run(self, installers: Sequence[Installer], release: str, timeout: float) -> None:
        """Correct the drift that other controllers have caused. Do nothing if there is no such drift."""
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
        """Correct the drift, and return True if another controller reverts any of the corrected fields."""
        corrected = _contested_fields(installer)
        installer.correct_drift(corrected, timeout)
        began, fields = clock.monotonic(), {(drift.document.ref, drift.field) for drift in corrected}

        def find_reverted() -> list[Drift]:
            return [drift for drift in _contested_fields(installer) if (drift.document.ref, drift.field) in fields]

        if corrected:
            self._waiter.holds_within(_REVERT_SECONDS, find_reverted, poll=0.2)
        reverted = find_reverted()
        for drift in reverted:
            self._record(installer, drift, seconds=round(clock.monotonic() - began, 1))
        return bool(reverted)

    def _record(self, installer: Installer, drift: Drift, seconds: float) -> None:
        self._recorder.add(
            events.FieldTakenBack(
                lane="configuration",
                text=f"{' and '.join(drift.managers)} reverts {drift.field} of {describe(drift.document.obj)}",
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
    """Return the drifted fields that are owned by another field manager.

    Other drift is not a conflict between controllers. It comes from hookrace's own edits, or from the API server
    normalising a value.
    """
    contested = []
    for drift in installer.find_drift():
        managers = [manager for manager in drift.managers if manager not in (installer.field_manager, FIELD_MANAGER)]
        if managers:
            contested.append(drift._replace(managers=managers))
    return contested
