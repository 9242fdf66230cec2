"""Why a real server lost calls as its pod stopped, from the times and the errors that were seen."""

from collections.abc import Sequence
from typing import NamedTuple

from hookrace.analysis import common_advice
from hookrace.checks.findings.evidence import Case, short
from hookrace.core import events
from hookrace.core.call_errors import CallError
from hookrace.install.plan import Server

# By then, kube-proxy sends a pod no new connections.
ENOUGH_SECONDS = 3
_KEPT_OPEN = "The API server goes on using its open connections, however long the pod lingers."
_LET_THEM_GO = "answer each call with `Connection: close`, and close what is left only once the calls have ceased"


class Stopping(NamedTuple):
    seen: str
    fix: str
    needs_time: bool  # so a preStop sleep helps
    evidence: list[events.ServerStopped]


def how_it_stopped(case: Case, server: Server, lost: Sequence[events.Admission]) -> Stopping | None:
    stops = [each for each in case.timeline.of(events.ServerStopped) if case.timeline.is_pod_of(each, server.ref)]
    if not stops or not lost:
        return None
    stop, pre_stop = min(stops, key=lambda each: each.listened), server.conduct.pre_stop
    since = f"SIGTERM, which followed a preStop hook of {pre_stop:g} s" if pre_stop else "SIGTERM"
    listened, ran = (max(each - pre_stop, 0) for each in (stop.listened, stop.ran))
    seen = f"The old pod listened for {listened:.1f} s after {since}, and exited after {ran:.1f} s."
    cut = [each for each in lost if each.call_error is CallError.CONNECTION_CLOSED]
    if stop.listened < ENOUGH_SECONDS and server.conduct.lingers < ENOUGH_SECONDS:
        more = f" After SIGTERM, {_LET_THEM_GO}." if cut else ""
        return Stopping(f"{seen} The API server said: {short(lost[0].error)}", common_advice.LINGER + more, True, stops)
    if not cut:
        return Stopping(
            f"{seen} The API server said: {short(lost[0].error)}", "Correct what the error names.", False, stops
        )
    # The exit is noticed a moment after the calls that it cuts off.
    at_exit = any(abs(call.t - each.t) < 1 for call in cut for each in stops) and ran >= 1
    what = "were still open when it exited" if at_exit else "it closed at SIGTERM"
    fix = f"{_KEPT_OPEN} After SIGTERM, {_LET_THEM_GO}."
    if not at_exit:
        fix += " In Go, Server.Shutdown and SetKeepAlivesEnabled(false) close idle connections at once."
    return Stopping(f"{seen} The calls were lost on connections that {what}: {short(cut[0].error)}", fix, False, stops)
