"""Explains why a real server lost calls as its pod stopped, from the times and the errors that were observed."""

from collections.abc import Sequence
from dataclasses import dataclass

from hookrace.analysis import common_advice
from hookrace.checks.common.gaps import gap_lengths
from hookrace.checks.common.phrases import CORRECT_THE_ERROR, quote_call_error
from hookrace.checks.framework.evidence import Evidence
from hookrace.core import events
from hookrace.core.error_classifier import CallError
from hookrace.install.plan import Server

# After this long, kube-proxy sends a terminating pod no new connections.
_ENDPOINT_REMOVAL_SECONDS = 3
# A server closes its connections within milliseconds. On a busy machine, the calls on them take longer to fail.
_CLOSING_CONNECTIONS_SECONDS = 1
_NEEDS_A_BURST = (
    "No connection was refused. Only a call that is sent in that moment fails, and hookrace sent a burst of calls to "
    "hit the moment."
)
_DRAIN_CONNECTIONS = (
    "After SIGTERM, make the server send `Connection: close` with each response, and close the remaining connections "
    "only after calls have stopped arriving."
)


@dataclass(frozen=True)
class ObservedShutdown:
    """How a real server stopped, and what would keep it from losing calls."""

    description: str
    advice: str
    events: list[events.ServerStopped]
    needs_pre_stop_sleep: bool = False
    needs_a_burst: bool = False  # True if the gap is so narrow that usual traffic would hardly ever fall into it.


def observed_shutdown(evidence: Evidence, server: Server, lost: Sequence[events.Admission]) -> ObservedShutdown | None:
    """Return how the server's shutdown lost these calls. Only the shutdown of a real server is measured."""
    stops = evidence.pod_events(server, events.ServerStopped)
    if not stops or not lost:
        return None
    quickest, pre_stop = min(stops, key=lambda stop: stop.listened), server.lifecycle.pre_stop_seconds
    listening_seconds, running_seconds = max(quickest.listened - pre_stop, 0), max(quickest.ran - pre_stop, 0)
    signal = f"SIGTERM, which followed a preStop hook of {pre_stop:g} s" if pre_stop else "SIGTERM"
    times = (
        f"The old pod kept listening for {listening_seconds:.1f} s after {signal}, "
        f"and exited after {running_seconds:.1f} s."
    )
    with_first_error = f"{times} The API server reported: {quote_call_error(lost[0].error)}"
    cut_off = [call for call in lost if call.call_error is CallError.CONNECTION_CLOSED]

    if (
        quickest.listened < _ENDPOINT_REMOVAL_SECONDS
        and server.lifecycle.serving_seconds_after_deletion < _ENDPOINT_REMOVAL_SECONDS
    ):
        advice = f"{common_advice.DELAY_SHUTDOWN} {_DRAIN_CONNECTIONS}" if cut_off else common_advice.DELAY_SHUTDOWN
        return ObservedShutdown(with_first_error, advice, stops, needs_pre_stop_sleep=True)
    if not cut_off:
        return ObservedShutdown(with_first_error, CORRECT_THE_ERROR, stops)

    advice = (
        "A longer shutdown delay does not help, because the API server keeps using its open connections to the old "
        f"pod. {_DRAIN_CONNECTIONS}"
    )
    # The exit is recorded slightly later than the calls that it interrupts, so allow a difference of 1 s.
    if running_seconds >= 1 and any(abs(call.t - stop.t) < 1 for call in cut_off for stop in stops):
        connections = "were still open when the server exited"
    else:
        connections = "the server closed when it received SIGTERM"
        advice += " In Go, Server.Shutdown and SetKeepAlivesEnabled(false) close idle connections at once."
    description = f"{times} The calls failed on connections that {connections}: {quote_call_error(cut_off[0].error)}"
    if len(cut_off) == len(lost) and max(gap_lengths(lost)) < _CLOSING_CONNECTIONS_SECONDS:
        advice = f"No fix is needed unless every single call must succeed. {advice}"
        return ObservedShutdown(f"{description} {_NEEDS_A_BURST}", advice, stops, needs_a_burst=True)
    return ObservedShutdown(description, advice, stops)
