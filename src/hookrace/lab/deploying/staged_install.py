"""Runs the user's deploy tools, each once the batches that it waits for are applied and their webhooks answer.

A batch is what one deploy tool applies at one time. A release has one more batch for each `--then` part, and for the
webhook configurations that its servers register.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing

from hookrace.driver.waiter import Waiter
from hookrace.installers.base import Installer
from hookrace.installers.steps import POLL_SECONDS, WAITS_OF_THE_TOOL, YieldReason
from hookrace.lab.deploying.prerequisite_order import PrerequisiteOrder
from hookrace.lab.deploying.stage_gate import StageGate
from hookrace.lab.probing.prober import Prober
from hookrace.lab.servers.startup_failures import StartupFailures

_RunningInstalls = dict[Installer, Iterator[YieldReason]]


class StagedInstall:
    """Starts each batch once the webhooks of the batches that it waits for answer."""

    def __init__(self, waiter: Waiter, gate: StageGate, prober: Prober, failures: StartupFailures) -> None:
        self._waiter = waiter
        self._gate = gate
        self._prober = prober
        self._failures = failures

    def install(
        self, installers: Sequence[Installer], timeout: float, *, wait_for_other_releases: bool, send_probes: bool
    ) -> None:
        """Run each installer's install to its end.

        Without `wait_for_other_releases`, a batch waits only for earlier parts of its own release.
        With `send_probes`, test requests that imitate Kubernetes components and unrelated applications are sent each
        time a webhook configuration takes effect.
        """
        order = PrerequisiteOrder(installers, wait_for_other_releases=wait_for_other_releases)
        unstarted = list(installers)
        running: _RunningInstalls = {}
        has_new_configuration = False
        # Closing an unfinished install's generator stops the process of its deploy tool.
        with ExitStack() as installs:
            while unstarted or running:
                installer = order.next_to_start(unstarted, running)
                if installer is None:
                    self._advance_each(running, send_probes)
                    continue
                if awaited := order.awaited_documents(installer):
                    if send_probes and has_new_configuration:
                        self._prober.send_and_record_probes(include_own_requests=False)
                        has_new_configuration = False
                    self._gate.wait_for(awaited, timeout)
                unstarted.remove(installer)
                has_new_configuration |= bool(installer.configurations)
                steps = installs.enter_context(closing(installer.install(timeout)))
                if not self._advance(steps, send_probes):
                    running[installer] = steps

    def in_upgrade_order(self, installers: Sequence[Installer], timeout: float) -> Iterator[Installer]:
        """Yield each installer once it may start. Run its upgrade to the end before requesting the next."""
        order, unstarted = PrerequisiteOrder(installers), list(installers)
        while installer := order.next_to_start(unstarted, running=()):
            self._gate.wait_for(order.awaited_documents(installer), timeout)
            unstarted.remove(installer)
            yield installer

    def _advance_each(self, running: _RunningInstalls, send_probes: bool) -> None:
        """Advance each install once, and remove the installs that finish. Each install has its own time limits."""
        finished = [installer for installer, steps in running.items() if self._advance(steps, send_probes)]
        for installer in finished:
            del running[installer]
        if not finished:
            self._waiter.raise_if_aborted(self._failures.find_abort_reason())
            self._waiter.sleep(POLL_SECONDS, what=WAITS_OF_THE_TOOL)

    def _advance(self, steps: Iterator[YieldReason], send_probes: bool) -> bool:
        """Run an install until it has to wait or it finishes. Return True if it has finished."""
        for progress in steps:
            if progress is YieldReason.WAITING:
                return False
            if send_probes:
                self._prober.send_and_record_probes(include_own_requests=False)
        return True
