"""One timeline, and the way from what it names to a place in the user's file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from hookrace.analysis.timeline import Timeline, indexes
from hookrace.core.events import AboutDocument, Admission, Observed
from hookrace.core.kube import describe, group_of, labels_of, namespace_of, version_of
from hookrace.core.result import Finding, Severity
from hookrace.install.plan import Server
from hookrace.install.probes.targets import Target
from hookrace.install.subject import Subject
from hookrace.manifests.kinds import BUILT_IN, CERT_MANAGER
from hookrace.manifests.manifest import Manifest, Webhook
from hookrace.manifests.reading.required_kinds import defined_kinds
from hookrace.manifests.selectors import Request, webhook_matches

E = TypeVar("E", bound=Observed)


@dataclass(frozen=True)
class Harm(Generic[E]):
    """What one server's webhooks did. They are in file order."""

    webhooks: list[Webhook]
    events: list[E]


class Case:
    def __init__(self, subject: Subject, timeline: Timeline) -> None:
        install, files = subject.installable, subject.source
        self.webhooks, self.servers, self.plan = install.webhooks, install.servers, install.plan
        self.documents, self.timeline, self.platforms = install.documents, timeline, subject.platforms
        self.batches = install.batches
        self._probes = install.probes.probes
        self.written, self._earlier = files.manifest, files.before(timeline.focus).manifest
        self._focus = timeline.focus
        self._manifest = Manifest(install.documents, install.webhooks)

    def webhook(self, name: str, likely: Sequence[str] = (), *, error: str = "") -> Webhook:
        """The webhook of that name. Several can share it, as in two releases of one chart.

        The Service in the `error` then tells, or else the release under test. A mutating webhook is called first.
        """

        def clues(webhook: Webhook) -> tuple[bool, ...]:
            service = webhook.service
            is_called = bool(service and f"//{service.name}.{service.namespace}.svc:" in error)
            return is_called, webhook.key in likely, webhook.release == self._focus, webhook.mutating

        return max([each for each in self.webhooks if each.name == name] or self.webhooks, key=clues)

    def blamed_for(self, error: str) -> Webhook:
        return self.webhook(next((each.name for each in self.webhooks if each.is_named_in(error)), ""), error=error)

    def is_best_effort(self, webhooks: Sequence[Webhook]) -> bool:
        """Each only validates what opted in or is the install's own, and its author has set it to Ignore."""
        others = {key for each in self._probes if each.audience != "own" for key in each.aimed_at}
        return all(
            each.failure_policy == "Ignore" and not each.mutating and each.key not in others for each in webhooks
        )

    def server(self, webhook: Webhook) -> Server | None:
        return next((each for each in self.servers if webhook.key in each.webhooks), None)

    def webhooks_of(self, server: Server) -> list[Webhook]:
        return [each for each in self.webhooks if each.key in server.webhooks]

    def awaited(self, missed: Observed) -> Server | None:
        return next((each for each in self.servers if each.ref[1:] == missed.ref[1:]), None)

    def release_of(self, finding: Finding) -> str:
        """That of its object or of its server, or else by the place that it points at."""
        if finding.release:
            return finding.release
        of_servers = (each.release for each in self.servers if title_of(each) == finding.server)
        in_the_file = [each for each in self.documents if each.file == finding.file]
        above = [each for each in in_the_file if each.line <= (finding.line or 0)] or in_the_file
        located = sorted(above, key=lambda each: each.line)
        return next(of_servers, self.timeline.focus or (located[-1].origin.release if located else ""))

    def stand_in(self, webhook: Webhook) -> Server | None:
        server = self.server(webhook)
        return server if server and not server.real else None

    def assumed_of_the_certificate(self, server: Server | None) -> str | None:
        is_made = server and "program" in server.sources
        return "the program that makes the certificate does as its stand-in did" if is_made else None

    def is_this_releases(self, event: Observed) -> bool:
        """Before an upgrade, the object that it is about is the earlier release's, and this one may have changed it."""
        upgrade = self.timeline.action("upgrade")
        if not self.timeline.action("earlier") or (upgrade and upgrade.index < event.index):
            return True
        then, now = (
            [each.obj for each in manifest.documents if each.ref[1:] == event.ref[1:]]
            for manifest in (self._earlier, self.written)
        )
        return then == now

    def is_of_this_release(self, event: Observed) -> bool:
        """Not so what the earlier release's servers did, before the upgrade or after a rollback."""
        upgrade, back = self.timeline.action("upgrade"), self.timeline.action("roll-back")
        return not self.timeline.action("earlier") or bool(upgrade and upgrade.index < event.index and not back)

    def rewritten_through(self, webhooks: Sequence[Webhook]) -> list[str]:
        """The objects that differ from the earlier release's, and whose update one of these under Fail must admit."""
        before, kinds = {each.ref: each.obj for each in self._earlier.documents}, defined_kinds(self.written)
        servers, found = {each.ref for each in self.servers}, []  # whose writes come before any gap
        changed = (each for each in self.written.documents if before.get(each.ref, each.obj) != each.obj)
        for obj in (each.obj for each in changed if each.ref not in servers):
            if kind := kinds.get((group_of(obj), obj["kind"])):
                labels = self._manifest.namespace_labels(namespace_of(obj))
                request = Target(kind, version_of(obj), "UPDATE").request(dict(labels_of(obj)), labels)
                if any(each.failure_policy == "Fail" and webhook_matches(each.spec, request) for each in webhooks):
                    found.append(describe(obj))
        return found

    def would_refuse(self, webhook: Webhook, attempt: Admission) -> bool:
        """Whether it is under Fail on the refusing webhook's server, and takes something of that request's kind."""
        beside = self.server(webhook) == self.server(self.webhook(attempt.webhook))
        return beside and self.must_admit(webhook, attempt, {})

    def must_admit(self, webhook: Webhook, attempt: Admission, labels: Mapping[str, str]) -> bool:
        """Whether it is under Fail, and takes that request if its object has these labels."""
        resource, _, subresource = attempt.resource.partition("/")
        around = self._manifest.namespace_labels(attempt.namespace or attempt.name)
        requests = [
            Request(
                operation,
                kind.group,
                kind.versions[0],
                resource,
                subresource,
                kind.namespaced,
                labels if kind.namespaced else around,
                around,
            )
            for kind in (*BUILT_IN.values(), *CERT_MANAGER.values())
            if kind.plural == resource
            for operation in (["CREATE"] if attempt.verb == "create" else ["CREATE", "UPDATE"])
        ]
        strict = webhook.failure_policy == "Fail" and not webhook.spec.get("matchConditions")
        return strict and any(webhook_matches(webhook.spec, each) for each in requests)

    def by_server(self, harms: Iterable[tuple[Webhook, E]]) -> list[Harm[E]]:
        """A problem is its server's, however many webhooks share that."""
        grouped: dict[str, list[tuple[Webhook, E]]] = {}
        for webhook, event in harms:
            server = self.server(webhook)
            grouped.setdefault(server.key if server else webhook.key, []).append((webhook, event))
        return [
            Harm(
                [each for each in self.webhooks if each.key in {webhook.key for webhook, _ in pairs}],
                list({event.index: event for _, event in pairs}.values()),
            )
            for pairs in grouped.values()
        ]

    def finding(
        self,
        name: str,
        severity: Severity,
        webhooks: Sequence[Webhook],
        summary: str,
        fix: str,
        evidence: Sequence[Observed],
        assumption: str | None = None,
        *,
        at_server: bool = False,
    ) -> Finding:
        server = self.server(webhooks[0])
        server = None if server is None or server.added else server
        located = server if at_server and server else webhooks[0]
        return Finding(
            id=name,
            severity=severity,
            webhook=webhooks[0].name,
            webhooks=list(dict.fromkeys(each.name for each in webhooks)),
            server=title_of(server) if server else "",
            variant="",
            summary=summary,
            fix=fix,
            file=located.file,
            line=located.line,
            assumption=assumption,
            evidence=indexes(evidence),
        )


