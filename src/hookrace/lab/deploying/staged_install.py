"""Runs the user's deploy tools stage by stage. A stage is a release, or one of its `--then` parts."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing

from hookrace.core.kube import CONFIGURATION_KINDS
from hookrace.driver.waiter import Waiter
from hookrace.installers.base import Installer
from hookrace.installers.steps import POLL_SECONDS, Progress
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

    def install(self, installers: Sequence[Installer], timeout: float, *, gated: bool, probing: bool) -> None:
        """Run each installer's install to its end.

        Without `gated`, a stage waits only for the earlier parts of its own release, so releases overlap.
        With `probing`, test requests that imitate Kubernetes components and unrelated applications are sent each time
        a webhook configuration takes effect.
        """
        unfinished: list[Iterator[Progress]] = []
        # Closing an unfinished install's generator stops the process of its deploy tool.
        with ExitStack() as installs:
            for stage in self.stages(installers, timeout, gated=gated, probing=probing):
                for installer in stage:
                    steps = installs.enter_context(closing(installer.install(timeout)))
                    if not self._advance(steps, probing):
                        unfinished.append(steps)
                if gated:
                    self._run_to_completion(unfinished, probing)
            self._run_to_completion(unfinished, probing)

    def stages(
        self, installers: Sequence[Installer], timeout: float, *, gated: bool = True, probing: bool = False
    ) -> Iterator[list[Installer]]:
        """Yield each stage's installers once the stage may start. Run them before requesting the next stage."""
        written: list[Document] = []
        for _, grouped in itertools.groupby(installers, lambda installer: installer.batch.stage):
            stage = list(grouped)
            if probing and _last_stage_has_a_configuration(written):
                self._prober.survey(own=False)
            releases = {installer.batch.release.name for installer in stage}
            awaited = [document for document in written if gated or document.origin.release in releases]
            self._gate.wait_for(awaited, timeout)
            yield stage
            written += [document for installer in stage for document in installer.batch.documents]

    def _run_to_completion(self, unfinished: list[Iterator[Progress]], probing: bool) -> None:
        """Advance the installs in turn until the list is empty. Each install has its own time limits."""
        while unfinished:
            unfinished[:] = [steps for steps in unfinished if not self._advance(steps, probing)]
            if unfinished:
                self._waiter.raise_if_aborted(self._failures.find())
                self._waiter.sleep(POLL_SECONDS)

    def _advance(self, steps: Iterator[Progress], probing: bool) -> bool:
        """Run an install until it has to wait or it finishes. Return True if it has finished."""
        for progress in steps:
            if progress is Progress.WAITING:
                return False
            if probing:
                self._prober.survey(own=False)
        return True


def _last_stage_has_a_configuration(written: Sequence[Document]) -> bool:
    return any(
        document.obj["kind"] in CONFIGURATION_KINDS and document.stage == written[-1].stage for document in written
    )
