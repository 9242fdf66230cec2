"""Detects a lockout: a webhook blocks the creation of its own server's pods, and no such pod is running."""

from hookrace.core import clock, events
from hookrace.core.kube import dig
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.waiter import AbortCheck, AbortReason
from hookrace.install.model import Install
from hookrace.install.plan import Server
from hookrace.lab.servers.server_set import ServerSet
from hookrace.recording.recorder import Recorder

# A lockout must last this long before it counts, so that the watches and the audit log can catch up.
_CONFIRMATION_SECONDS = 4
_CONFIGURATION_CHANGES = (events.ConfigurationWritten, events.ConfigurationChanged, events.ConfigurationDeleted)


class Lockouts:
    """Ends the wait for a server's first pod as soon as it is certain that no pod can be created."""

    def __init__(self, recorder: Recorder, background: BackgroundTasks, install: Install, servers: ServerSet) -> None:
        self._recorder = recorder
        self._background = background
        self._install = install
        self._servers = servers

    def abort_check(self, server: Server) -> AbortCheck:
        """Return the `abort_if` for one wait. It aborts once the server has been locked out for a few seconds."""
        locked_out_since: float | None = None

        def check() -> AbortReason | None:
            nonlocal locked_out_since
            if not self.is_locked_out(server):
                locked_out_since = None
            elif locked_out_since is None:
                locked_out_since = clock.monotonic()
            elif clock.monotonic() - locked_out_since > _CONFIRMATION_SECONDS:
                text = (
                    f"no pod of {server.name} can be created, because the creation is blocked "
                    "by a webhook that those same pods serve"
                )
                return AbortReason(text, "server-pod", server.workload)
            return None

        return check

    def is_locked_out(self, server: Server) -> bool:
        """Return True if only the server's own webhooks block it, no pod serves them, and nothing can change that."""
        if self._a_program_could_intervene():
            return False
        refusing = self._install.webhooks_named_in(self._last_refusal(server))
        if (
            not refusing
            or not refusing <= set(server.webhook_keys)
            or not self._still_refuse(refusing, server.namespace)
        ):
            return False
        backends = [backend for backend in self._install.servers if refusing.intersection(backend.webhook_keys)]
        return not any(map(self._servers.pods_of, backends))

    def _a_program_could_intervene(self) -> bool:
        runs_a_command = any(stand_in.runs_its_command for stand_in in self._install.plan.stand_ins)
        return bool(self._install.real_images) or runs_a_command or self._background.runs_scenario_code

    def _last_refusal(self, server: Server) -> str:
        """Return the latest error with which the server's workload, or else its pod, was refused."""
        if workload := self._recorder.latest_state(server.workload):
            conditions = dig(workload, "status", "conditions", default=[])
            errors = [condition.get("message", "") for condition in conditions if condition["type"] == "ReplicaFailure"]
        else:
            refusals = self._recorder.events(events.DocumentRefused)
            errors = [refusal.error for refusal in refusals if refusal.call_failed and refusal.ref == server.ref]
        return errors[-1] if errors else ""

    def _still_refuse(self, webhook_keys: set[str], namespace: str) -> bool:
        """Return True if these webhooks refused a write in the namespace after the last configuration change."""
        changes = [event.t for event in self._recorder.recorded_events if isinstance(event, _CONFIGURATION_CHANGES)]
        last_change = max(changes, default=0)
        return any(
            request.t > last_change
            and request.result == "refused"
            and not request.dry_run
            and request.namespace == namespace
            and self._install.webhooks_named_in(request.error) == webhook_keys
            for request in self._recorder.events(events.Admission)
        )