def title_of(server: Server) -> str:
    return f"{server.kind} {server.key}"


def listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:4]) + (f" and {len(unique) - 4} more" if len(unique) > 4 else "")


def these(webhooks: Sequence[Webhook]) -> str:
    """For advice that each of them must follow."""
    return "this webhook" if len(webhooks) == 1 else f"each of {', '.join(dict.fromkeys(w.name for w in webhooks))}"


def key_of(finding: Finding, detail: str) -> str:
    """`detail` tells findings apart where one server can have several of a kind."""
    whose = finding.server or "@".join(filter(None, (finding.webhook, finding.release)))
    return ":".join(filter(None, (finding.id, whose, detail))).replace(" ", "/")


def about(event: AboutDocument, name: str, severity: Severity, names: list[str], summary: str, fix: str) -> Finding:
    return Finding(
        id=name,
        severity=severity,
        webhook=names[0],
        webhooks=names,
        variant="",
        summary=summary,
        fix=fix,
        file=event.file,
        line=event.line or None,
        release=event.release,
        evidence=indexes([event]),
    )


def short(error: str) -> str:
    """Without the API server's preamble and the URL."""
    return (
        re.sub(r'^.*?Post "[^"]*": |^.*?failed to call webhook: |^Internal error occurred: ', "", error).removesuffix(
            "."
        )
        + "."
    )


def as_chosen(finding: Finding) -> Finding:
    """For what follows from `Case.is_best_effort`."""
    summary = f"{finding.summary} Its author chose that: it only validates its own kinds, and is set to Ignore."
    return finding.model_copy(update={"severity": "info", "summary": summary})
