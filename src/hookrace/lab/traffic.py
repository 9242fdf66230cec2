"""Steady requests, to measure what a disruption loses."""

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from hookrace.cluster.api import Api, Refused
from hookrace.core import events, labels
from hookrace.driver.state import LabState
from hookrace.install.probes import Probe
from hookrace.lab.deployed import Deployed
from hookrace.lab.port_scanner import Watching
from hookrace.lab.shutdown_tracker import Stops

# Several clients, so that one hanging call does not hide the rest of a gap.
_CLIENTS = 4
# These send as fast as they can, from just before a real server gets SIGTERM until it exits.
_DENSE_CLIENTS = 8
_WARMING_SECONDS, _LEAD_SECONDS, _LONGEST_SECONDS = 1, 0.5, 20


@contextmanager
def steady(state: LabState, send: Callable[[], object], per_second: float) -> Iterator[None]:
    done, sent = threading.Event(), [0] * _CLIENTS

    def client(number: int) -> None:
        pause = number / per_second
        while not done.wait(pause) and not state.closed.is_set():
            with suppress(Refused):  # the audit log has it
                send()
            sent[number] += 1
            pause = _CLIENTS / per_second

    state.record(events.Action(text=f"steady requests begin, up to {per_second:g} a second"))
    clients = [state.in_background(partial(client, number)) for number in range(_CLIENTS)]
    try:
        yield
    finally:
        done.set()
    with state.busy(timed=True):
        for thread in clients:
            thread.join()
    state.record(events.SteadyEnded(text=f"steady requests end, after {sum(sent)}", sent=sum(sent)))


@contextmanager
def of_probes(
    state: LabState, deployed: Deployed, probes: Sequence[Probe], per_second: float, earlier: Deployed | None = None
) -> Iterator[None]:
    """Each in turn. How many were for each server goes on the timeline. `earlier` has the pods of an upgrade."""
    turns, sent, servers = itertools.cycle(probes), list[Probe](), deployed.install.servers

    def send(probe: Probe | None, api: Api) -> None:
        if probe:
            sent.append(probe)
            deployed.prober.send(probe, api)

    stops = Stops(state, (earlier or deployed).servers)
    try:
        with (
            steady(state, lambda: send(next(turns, None), state.probe_api), per_second),
            _dense_around_stops(state, stops, deployed.watching, probes, send),
        ):
            yield
    finally:
        calls = Counter(
            each.key for probe in list(sent) for each in servers if set(probe.aimed_at) & set(each.webhooks)
        )
        text = ", ".join(f"{count} requests were for {key}" for key, count in calls.items())
        state.record(events.CallsSent(text=text, calls=calls))


@contextmanager
def _dense_around_stops(
    state: LabState, stops: Stops, watching: Watching, probes: Sequence[Probe], send: Callable[[Probe, Api], None]
) -> Iterator[None]:
    """A real server can lose just the calls of the millisecond in which it closes its connections."""
    done, api = threading.Event(), state.cluster.api.as_agent(f"{labels.DENSE_AGENT}/{state.id}")
    # A first burst has the API server open connections to the old pods, as a busy cluster's would have.
    warm = time.time() + _WARMING_SECONDS

    def due() -> Sequence[Probe]:
        now = time.time()
        stopping = {
            key
            for server, told in list(stops.told.values())
            if -_LEAD_SECONDS < now - told - server.conduct.pre_stop < _LONGEST_SECONDS
            for key in server.webhooks
        }
        return probes if now < warm else [each for each in probes if stopping.intersection(each.aimed_at)]

    def client() -> None:
        while not done.is_set() and not state.closed.is_set():
            if not (wanted := due()):
                done.wait(0.02)
                continue
            with suppress(Refused):  # the audit log has it
                send(random.choice(wanted), api)

    def look() -> None:
        while not done.is_set() and not state.closed.is_set():
            revision = state.recorder.revision
            stops.look()
            watching.look_at_those_newly_ready()
            state.recorder.wait_for_change(revision, 0.2)

    threads = [state.in_background(each) for each in (look, *[client] * _DENSE_CLIENTS)] if stops else []
    try:
        state.sleep(_WARMING_SECONDS if threads else 0)
        yield
        state.within(_LEAD_SECONDS * 4, lambda: not stops.told)
    finally:
        done.set()
    with state.busy(timed=True):
        for thread in threads:
            thread.join()
