"""An install's Jobs: whether one that runs as written keeps failing, and whether all have ended."""

from collections.abc import Sequence

from hookrace.cluster.api import is_call_failure
from hookrace.core import events
from hookrace.core.errors import NotInstallable
from hookrace.core.kube import Object, describe, dig, has_condition, namespace_of
from hookrace.driver.state import LabState
from hookrace.install.installable import Installable
from hookrace.installers.apply_errors import Refusal
from hookrace.installers.apply_status import rejection_of

# With the kubelet's backoff, the third exit comes after about 15 s, and the fifth after about 80 s.
_EXITS = 3
_MORE_FOR_WHAT_MAY_COME = 2
_ENDING_SECONDS = 45
_EXITS_AT_THE_END = 2


class Jobs:
    def __init__(self, state: LabState, install: Installable) -> None:
        self._state, stand_ins = state, install.plan.stand_ins
        self._with_commands = [stand_in for stand_in in stand_ins if stand_in.runs_its_command]
        jobs = (each.workload for each in stand_ins if each.workload.obj["kind"] == "Job" and not each.workload.hooks)
        self._plain = list({each.ref: each.obj for each in jobs}.values())

    def failing(self, exits: int, *, may_wait: bool = True) -> Refusal | None:
        """A Job with a container that has failed so many times in a row, and not for want of a webhook.

        Each container is counted alone, since an init container passes before each failure of the next container.
        """
        recorder = self._state.recorder
        owners = {each.ref: each.owner for each in recorder.of(events.PodCreated)} if self._with_commands else {}
        for stand_in in self._with_commands:
            job = stand_in.workload
            own = [
                each
                for each in recorder.of(events.ContainerExited)
                if (each.namespace, owners.get(each.ref)) == (namespace_of(job.obj), describe(job.obj))
                and each.container == stand_in.container["name"]
            ]
            if words := why_it_keeps_failing(own, exits, may_wait=may_wait):
                return Refusal(job, words)
        return None

    def give_up_on_one(self, exits: int = _EXITS, *, may_wait: bool = True) -> None:
        if found := self.failing(exits, may_wait=may_wait):
            self._state.record(rejection := rejection_of(*found, by="its own container"))
            raise NotInstallable(f"{rejection.text}. Correct it and run it again.")

    def wait_until_ended(self) -> None:
        def ended() -> bool:
            self.give_up_on_one()
            live = [found for each in self._plain if (found := self._state.api.find(each))]
            if any(has_condition(each, "Failed") for each in live):
                self.give_up_on_one(exits=1)
            return all(map(_has_ended, live))

        if not self._state.within(_ENDING_SECONDS, ended, poll=0.3):
            # A Job's new pods back off for 10, 20 and 40 s, so one that only fails may not have had all its tries.
            self.give_up_on_one(_EXITS_AT_THE_END, may_wait=False)

    def let_time_pass(self) -> None:
        """An upgrade comes long after the install, when each Job with a time to live is gone."""
        for job in self._plain:
            live = self._state.api.find(job)
            if live and _has_ended(live) and dig(live, "spec", "ttlSecondsAfterFinished") is not None:
                self._state.record(events.Action(text=f"{describe(job)} is deleted, as its time to live would have it"))
                self._state.uncounted_api.delete(job)


def why_it_keeps_failing(exits: Sequence[events.ContainerExited], times: int, *, may_wait: bool = True) -> str:
    """Its last words. Empty if another try may still pass."""
    words = next((" ".join(each.log) for each in reversed(exits) if each.log), "it gave no reason")
    needed = times + (_MORE_FOR_WHAT_MAY_COME if may_wait and "not found" in words and times > 1 else 0)
    in_a_row = len(exits) >= needed and all(each.bad for each in exits[-needed:])
    return words if in_a_row and not is_call_failure(words) else ""


def _has_ended(job: Object) -> bool:
    return any(has_condition(job, each) for each in ("Complete", "Failed", "Suspended"))
