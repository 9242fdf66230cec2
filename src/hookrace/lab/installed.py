"""The handle on something that a lab has installed."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from hookrace import events
from hookrace.errors import InputError
from hookrace.lab import traffic
from hookrace.lab.documents import Documents
from hookrace.lab.parts import Parts
from hookrace.lab.prober import Prober
from hookrace.lab.servers import Servers
from hookrace.result import Event
from hookrace.subject.installable import Installable

TIMEOUT = 90
# A real server may fail on an object that hookrace made up. That must not keep the other webhooks from being tested.
_PATIENCE_SECONDS = 20


class Placed:
    """An install's parts in one lab."""

    def __init__(self, parts: Parts, install: Installable) -> None:
        self.install = install
        self.servers, self.prober = Servers(parts, install.servers), Prober(parts, install)
        self.documents = Documents(parts, install, self.servers)


class Installed:
    """What `lab.install` returns. A wait that reaches its `timeout`, in seconds, ends the variant as `stuck`."""

    def __init__(self, parts: Parts, placed: Callable[[], Placed]) -> None:
        self._state, self._waits, self._place = parts.state, parts.waits, placed

    @cached_property
    def _placed(self) -> Placed:
        return self._place()

    @property
    def exercised(self) -> list[str]:
        """The webhooks that have answered a probe, by the API server's own call counters."""
        return [each.name for each in self._placed.install.webhooks if each.key in self._placed.prober.witnesses]

    def wait_until_answering(self, timeout: float | None = TIMEOUT) -> None:
        """Wait until the servers are rolled out, real calls go through, and refused documents are in."""
        placed = self._placed
        with self._state.busy(timed=True):
            placed.servers.wait_until_up(timeout)
            for configuration in placed.install.configurations:
                self._waits.in_force(configuration, with_bundle=True, timeout=timeout)
            placed.prober.wait_until_answering(placed.install.probes.probes, timeout, _PATIENCE_SECONDS)
            self._waits.backlog.wait(timeout)

    def settle(self, *, with_bundle: bool = True) -> None:
        """Wait out the moment after an install, until the API server knows the endpoints and the configurations."""
        self._placed.servers.wait_for_endpoints()
        for configuration in self._placed.install.configurations:
            self._waits.in_force(configuration, with_bundle=with_bundle)

    def probe(self, *, own: bool = True) -> list[Event]:
        """Send each probe once, as a dry run. Without `own`, only those that speak for the system and bystanders."""
        prober = self._placed.prober
        probes = prober.usable or [each for each in self._placed.install.probes.probes if each.is_creation]
        with self._state.busy(timed=True):
            return [self._state.event(prober.send_and_record(each)) for each in probes if own or each.audience != "own"]

    def restart(self, timeout: float | None = TIMEOUT) -> None:
        """Roll the servers, as `kubectl rollout restart` does, and wait until only the new pods are left."""
        self._placed.servers.restart(timeout)
        self._placed.servers.wait_until_up(timeout)

    def stop(self, timeout: float | None = TIMEOUT) -> None:
        """Scale the servers to zero. Returns only once none can answer."""
        servers, prober = self._placed.servers, self._placed.prober
        self._state.record(events.Action(text="the servers are stopped", verb="stop"))
        servers.switch(on=False, timeout=timeout)
        servers.wait_until_told_to_stop(timeout)
        # A pod's object is a poor guide: with no grace period it goes first, and its own webhook can keep it for ever.
        if prober.witnesses:
            self._state.wait(prober.none_answers, "the webhooks to stop answering", "stop", timeout=timeout, poll=0.25)
        for server in () if prober.witnesses else self._placed.install.servers:
            servers.wait_until_gone(server.workload, "stop", timeout)

    def start(self, timeout: float | None = 10) -> None:
        """Scale the servers back. `wait_until_answering` waits for them."""
        self._placed.servers.switch(on=True, timeout=timeout)

    @contextmanager
    def stopped(self, timeout: float | None = TIMEOUT) -> Iterator[None]:
        """`stop` before the `with` block, and `start` after it."""
        self.stop(timeout)
        yield
        self.start()

    @contextmanager
    def steady_requests(self, per_second: float = 20) -> Iterator[None]:
        """Send probes to every exercised webhook for as long as the `with` block lasts."""
        prober, servers = self._placed.prober, self._placed.install.servers
        if not prober.witnesses:
            raise InputError(
                "steady_requests needs a webhook that has answered. See wait_until_answering and exercised."
            )
        turns, sent = itertools.cycle(prober.fewest()), []

        def send() -> None:
            probe = next(turns)
            sent.append(set(probe.aimed_at))
            prober.send(probe)

        try:
            with traffic.steady(self._state, send, per_second):
                yield
        finally:
            calls = Counter(each.key for keys in list(sent) for each in servers if keys.intersection(each.webhooks))
            text = ", ".join(f"{count} requests were for {key}" for key, count in calls.items())
            self._state.record(events.CallsSent(text=text, calls=calls))

    def apply_configurations_again(self) -> None:
        """By server-side apply, without force. A conflict over a namespaceSelector goes on the timeline."""
        self._placed.documents.apply_configurations_again()

    def uninstall(self, timeout: float = 45) -> None:
        """Delete the documents in file order, and wait until they are gone."""
        with self._state.busy(timed=True):
            self._placed.prober.delete_what_was_created()
            self._placed.documents.delete(timeout)
