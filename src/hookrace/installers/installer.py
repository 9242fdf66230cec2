"""What every tool can do, and what it is given."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hookrace.core import events
from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe, name_of
from hookrace.driver.state import LabState
from hookrace.driver.waits import Waits
from hookrace.driver.writer import Writer
from hookrace.installers.apply_errors import Refusal
from hookrace.installers.apply_status import Ledger
from hookrace.installers.batches import Batch
from hookrace.installers.gitops.drift import Drift
from hookrace.machine import helm_binary, scratch, shell
from hookrace.manifests.kinds import INITIAL_NAMESPACES
from hookrace.manifests.manifest import Document
from hookrace.recording.admissions import webhook_named_in


@dataclass(frozen=True)
class Context:
    state: LabState
    writer: Writer
    waits: Waits
    ledger: Ledger
    is_server: Callable[[Object], bool]
    wait_until_stopped: Callable[[Object, float], None]  # for a server that was deleted
    failing_job: Callable[[int], Refusal | None]  # after so many exits
    is_at_a_standstill: Callable[[float], bool]  # since that time of day, so that waiting longer is pointless
    while_it_races: Callable[[], None]  # for when configurations have come into force, and the tool is about to wait


class Tool(ABC):
    """Each timeout is for one of its waits, in seconds."""

    field_manager = "hookrace"  # of its server-side apply
    program = ""  # that it stands in for
    meets_conflicts = True  # it takes no field from another manager

    def __init__(self, batch: Batch, context: Context) -> None:
        self.batch, self._context, self._state = batch, context, context.state

    @abstractmethod
    def install(self, timeout: float) -> None:
        """What a webhook refuses is left to the backlog, which tries it again."""

    @abstractmethod
    def install_halfway(self, timeout: float) -> None:
        """It stops at its first configuration. What a webhook refuses is not tried again."""

    @abstractmethod
    def restore_configurations(self, timeout: float) -> None:
        """Only those, as a backup of this tool's install has them."""

    @abstractmethod
    def upgrade(self, earlier: Sequence["Tool"], timeout: float) -> list[Refusal]:
        """Returns what made it fail."""

    @abstractmethod
    def uninstall(self, timeout: float) -> None:
        """It does not wait for all to be gone."""

    def advance(self) -> bool:
        """Go on with an install as far as that takes no wait. True once it has ended."""
        return True

    def drift(self) -> list[Drift]:
        """The fields that it would put back."""
        return []

    def correct(self, drifts: Sequence[Drift], timeout: float) -> None:
        """Put them back, once."""
        raise NotImplementedError

    def upgrade_halfway(self, earlier: Sequence["Tool"], timeout: float) -> list[Refusal]:
        """It stops before its last hooks, if it has any."""
        return self.upgrade(earlier, timeout)

    def roll_back(self, timeout: float) -> list[Refusal]:
        """To its own release, which the cluster had before."""
        return self.upgrade([self], timeout)

    def would_refuse(self, timeout: float) -> list[Refusal]:
        """What a dry run shows, where an earlier failure keeps it from running. Or one refusal would hide the next."""
        return []

    def why_kept(self, document: Document) -> str:
        """Why an uninstall leaves it. Empty if it does not."""
        return ""

    def why_not_pruned(self, document: Document) -> str:
        """Why an upgrade to a release that lacks it leaves it."""
        return self.why_kept(document) or "the new release lacks it, and kubectl apply prunes nothing"

    @property
    def removed(self) -> list[Document]:
        """What an uninstall deletes."""

        def is_the_clusters(obj: Object) -> bool:
            return obj["kind"] == "Namespace" and self._state.without_prefix(name_of(obj)) in INITIAL_NAMESPACES

        return [each for each in self.batch.documents if not is_the_clusters(each.obj) and not self.why_kept(each)]

    @property
    def configurations(self) -> list[Document]:
        return [each for each in self.batch.documents if each.obj["kind"] in CONFIGURATION_KINDS and each.is_installed]

    @property
    def _before_its_configurations(self) -> list[Document]:
        return list(itertools.takewhile(lambda each: each.obj["kind"] not in CONFIGURATION_KINDS, self.batch.documents))

    def _see_deletion_through(self, obj: Object, timeout: float) -> None:
        """So that milliseconds decide nothing."""
        if obj["kind"] in CONFIGURATION_KINDS:
            self._context.waits.gone(obj, "uninstall", timeout)
        elif self._context.is_server(obj):
            self._context.wait_until_stopped(obj, timeout)

    def _run(
        self, command: shell.Command, timeout: float, meanwhile: Callable[[], None] | None = None
    ) -> shell.Failed | None:
        state = self._state
        with scratch.folder() as home, state.busy(timed=True):
            env = helm_binary.environment(home, state.cluster.record.kubeconfig)
            try:
                shell.run(command, env=env, timeout=timeout, meanwhile=meanwhile or state.check)
            except shell.Failed as failure:
                state.observer.audit.catch_up()
                return failure
        return None


def refused_deletion(obj: Object, error: str) -> events.DeleteRefused:
    text = f"deleting {describe(obj)} is refused: {error}"
    return events.DeleteRefused(text=text, bad=True, error=error, webhook=webhook_named_in(error), **events.about(obj))
