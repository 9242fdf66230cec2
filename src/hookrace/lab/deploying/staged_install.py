"""Runs the user's deploy tools stage by stage.

A batch is what one deploy tool applies at one time. A stage is all the batches that have the same `Batch.stage`, and so
start without waiting for each other's webhooks. A stage can span several releases, and a release has one more stage
for each `--then` part and for the webhook configurations that its servers register.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing

from hookrace.core.kube import CONFIGURATION_KINDS
from hookrace.driver.waiter import Waiter
from hookrace.installers.base import Installer
from hookrace.installers.steps import POLL_SECONDS, YieldReason
from hookrace.lab.deploying.prerequisite_order import PrerequisiteOrder
from hookrace.lab.deploying.stage_gate import StageGate
from hookrace.lab.probing.prober import Prober
from hookrace.lab.servers.startup_failures import StartupFailures
from hookrace.manifests.manifest import Document


class StagedInstall:
    """Starts each stage once the webhooks of the preceding stages answer."""

    def __init__(self, waiter: Waiter, gate: StageGate, prober: Prober, failures: StartupFailures) -> None:
        self._waiter = waiter
        self._gate = gate
        self._prober = prober
        self._failures = failures

    def install(
        self, installers: Sequence[Installer], timeout: float, *, wait_for_other_releases: bool, send_probes: bool
    ) -> None:
        """Run each installer's install to its end.

        Without `wait_for_other_releases`, a stage waits only for earlier parts of its own releases.
        With `send_probes`, test requests that imitate Kubernetes components and unrelated applications are sent each
        time a webhook configuration takes effect.
        """
        if wait_for_other_releases and any(
            installer.batch.release.prerequisites is not None for installer in installers
        ):
            self._install_by_prerequisites(installers, timeout, send_probes)
            return
        unfinished: list[Iterator[YieldReason]] = []
        # Closing an unfinished install's generator stops the process of its deploy tool.
        with ExitStack() as installs:
            for stage in self.stages(
                installers, timeout, wait_for_other_releases=wait_for_other_releases, send_probes=send_probes
            ):
                for installer in stage:
                    steps = installs.enter_context(closing(installer.install(timeout)))
                    if not self._advance(steps, send_probes):
                        unfinished.append(steps)
                if wait_for_other_releases:
                    self._run_to_completion(unfinished, send_probes)
            self._run_to_completion(unfinished, send_probes)

    def stages(
        self,
        installers: Sequence[Installer],
        timeout: float,
        *,
        wait_for_other_releases: bool = True,
        send_probes: bool = False,
    ) -> Iterator[list[Installer]]:
        """Yield each stage's installers once the stage may start. Run them before requesting the next stage."""
        written: list[Document] = []
        for _, grouped in itertools.groupby(installers, lambda installer: installer.batch.stage):
            stage = list(grouped)
            if send_probes and _last_stage_has_a_configuration(written):
                self._prober.send_and_record_probes(include_own_requests=False)
            releases = {installer.batch.release.name for installer in stage}
            awaited = [
                document for document in written if wait_for_other_releases or document.origin.release in releases
            ]
            self._gate.wait_for(awaited, timeout)
            yield stage
            written += [document for installer in stage for document in installer.batch.documents]

    def _install_by_prerequisites(self, installers: Sequence[Installer], timeout: float, send_probes: bool) -> None:
        """Run the batches of a GitOps tree, in which a release does not wait for the whole stage before it."""
        order, unstarted = PrerequisiteOrder(installers), list(installers)
        running: dict[Installer, Iterator[YieldReason]] = {}
        has_new_configuration = False
        with ExitStack() as installs:
            while unstarted:
                installer = order.next_to_start(unstarted, running)
                if installer is None:
                    self._waiter.raise_if_aborted(self._failures.find_abort_reason())
                    self._waiter.sleep(POLL_SECONDS)
                    running = {
                        other: steps for other, steps in running.items() if not self._advance(steps, send_probes)
                    }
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
            self._run_to_completion(list(running.values()), send_probes)

    def _run_to_completion(self, unfinished: list[Iterator[YieldReason]], send_probes: bool) -> None:
        """Advance the installs in turn until the list is empty. Each install has its own time limits."""
        while unfinished:
            unfinished[:] = [steps for steps in unfinished if not self._advance(steps, send_probes)]
            if unfinished:
                self._waiter.raise_if_aborted(self._failures.find_abort_reason())
                self._waiter.sleep(POLL_SECONDS)

    def _advance(self, steps: Iterator[YieldReason], send_probes: bool) -> bool:
        """Run an install until it has to wait or it finishes. Return True if it has finished."""
        for progress in steps:
            if progress is YieldReason.WAITING:
                return False
            if send_probes:
                self._prober.send_and_record_probes(include_own_requests=False)
        return True


def _last_stage_has_a_configuration(written: Sequence[Document]) -> bool:
    return any(
        document.obj["kind"] in CONFIGURATION_KINDS and document.stage == written[-1].stage for document in written
    )
