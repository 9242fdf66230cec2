"""Findings: each is something that a situation's timeline shows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hookrace.check.manifest import Manifest, Webhook
from hookrace.check.situations import CERTIFICATE_LAG, INSTALL, ROTATION_SECONDS, STARTUP_DELAY
from hookrace.check.standin import Backend, Install
from hookrace.cluster.api import is_call_failure
from hookrace.kube import describe
from hookrace.outcome.deadlocks import own_refusals
from hookrace.outcome.timeline import CALL_FAILED, Timeline, ends
from hookrace.result import SEVERITIES, Event, Finding, Outcome, Severity

_EXCLUDE = (
    "namespaceSelector: {{matchExpressions: [{{key: kubernetes.io/metadata.name, operator: NotIn, values: [{}]}}]}}"
)
_WHILE_DOWN: dict[str, tuple[str, Severity, str, str]] = {
    "system": (
        "blocks-system",
        "warning",
        "requests that the cluster itself depends on",
        f"Add {_EXCLUDE.format('kube-system, kube-node-lease')}, and keep nodes out of its rules.",
    ),
    "bystander": (
        "blocks-bystanders",
        "warning",
        "built-in objects that have nothing to do with it",
        "Narrow it to what opts in with an objectSelector or a namespaceSelector, or run two replicas with a "
        "PodDisruptionBudget so that it is rarely down.",
    ),
    "own": ("guards-own-kinds", "info", "what it is there to guard, which is its job", "None is needed."),
}


def findings(manifest: Manifest, install: Install, outcomes: Sequence[Outcome]) -> list[Finding]:
    """Worst first, and one of each kind for a webhook, however many situations showed it."""
    found: dict[tuple[str, str, str, int | None], Finding] = {}
    for outcome in outcomes:
        for finding in _Reader(manifest, install, outcome).findings() if outcome.verdict != "error" else ():
            found.setdefault((finding.id, finding.webhook, finding.file, finding.line), finding)
    return sorted(found.values(), key=lambda each: -SEVERITIES.index(each.severity))


class _Reader:
    def __init__(self, manifest: Manifest, install: Install, outcome: Outcome) -> None:
        self._manifest, self._install, self._outcome = manifest, install, outcome
        self._timeline, self._situation = Timeline(outcome.timeline), outcome.params["situation"]

    def findings(self) -> Iterator[Finding]:
        if self._situation != "uninstall":
            yield from self._not_coming_up()
        readers = {
            "cold-start": self._install_race,
            "outage": self._outage,
            "rollout": self._rollout_gap,
            "rotation": self._rotation_gap,
            "enforcer": self._selector_conflict,
            "uninstall": self._stuck_uninstall,
        }
        if self._situation != INSTALL:
            yield from readers[str(self._situation)]()

    def _not_coming_up(self) -> Iterator[Finding]:
        if not (missed := self._timeline.first("deadline-missed")):
            return
        if refusals := own_refusals(self._timeline):
            last = refusals[-1]
            webhook = self._webhook(last.data["webhook"])
            summary = (
                f"It must admit the {last.data['resource']} that its own server needs, "
                "so once that is down it never comes back."
            )
            fix = f"Add {_EXCLUDE.format(last.data['namespace'])} to this webhook."
            yield self._finding("self-deadlock", "error", webhook, summary, fix, [*ends(refusals), missed])
        else:
            cause = self._outcome.cause
            summary = f"The webhook did not start answering: {missed.text}. {cause.summary if cause else ''}".strip()
            fix = (
                "Read the saved logs and events. A real image gets no network, no DNS but for the API server, "
                "and none of its parked siblings."
            )
            failed = [each for each in self._timeline.of("admission") if each.data["result"] in CALL_FAILED]
            webhook = self._webhook(failed[-1].data["webhook"] if failed else "")
            yield self._finding("never-answers", "error", webhook, summary, fix, [*failed[-1:], missed])

    def _install_race(self) -> Iterator[Finding]:
        victims: dict[str, list[Event]] = defaultdict(list)
        for event in self._timeline.of("document-refused"):
            if is_call_failure(event.data["error"]):
                victims[_named_in(event.data["error"])].append(event)
        for event in self._timeline.of("probe"):
            if event.data["refused_by"]:
                victims[event.data["refused_by"]].append(event)
        for name, events in victims.items():
            own = _listed([each.subject for each in events if each.kind == "document-refused"])
            others = _listed([each.data["label"] for each in events if each.kind == "probe"])
            refused = " and ".join(
                filter(None, (own and f"the file's own {own}", others and f"other requests ({others})"))
            )
            webhook = self._webhook(name)
            fix = f"Apply {describe(webhook.configuration.obj)} in a second step, once its server is rolled out"
            fix += f", and {own} in a third." if own else "."
            timing = f"the certificate came {CERTIFICATE_LAG} s late"
            assumption = (
                timing if self._is_real(webhook) else f"the stand-in took {STARTUP_DELAY} s to start, and {timing}"
            )
            summary = f"It is in force before it can answer, and meanwhile refused {refused}."
            yield self._finding("install-race", "warning", webhook, summary, fix, events[:6], assumption)

    def _outage(self) -> Iterator[Finding]:
        harmed: dict[tuple[str, Webhook], list[Event]] = defaultdict(list)
        for event in self._timeline.of("probe"):
            names = {event.data["refused_by"]: event.data["audience"]} if event.data["refused_by"] else {}
            for name, how in (names | dict.fromkeys(event.data["skipped"], "skipped")).items():
                harmed[how, self._webhook(name, event.data["aimed_at"])].append(event)
        for (how, webhook), events in harmed.items():
            what = _listed([each.data["label"] for each in events])
            if how == "skipped":
                summary = (
                    f"While it is down, requests pass {'unmutated' if webhook.mutating else 'unchecked'}, "
                    f"and nobody is told: {what}."
                )
                fix = (
                    "If that is not acceptable, set failurePolicy: "
                    "Fail with selectors that leave out kube-system and its own namespace."
                )
                yield self._finding("silent-skip", "warning", webhook, summary, fix, events[:6])
            else:
                name, severity, whom, fix = _WHILE_DOWN[how]
                yield self._finding(
                    name, severity, webhook, f"While it is down, it refuses {whom}: {what}.", fix, events[:6]
                )

    def _lost_calls(self) -> Iterator[tuple[Webhook, str, list[Event]]]:
        """For each server, the share of the steady requests that it lost."""
        calls = [each for each in self._timeline.of("admission") if each.data["dry_run"] and not each.data["probe"]]
        sent = self._timeline.first("calls-sent")
        by_server: dict[str, list[Event]] = defaultdict(list)
        for call in calls:
            if call.data["result"] in CALL_FAILED:
                backend = self._backend(self._webhook(call.data["webhook"]))
                by_server[backend.name if backend else ""].append(call)
        for server, lost in by_server.items():
            total = max(sent.data["calls"].get(server, 0) if sent else 0, len(lost))
            yield (
                self._webhook(lost[0].data["webhook"]),
                f"{len(lost)} of {total} calls ({len(lost) / total:.0%})",
                lost,
            )

    def _rollout_gap(self) -> Iterator[Finding]:
        for webhook, share, lost in self._lost_calls():
            fix = (
                "Keep serving for 5 s after SIGTERM (a shutdown delay, or lifecycle.preStop.sleep), "
                "and roll with maxUnavailable: 0."
            )
            assumption = (
                None
                if self._is_real(webhook)
                else f"the stand-in exits on SIGTERM, and takes {STARTUP_DELAY} s to be ready"
            )
            evidence = [*ends(lost), *self._timeline.of("pod-terminating")[:3]]
            yield self._finding(
                "rollout-gap",
                "warning",
                webhook,
                f"A rolling restart lost {share}.",
                fix,
                evidence,
                assumption,
                at_server=True,
            )

    def _rotation_gap(self) -> Iterator[Finding]:
        for webhook, share, lost in self._lost_calls():
            summary = (
                f"In the {ROTATION_SECONDS} s after its CA was replaced it lost {share}: "
                "the bundle changes at once, and the mounted Secret up to 90 s later."
            )
            fix = (
                "Sign with a long-lived CA, and keep the old CA in caBundle until every pod serves the new certificate."
            )
            assumption = (
                "the stand-in issuer replaced the CA and the certificate in one step, as a self-signed Issuer does"
            )
            yield self._finding(
                "rotation-gap",
                "warning",
                webhook,
                summary,
                fix,
                [*ends(lost), *self._timeline.of("ca-injected")[-2:]],
                assumption,
            )

    def _selector_conflict(self) -> Iterator[Finding]:
        for event in self._timeline.of("reapply-refused"):
            members = [each for each in self._manifest.webhooks if describe(each.configuration.obj) == event.subject]
            webhook = next((each for each in members if f'"{each.name}"' in event.data["error"]), members[0])
            summary = (
                "After AKS's enforcer adds to its namespaceSelector, "
                "a server-side apply of the file fails with a conflict."
            )
            fix = f'Annotate {event.subject} with admissions.enforcer/disabled: "true", or leave namespaceSelector out.'
            evidence = [*self._timeline.of("configuration-changed", subject=event.subject)[:1], event]
            yield self._finding(
                "selector-conflict", "warning", webhook, summary, fix, evidence, "the enforcer is a stand-in for AKS's"
            )

    def _stuck_uninstall(self) -> Iterator[Finding]:
        left, refusals = self._timeline.of("left-behind"), self._timeline.requests("refused")
        refusals = [
            each for each in refusals if each.data["verb"] != "create" and not each.data["resource"].endswith("/status")
        ]
        refusals += self._timeline.of("delete-refused")  # a conversion webhook's refusals are only here
        if left and refusals:
            webhook = self._webhook(_named_in(refusals[0].data["error"]))
            summary = (
                f"Deleting the file in order leaves {_listed([each.subject for each in left])} behind: "
                "the server went first, and its webhook then refused the rest."
            )
            fix = f"Delete {describe(webhook.configuration.obj)} before anything else."
            yield self._finding("stuck-uninstall", "error", webhook, summary, fix, [*ends(refusals), *left[:4]])

    def _webhook(self, name: str, likely: Sequence[str] = ()) -> Webhook:
        """Messages give only the name. Where two share it, the mutating one is called first."""
        named = [each for each in self._manifest.webhooks if each.name == name] or self._manifest.webhooks
        return max(named, key=lambda each: (each.key in likely, each.mutating))

    def _backend(self, webhook: Webhook) -> Backend | None:
        return next((each for each in self._install.backends if webhook.key in each.webhooks), None)

    def _is_real(self, webhook: Webhook) -> bool:
        backend = self._backend(webhook)
        return bool(backend and backend.real)

    def _finding(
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
        backend = self._backend(webhook)
        place = backend if at_server and backend and not backend.added else webhook
        return Finding(
            id=name,
            severity=severity,
            webhook=webhook.name,
            variant=self._outcome.id,
            summary=summary,
            fix=fix,
            file=place.file,
            line=place.line,
            assumption=assumption,
            evidence=self._timeline.indexes(evidence),
            replay=self._outcome.rerun,
        )


def _named_in(error: str) -> str:
    """A conversion webhook has no name, and is reported under one that its server also answers."""
    found = re.search(r'webhook "([^"]+)"', error)
    return found[1] if found else ""


def _listed(names: Sequence[str]) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:4]) + (f" and {len(unique) - 4} more" if len(unique) > 4 else "")
