"""One timeline, and the way from what it names to a place in the user's file."""

from collections.abc import Sequence

from hookrace.events import Observed
from hookrace.outcome.timeline import Timeline, indexes
from hookrace.result import Event, Finding, Severity
from hookrace.subject.adapt import Server
from hookrace.subject.manifest import Webhook
from hookrace.subject.subject import Subject, installable_of


class Case:
    def __init__(self, subject: Subject, timeline: Sequence[Event]) -> None:
        install = installable_of(subject)
        self.webhooks, self.servers = install.webhooks, install.servers
        self.timeline = Timeline(timeline)

    def webhook(self, name: str, likely: Sequence[str] = ()) -> Webhook:
        """Messages give only the name. Where two share it, the mutating one is called first."""
        named = [each for each in self.webhooks if each.name == name] or self.webhooks
        return max(named, key=lambda each: (each.key in likely, each.mutating))

    def server(self, webhook: Webhook) -> Server | None:
        return next((each for each in self.servers if webhook.key in each.webhooks), None)

    def stand_in(self, webhook: Webhook) -> Server | None:
        server = self.server(webhook)
        return server if server and not server.real else None

    def finding(
        self,
        name: str,
        severity: Severity,
        webhook: Webhook,
        summary: str,
        fix: str,
        evidence: Sequence[Observed],
        assumption: str | None = None,
        *,
        at_server: bool = False,
    ) -> Finding:
        server = self.server(webhook)
        place = server if at_server and server and not server.added else webhook
        return Finding(
            id=name,
            severity=severity,
            webhook=webhook.name,
            variant="",
            summary=summary,
            fix=fix,
            file=place.file,
            line=place.line,
            assumption=assumption,
            evidence=indexes(evidence),
        )
