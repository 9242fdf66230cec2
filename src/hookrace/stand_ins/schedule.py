"""When each write of a stand-in controller falls due."""

import time
from collections.abc import Callable, Hashable
from contextlib import suppress

from hookrace.cluster.api import Refused
from hookrace.core import events
from hookrace.core.kube import Object, ObjectRef, describe, dig
from hookrace.driver.state import LabState

Due = dict[Hashable, float | None]  # None once done

_RETRY_SECONDS = 1
_NOTICEABLY_LATE = 1.5


class Schedule:
    def __init__(self, state: LabState, due: Due) -> None:
        self._state, self._due = state, due

    def after(
        self, lag: float, obj: Object, detail: Hashable, act: Callable[[Object], None], allowed: bool = True
    ) -> bool:
        """Act once, `lag` seconds after first being asked to. True when that is done."""
        job = _job(obj, detail)
        due = self._due.setdefault(job, time.time() + lag)
        if due is None:
            return True
        if not allowed:
            self._due[job] = max(due, time.time())
        elif time.time() >= due:
            self._due[job] = time.time() + _RETRY_SECONDS
            with suppress(Refused):  # the audit log has it
                act(obj)
                self._due[job] = None
                if (late := time.time() - due) > _NOTICEABLY_LATE and lag >= 1:
                    text = f"the stand-in issuer served {describe(obj)} {late:.0f} s later than told to"
                    self._state.record(events.RanLate(text=text))
        return self._due[job] is None

    def is_done(self, obj: Object, detail: Hashable) -> bool:
        return self._due.get(_job(obj, detail), 0) is None

    @property
    def seconds_to_next(self) -> float | None:
        return min((left for due in list(self._due.values()) if due and (left := due - time.time()) > 0), default=None)


def _job(obj: Object, detail: Hashable) -> Hashable:
    """An object that is written again has a new generation, and may have lost what we put there."""
    metadata = obj["metadata"]
    return (
        ObjectRef.of(obj),
        metadata.get("uid"),
        metadata.get("generation") or dig(metadata, "resourceVersion"),
        detail,
    )
