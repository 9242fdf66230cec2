"""Sends test requests (probes) continuously through an install's webhooks during a disruption."""

import itertools
import random
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core import clock, events, labels
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.waiter import Waiter
from hookrace.install.probes import Probe
from hookrace.lab.probing.probe_sender import ProbeSender
from hookrace.lab.probing.steady_requests import steady_requests
from hookrace.lab.probing.webhook_status import WebhookStatus
from hookrace.lab.servers.port_scanner import PortScanner
from hookrace.lab.servers.server_set import ServerSet
from hookrace.lab.servers.shutdown_tracker import ShutdownTracker
from hookrace.recording.recorder import Recorder

# A burst lasts from just before a real server gets SIGTERM until it exits. Its clients send as fast as they can.
_BURST_CLIENTS = 8
_BURST_LEAD_SECONDS = 0.5
_MAX_BURST_SECONDS = 20
# A warm-up burst makes the API server open connections to the old pods, as it would have on a busy cluster.
_WARM_UP_SECONDS = 1
# After the disruption, how long to wait for the last old pod's process to exit.
_LAST_EXIT_SECONDS = 2


class ProbeTraffic:
    """Sends probes at a steady rate, and in a burst whenever a real server shuts down.

    A real server may drop calls only during the millisecond in which it closes its connections. A steady rate would
    usually miss that moment, but a burst does not.
    """

    def __init__(
        self,
        connection: Connection,
        recorder: Recorder,
        waiter: Waiter,
        background: BackgroundTasks,
        servers: ServerSet,
        sender: ProbeSender,
        status: WebhookStatus,
        ports: PortScanner,
    ) -> None:
        self._connection = connection
        self._recorder = recorder
        self._waiter = waiter
        self._background = background
        self._servers = servers
        self._sender = sender
        self._status = status
        self._ports = ports

    @contextmanager
    def sending(
        self, per_second: float, probes: Sequence[Probe] | None = None, replaced_servers: ServerSet | None = None
    ) -> Iterator[None]:
        """Send probes in rotation while the `with` block runs, and then record how many targeted each server.

        By default, the probes cover every webhook that has answered. In an upgrade, `replaced_servers` holds the
        servers of the earlier version, whose pods will shut down.
        """
        if probes is None:
            probes = self._status.covering_probes()
        sent: list[Probe] = []
        probe_cycle = itertools.cycle(probes)

        def send_next() -> None:
            if probes:
                self._send(next(probe_cycle), self._connection.probe_api, sent)

        tracker = ShutdownTracker(self._connection, self._recorder, self._background, replaced_servers or self._servers)
        try:
            with (
                steady_requests(self._recorder, self._waiter, self._background, send_next, per_second),
                self._bursts(tracker, probes, sent),
            ):
                yield
        finally:
            self._record_calls(list(sent))

    @contextmanager
    def _bursts(self, tracker: ShutdownTracker, probes: Sequence[Probe], sent: list[Probe]) -> Iterator[None]:
        if not tracker.is_any_pod_running:
            yield
            return
        done, warm_until = threading.Event(), clock.now() + _WARM_UP_SECONDS
        client = partial(self._run_burst_client, done, tracker, probes, sent, warm_until)
        threads = [self._background.start(partial(self._watch_pods, done, tracker))]
        threads += [self._background.start(client) for _ in range(_BURST_CLIENTS)]
        try:
            self._waiter.sleep(_WARM_UP_SECONDS)
            yield
            self._waiter.holds_within(_LAST_EXIT_SECONDS, lambda: not tracker.shutdowns)
        finally:
            done.set()
        with self._waiter.blocking_call(has_own_timeout=True):
            for thread in threads:
                thread.join()

    def _watch_pods(self, done: threading.Event, tracker: ShutdownTracker) -> None:
        while not done.is_set() and not self._background.closed.is_set():
            deployed_version = self._recorder.change_count
            tracker.follow_terminating_pods()
            self._ports.check_newly_ready_pods()
            self._recorder.wait_for_change(deployed_version, 0.2)

    def _run_burst_client(
        self,
        done: threading.Event,
        tracker: ShutdownTracker,
        probes: Sequence[Probe],
        sent: list[Probe],
        warm_until: float,
    ) -> None:
        api = self._connection.api_with_user_agent(labels.PROBE_STREAM_USER_AGENT)
        while not done.is_set() and not self._background.closed.is_set():
            due = probes if clock.now() < warm_until else _probes_for_stopping_servers(tracker, probes)
            if due:
                with suppress(RequestRefused):  # the audit log records the refusal
                    self._send(random.choice(due), api, sent)
            else:
                clock.wait(done, 0.02)

    def _send(self, probe: Probe, api: Api, sent: list[Probe]) -> None:
        sent.append(probe)
        self._sender.send(probe, api)

    def _record_calls(self, sent: Sequence[Probe]) -> None:
        calls: Counter[str] = Counter()
        for probe in sent:
            calls.update(
                server.key for server in self._servers.all if set(probe.target_webhook_keys) & set(server.webhook_keys)
            )
        text = ", ".join(f"{count} requests were sent to {key}" for key, count in calls.items())
        self._recorder.add(events.CallsSent(text=text, calls=calls))


def _probes_for_stopping_servers(tracker: ShutdownTracker, probes: Sequence[Probe]) -> list[Probe]:
    keys: set[str] = set()
    for server, began in tracker.shutdowns:
        since_sigterm = clock.now() - began - server.lifecycle.pre_stop_seconds
        if -_BURST_LEAD_SECONDS < since_sigterm < _MAX_BURST_SECONDS:
            keys.update(server.webhook_keys)
    return [probe for probe in probes if keys.intersection(probe.target_webhook_keys)]
