"""Ends the wait for a server's pod once the cluster has shown that none can come."""

import time
from collections.abc import Callable, Sequence

from hookrace.core import events
from hookrace.core.kube import Object, dig
from hookrace.driver.state import LabState
from hookrace.install.installable import Installable
from hookrace.install.plan import Server

_STEADY_SECONDS = 4  # for the watches and the audit log to catch up
_CHANGES = (events.ConfigurationWritten, events.ConfigurationChanged, events.ConfigurationDeleted)


class Lockouts:
    """A server with no pod is refused for want of its own answer, and no program runs that could change that."""

    def __init__(self, state: LabState, install: Installable, pods_of: Callable[[Server], list[Object]]) -> None:
        self._state, self._install, self._pods_of = state, install, pods_of
        self._may_be_lifted = bool(install.images) or any(each.runs_its_command for each in install.plan.stand_ins)
        self._since: float | None = None

    def give_up_on(self, server: Server) -> None:
        if not self._holds(server):
            self._since = None
        elif self._since is None:
            self._since = time.monotonic()
        elif time.monotonic() - self._since > _STEADY_SECONDS:
            text = f"no pod of {server.name} is admitted, by a webhook that only such a pod could answer"
            raise self._state.give_up(text, "server-pod", server.workload)

    def _holds(self, server: Server) -> bool:
        recorder, install = self._state.recorder, self._install
        if self._may_be_lifted or self._state.has_the_scenarios_controller:
            return False
        keys = keeping_it_out(server, recorder.latest(server.workload), list(recorder.observed), install.blamed_for)
        return bool(keys) and not any(self._pods_of(each) for each in install.servers if keys & set(each.webhooks))


def keeping_it_out(
    server: Server, live: Object | None, observed: Sequence[events.Observed], blamed_for: Callable[[str], set[str]]
) -> set[str]:
    """The keys of its own webhooks that refuse it or its pods, and have done so since a configuration last changed."""
    if live:
        conditions = dig(live, "status", "conditions", default=[])
        errors = [each.get("message", "") for each in conditions if each["type"] == "ReplicaFailure"]
    else:
        refused = (each for each in observed if isinstance(each, events.DocumentRefused) and each.call_failed)
        errors = [each.error for each in refused if each.ref[1:] == server.ref[1:]]
    keys = blamed_for(errors[-1]) if errors else set()
    if not keys or not keys <= set(server.webhooks):
        return set()
    changed = max((each.t for each in observed if isinstance(each, _CHANGES)), default=0)
    since = (each for each in observed if isinstance(each, events.Admission) and each.t > changed and not each.dry_run)
    is_current = any(
        each.result == "refused" and each.namespace == server.namespace and blamed_for(each.error) == keys
        for each in since
    )
    return keys if is_current else set()
