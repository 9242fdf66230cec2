"""What a rule reads: one timeline, the install that it was recorded on, and the links between the two."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from hookrace.checks.framework.problems import Affected
from hookrace.core import events, phases
from hookrace.core.events import TimelineEvent
from hookrace.core.kube import Object, ObjectRef
from hookrace.core.result import Outcome
from hookrace.core.timeline import Timeline, TimelinePhase
from hookrace.install.model import Install
from hookrace.install.plan import Plan, Server
from hookrace.install.subject import Subject
from hookrace.manifests.deploy_tool import DeployTool
from hookrace.manifests.manifest import Document, Manifest, Webhook
from hookrace.manifests.rbac import AccountPermissions

E = TypeVar("E", bound=TimelineEvent)


@dataclass(frozen=True)
class ServerEvents(Generic[E]):
    """Events that concern the webhooks of one server. Rules report one problem per server, not one per webhook."""

    server: Server | None
    webhooks: list[Webhook]  # In file order.
    events: list[E]


@dataclass(frozen=True)
class Evidence:
    """One timeline, with the install that it was recorded on."""

    subject: Subject
    timeline: Timeline
    situation: str = ""
    outcomes: Sequence[Outcome] = ()  # The outcomes of all situations. Set only for detectors with `Reads.INPUT`.

    @cached_property
    def install(self) -> Install:
        return self.subject.install

    @property
    def webhooks(self) -> Sequence[Webhook]:
        return self.install.webhooks

    @property
    def servers(self) -> Sequence[Server]:
        return self.install.servers

    @property
    def documents(self) -> Sequence[Document]:
        return self.install.documents

    @property
    def plan(self) -> Plan:
        return self.install.plan

    @property
    def manifest(self) -> Manifest:
        """Return the objects as the user wrote them. Patches are written against these objects."""
        return self.install.manifest

    @property
    def earlier_manifest(self) -> Manifest:
        """Return the objects of the earlier version that --from names. Without --from, return the current objects."""
        return self.install.before_upgrade(self.timeline.targeted_release).manifest

    @property
    def missed_deadline(self) -> events.DeadlineMissed | None:
        """Return the wait that timed out and ended the situation, if one did."""
        return self.timeline.first(events.DeadlineMissed)

    def has_phase(self, name: str) -> bool:
        return self.timeline.phase(name) is not None

    def phase(self, name: str) -> TimelinePhase:
        """Return a phase that the timeline is known to have, such as the one that the detector was declared with."""
        phase = self.timeline.phase(name)
        if phase is None:
            raise LookupError(f"the timeline has no phase {name!r}")
        return phase

    def events_since(self, phase_name: str, kind: type[E]) -> list[E]:
        """Return the events from the start of a phase to the end of the timeline, or [] if the phase did not occur."""
        phase = self.timeline.phase(phase_name)
        return self.timeline.events(kind, after=phase.t) if phase else []

    def pod_events(self, server: Server, kind: type[E], *, after: float = float("-inf")) -> list[E]:
        """Return the events of one kind that are about the server's pods."""
        return [
            event for event in self.timeline.events(kind, after=after) if self.timeline.is_pod_of(event, server.ref)
        ]

    def count_ready_pods(self, server: Server, *, at: float = float("inf")) -> int:
        """Return how many of the server's pods were Ready at that time, or else at the end of the timeline."""
        changes = self.timeline.events(events.PodReady, events.PodUnready, events.PodTerminating, events.PodDeleted)
        last_changes = {change.ref: change for change in changes if change.t <= at}
        return sum(
            isinstance(change, events.PodReady) and self.timeline.is_pod_of(change, server.ref)
            for change in last_changes.values()
        )

    def happened_under_current_version(self, event: TimelineEvent) -> bool:
        """Return False if the earlier version (--from) was running: before the upgrade, or in a rollback."""
        if not self.has_phase(phases.EARLIER_RELEASE):
            return True
        upgrade = self.timeline.phase(phases.UPGRADE)
        return upgrade is not None and upgrade.index < event.index and not self.has_phase(phases.ROLL_BACK)

    def concerns_current_version(self, event: TimelineEvent) -> bool:
        """Return True if the current version can be blamed for the event.

        An event from before the upgrade happened to the earlier version (--from). Such an event counts against the
        current version only if the event's object is the same in both versions.
        """
        upgrade = self.timeline.phase(phases.UPGRADE)
        if not self.has_phase(phases.EARLIER_RELEASE) or (upgrade and upgrade.index < event.index):
            return True
        earlier = [document.obj for document in self.earlier_manifest.documents if event.ref == document.ref]
        current = [document.obj for document in self.manifest.documents if event.ref == document.ref]
        return earlier == current

    # Look up the webhooks and servers that an event refers to.

    def webhook_named(self, name: str, likely_keys: Sequence[str] = ()) -> Webhook:
        """Return the webhook with this name. `likely_keys` helps to choose if several webhooks share the name."""
        return self._likeliest(self._webhooks_by_name.get(name, self.webhooks), likely_keys)

    def webhook_with_key(self, *keys: str) -> Webhook:
        """Return the current version's webhook that has one of the keys.

        An event may have the key of a webhook that only the earlier version (--from) had. No webhook matches then, so
        the likeliest webhook of the current version is returned.
        """
        return self._likeliest(self.webhooks, keys)

    def webhook_called_by(self, request: events.Admission) -> Webhook:
        """Return the webhook that the audit log names for a request."""
        return self._likeliest(self._webhooks_by_name.get(request.webhook, self.webhooks), (), request)

    def webhook_blamed_by(self, request: events.EventWithError) -> Webhook:
        """Return the webhook that the request's error names."""
        return self._likeliest(self.webhooks_named_by(request) or self.webhooks, (), request)

    def webhooks_named_by(self, request: events.EventWithError) -> list[Webhook]:
        """Return every webhook that the request's error may refer to. A conversion error names only the CRD's kind."""
        return [webhook for webhook in self.webhooks if _is_named_by(request, webhook)]

    def server_of(self, webhook: Webhook) -> Server | None:
        return self._servers_by_webhook.get(webhook.key)

    def stand_in_for(self, webhook: Webhook) -> Server | None:
        """Return the webhook's server if a stand-in ran in place of the real program, and otherwise None."""
        server = self.server_of(webhook)
        return server if server and not server.runs_real_image else None

    def server_in(self, event: TimelineEvent) -> Server | None:
        """Return the server whose workload the event is about."""
        return next((server for server in self.servers if event.ref == server.ref), None)

    def webhooks_of(self, server: Server) -> list[Webhook]:
        return [webhook for webhook in self.webhooks if webhook.key in server.webhook_keys]

    def workload_of(self, server: Server) -> Object:
        """Return the server's Deployment, StatefulSet or DaemonSet as the user wrote it."""
        return next(document.obj for document in self.manifest.documents if document.ref == server.ref)

    def permissions_of(self, server: Server) -> AccountPermissions:
        """Return what the input's RBAC objects allow the server's ServiceAccount to do."""
        return AccountPermissions.of(self.manifest, self.workload_of(server))

    def group_by_server(self, pairs: Iterable[tuple[Webhook, E]]) -> list[ServerEvents[E]]:
        """Group events by the server of the webhook that each is paired with."""
        groups: dict[str, list[tuple[Webhook, E]]] = {}
        for webhook, event in pairs:
            server = self.server_of(webhook)
            groups.setdefault(server.key if server else webhook.key, []).append((webhook, event))
        return [self._server_events(group) for group in groups.values()]

    # Build a problem's `Affected`, which has the file and line that the report points at.

    def locate_at_configuration(self, webhooks: Sequence[Webhook]) -> Affected:
        """Return an `Affected` for the webhooks that points at the first webhook's entry in its configuration."""
        server = self._server_in_input(webhooks[0])
        names = list(dict.fromkeys(webhook.name for webhook in webhooks))
        return Affected(names, webhooks[0].file, webhooks[0].line, server.ref if server else None)

    def locate_at_workload(self, webhooks: Sequence[Webhook]) -> Affected:
        """Return an `Affected` for the webhooks that points at their server's workload, if that is in the input."""
        affected, server = self.locate_at_configuration(webhooks), self._server_in_input(webhooks[0])
        return Affected(affected.names, server.file, server.line, server.ref) if server else affected

    def release_of(self, affected: Affected) -> str:
        """Return the name of the release that a problem belongs to. It is empty if the releases have no names."""
        if affected.release:
            return affected.release
        for server in self.servers:
            if server.ref == affected.server:
                return server.release
        if self.timeline.targeted_release:
            return self.timeline.targeted_release
        in_file = [document for document in self.documents if document.file == affected.file]
        above = [document for document in in_file if document.line <= (affected.line or 0)]
        nearest = sorted(above or in_file, key=lambda document: document.line)
        return nearest[-1].origin.release if nearest else ""

    def deploy_tool_of(self, ref: ObjectRef) -> DeployTool:
        """Return the tool that installs an object. If no tool installs the object, return the input's first tool."""
        installed = [document for document in self.documents if document.origin.deploy_tool.display_name]
        tools = [document.origin.deploy_tool for document in installed if document.ref == ref]
        return next(iter(tools or [document.origin.deploy_tool for document in installed]), DeployTool())

    @cached_property
    def _webhooks_by_name(self) -> dict[str, Sequence[Webhook]]:
        by_name: dict[str, list[Webhook]] = {}
        for webhook in self.webhooks:
            by_name.setdefault(webhook.name, []).append(webhook)
        return dict(by_name)

    @cached_property
    def _servers_by_webhook(self) -> dict[str, Server]:
        return {key: server for server in reversed(self.servers) for key in server.webhook_keys}

    def _server_in_input(self, webhook: Webhook) -> Server | None:
        server = self.server_of(webhook)
        return None if server is None or server.replaces_external_server else server

    def _likeliest(
        self, candidates: Sequence[Webhook], likely_keys: Sequence[str], request: events.EventWithError | None = None
    ) -> Webhook:
        """Return the candidate that an event most likely refers to.

        In order, prefer the webhook whose Service was called, a webhook with one of `likely_keys`, a webhook of the
        release under test, and a mutating webhook.
        """
        targeted_release = self.timeline.targeted_release

        def clues(webhook: Webhook) -> tuple[bool, ...]:
            was_called = request is not None and _calls_service_of(request, webhook)
            return was_called, webhook.key in likely_keys, webhook.release == targeted_release, webhook.mutating

        return max(candidates, key=clues)

    def _server_events(self, pairs: Sequence[tuple[Webhook, E]]) -> ServerEvents[E]:
        keys = {webhook.key for webhook, _ in pairs}
        webhooks = [webhook for webhook in self.webhooks if webhook.key in keys]
        distinct_events = {event.index: event for _, event in pairs}
        return ServerEvents(self.server_of(webhooks[0]), webhooks, list(distinct_events.values()))


def _is_named_by(request: events.EventWithError, webhook: Webhook) -> bool:
    if not webhook.is_conversion:
        return webhook.name in request.classified.webhooks
    spec = webhook.configuration.obj["spec"]
    return request.classified.names_conversion_of(spec["group"], spec["names"]["kind"])


def _calls_service_of(request: events.EventWithError, webhook: Webhook) -> bool:
    service = webhook.service
    return service is not None and (service.namespace, service.name) in request.classified.services
