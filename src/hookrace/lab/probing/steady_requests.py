"""Sends requests at a steady rate, to measure how many fail during a disruption."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from hookrace.cluster.api import RequestRefused
from hookrace.core import clock, events
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.waiter import Waiter
from hookrace.recording.recorder import Recorder

# Use several clients, so that requests continue during an outage even if one call hangs.
_CLIENTS = 4


@contextmanager
def steady_requests(
    recorder: Recorder, waiter: Waiter, background: BackgroundTasks, send: Callable[[], object], per_second: float
) -> Iterator[None]:
    """Call `send` up to `per_second` times a second for as long as the block lasts."""
    done = threading.Event()
    sent_by_client = [0] * _CLIENTS

    def run_client(number: int) -> None:
        pause = number / per_second  # the clients take turns
        while not clock.wait(done, pause) and not background.closed.is_set():
            with suppress(RequestRefused):  # the audit log records the refusal
                send()
            sent_by_client[number] += 1
            pause = _CLIENTS / per_second

    recorder.add(events.Action(text=f"steady requests begin, up to {per_second:g} a second"))
    clients = [background.start(partial(run_client, number)) for number in range(_CLIENTS)]
    try:
        yield
    finally:
        done.set()
    with waiter.blocking_call(has_own_timeout=True):
        for client in clients:
            client.join()
    sent = sum(sent_by_client)
    recorder.add(events.SteadyRequestsEnded(text=f"steady requests end, after {sent} requests", sent=sent))
