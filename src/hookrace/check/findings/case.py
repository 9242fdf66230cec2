"""One situation's timeline, and the way from what it names to a place in the user's file."""

from collections.abc import Sequence

from hookrace.outcome.timeline import Timeline
from hookrace.result import Event, Finding, Outcome, Severity
from hookrace.subject.adapt import Backend, Install
from hookrace.subject.manifest import Manifest, Webhook


class Case:
    def __init__(self, manifest: Manifest, install: Install, outcome: Outcome) -> None:
        self.manifest, self.install, self.outcome = manifest, install, outcome
        self.timeline = Timeline(outcome.timeline)

    def webhook(self, name: str, likely: Sequence[str] = ()) -> Webhook:
        """Messages give only the name. Where two share it, the mutating one is called first."""
        named = [each for each in self.manifest.webhooks if each.name == name] or self.manifest.webhooks
        return max(named, key=lambda each: (each.key in likely, each.mutating))

    def backend(self, webhook: Webhook) -> Backend | None:
        return next((each for each in self.install.backends if webhook.key in each.webhooks), None)

    def is_real(self, webhook: Webhook) -> bool:
        backend = self.backend(webhook)
        return bool(backend and backend.real)

    def finding(
        self,
        name: str,
        severity: Severity,
        webhook: Webhook,
        summary: str,
        fix: str,
        evidence: Sequence[Event],
        assumption: str | None = None,
        *,
        at_server: bool = False,
    ) -> Finding:
        backend = self.backend(webhook)
        place = backend if at_server and backend and not backend.added else webhook
        return Finding(
            id=name,
            severity=severity,
            webhook=webhook.name,
            variant=self.outcome.id,
            summary=summary,
            fix=fix,
            file=place.file,
            line=place.line,
            assumption=assumption,
            evidence=self.timeline.indexes(evidence),
            replay=self.outcome.rerun,
        )
