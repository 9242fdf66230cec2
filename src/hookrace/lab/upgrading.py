"""Has the user's own tool upgrade the install, under a steady stream of requests."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, NoReturn

from hookrace.cluster.api import Refused
from hookrace.core import events
from hookrace.core.kube import CONFIGURATION_KINDS, describe
from hookrace.driver.state import LabState
from hookrace.installers.apply_errors import Refusal
from hookrace.installers.apply_status import location_of
from hookrace.installers.installer import Tool
from hookrace.lab import traffic
from hookrace.lab.deployed import Deployed
from hookrace.lab.orphans import look_for_orphans
from hookrace.lab.parts import Parts

_PER_SECOND = 20
# After the last pod is replaced, for what only then goes wrong.
_WATCH_SECONDS = 2
BUNDLE_SECONDS = 10
_HALFWAY_SECONDS = 20


class Upgrade:
    def __init__(self, parts: Parts, old: Deployed, new: Deployed, timeout: float) -> None:
        self._parts, self._state, self._old, self._new, self._timeout = parts, parts.state, old, new, timeout
        self._of = f" of {new.focus}" if new.focus else ""
        kept = {each.ref for each in new.install.documents}
        self._dropped = [(tool, each) for tool in old.in_focus for each in tool.batch.documents if each.ref not in kept]

    def run(self) -> None:
        old, new = self._old, self._new
        unproved = [
            each
            for each in new.install.probes.probes
            if each.is_creation and set(each.aimed_at) - old.prober.witnesses.keys() - old.prober.broken
        ]
        old.jobs.let_time_pass()
        new.ledger.went_in(old.install.documents)
        self._state.record(events.Action(text=f"the upgrade{self._of} begins", verb="upgrade", release=new.focus))
        own = {
            each.key for deployed in (old, new) for each in deployed.install.webhooks if new.focus in ("", each.release)
        }
        probes = [each for each in (*old.prober.fewest(), *unproved) if own.intersection(each.aimed_at)]
        with traffic.of_probes(self._state, new, probes, _PER_SECOND, old):
            new.in_stages(new.in_focus, self._timeout, self._upgrade)
            self._wait_until_rolled_out()
        self._look_at_what_is_left()
        # A pod that was not replaced would see a new certificate only at the kubelet's next sync.
        self._parts.writer.touch(pod for _, pod in new.servers.pods)

    def run_halfway(self) -> None:
        old, new = self._old, self._new
        old.jobs.let_time_pass()
        new.ledger.went_in(old.install.documents)
        self._state.record(
            events.Action(text="the upgrade begins, and will stop before its last hooks", verb="upgrade")
        )
        new.in_stages(new.in_focus, self._timeout, partial(self._upgrade, halfway=True))
        # They may need those hooks to come up.
        self._state.within(_HALFWAY_SECONDS, new.servers.are_at_rest)

    def _upgrade(self, tool: Tool, *, halfway: bool = False) -> None:
        """One that the earlier release had too, and could not install, is no fault of the upgrade."""
        old = self._old
        rejected = [each.obj for each in old.install.documents if each.ref in old.ledger.left_out]
        upgrade = tool.upgrade_halfway if halfway else tool.upgrade
        earlier = [
            each for each in old.tools if each is old.direct or each.batch.release.name == tool.batch.release.name
        ]
        if refused := [each for each in upgrade(earlier, self._timeout) if each.document.obj not in rejected]:
            later = self._new.in_focus[self._new.in_focus.index(tool) + 1 :]
            fail(
                self._state, "upgrade", [*refused, *(each for one in later for each in one.would_refuse(self._timeout))]
            )
        self._new.ledger.went_in(tool.batch.documents)

    def _wait_until_rolled_out(self) -> None:
        new, state, cast = self._new, self._state, self._parts.cast
        self._parts.waits.backlog.wait(self._timeout)
        new.servers.wait_until_up(self._timeout)
        new.servers.wait_until_none_is_stopping(self._timeout)
        state.within(
            BUNDLE_SECONDS, lambda: not any(map(cast.have_yet_to_fill, state.recorder.every(*CONFIGURATION_KINDS)))
        )
        state.sleep(_WATCH_SECONDS)

    def _look_at_what_is_left(self) -> None:
        """kubectl prunes nothing. A configuration that lives on another leftover breaks when someone tidies that."""
        state = self._state
        services = [each for _, each in self._dropped if each.obj["kind"] == "Service"]
        why = {each.ref: tool.why_not_pruned(each) for tool, each in self._dropped}
        orphans = look_for_orphans(self._parts, self._old, why)
        for each in orphans:
            del why[each.ref]
        if any(each.kind in (*CONFIGURATION_KINDS, "CustomResourceDefinition") for each in why):
            for each in services:
                with suppress(Refused):
                    state.api.delete(each.obj)
                    state.record(events.Action(text=f"{describe(each.obj)}, which the new release lacks, is deleted"))
            orphans += look_for_orphans(self._parts, self._old, why)
        for each in orphans:  # or it would keep the new release from being tested
            if each.obj["kind"] in CONFIGURATION_KINDS:
                self._parts.writer.delete(each.obj, self._timeout)
                self._parts.waits.gone(each.obj, timeout=self._timeout)


def fail(state: LabState, verb: Literal["upgrade", "rollback"], refused: Sequence[Refusal]) -> NoReturn:
    for document, error in refused:
        text = f"the {verb} fails: {error}"
        state.record(events.ReleaseFailed(text=text, bad=True, verb=verb, error=error, **location_of(document)))
    raise state.give_up(f"the {verb} was refused", "write", refused[0].document.obj)
