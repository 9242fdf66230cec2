"""Sends probes to the API server, and proves which webhooks they reach."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from hookrace import events
from hookrace.cluster.api import Api, Refused, is_call_failure
from hookrace.kube import Object, name_of, namespace_of
from hookrace.lab.parts import Parts
from hookrace.subject.installable import Installable
from hookrace.subject.probes import Probe

_CALLS = re.compile(
    r'^apiserver_admission_webhook_admission_duration_seconds_count\{name="([^"]+)".*type="(\w+)"\} (\S+)', re.M
)
_TOUCH = {"metadata": {"annotations": {"hookrace.dev/probe": "touched"}}}


@dataclass(frozen=True)
class _Fate:
    refusal: str
    refused_by: str  # the webhook whose failed call caused the refusal
    skipped: list[str]  # those that failed open

    @property
    def problem(self) -> str:
        return f"failed calling webhook {self.skipped[0]}, which is set to Ignore" if self.skipped else self.refusal


class Prober:
    def __init__(self, parts: Parts, install: Installable) -> None:
        self._state, self._writer = parts.state, parts.writer
        self._counters = {each.key: (install.live_name(each), each.mutating) for each in install.webhooks}
        self.usable: list[Probe] = []  # with `aimed_at` corrected to what each really reached
        self.witnesses: dict[str, Probe] = {}  # by webhook key
        self.obstacles: dict[str, str] = {}
        self._tried: set[str] = set()
        self._created: list[Object] = []

    def wait_until_answering(self, probes: Sequence[Probe], timeout: float | None, patience: float | None) -> None:
        """After `patience` seconds, a webhook that still fails its calls is left unexercised, if others answer."""
        began = time.monotonic()

        def answering() -> bool:
            patient = patience is None or time.monotonic() - began < patience
            untried = [each for each in probes if each.label not in self._tried]
            if patient and any(self._call_fails(each) for each in untried if each.is_creation):
                return False
            if not self._exercise(untried) and (patient or not self.witnesses):
                return False
            self._tried.update(each.label for each in untried)
            return bool(untried) or not any(map(self._call_fails, self.fewest()))

        self._state.wait(answering, "the webhooks to answer", "answer", timeout=timeout, poll=0.5)

    def fewest(self) -> list[Probe]:
        """As few as reach every webhook that was reached."""
        return list({each.label: each for each in self.witnesses.values()}.values())

    def none_answers(self) -> bool:
        return all(map(self._call_fails, self.fewest()))

    def send(self, probe: Probe) -> None:
        send(self._state.api, probe, self._as_sent(probe.obj), dry_run=True)

    def send_and_record(self, probe: Probe) -> events.ProbeSent:
        """Put what became of a probe on the timeline, together with whose request it stands for."""
        fate, words = self._fate(self._state.api, probe), "not affected"
        if fate.refused_by:
            words = f"refused by {fate.refused_by}"
        elif fate.skipped:
            words = f"admitted without {', '.join(fate.skipped)}"
        sent = events.ProbeSent(
            lane="workload",
            text=f"{probe.label}: {words}",
            bad=bool(fate.refused_by or fate.skipped),
            label=probe.label,
            audience=probe.audience,
            aimed_at=probe.aimed_at,
            refused_by=fate.refused_by,
            skipped=fate.skipped,
        )
        self._state.record(sent)
        return sent

    def delete_what_was_created(self) -> None:
        for obj in self._created:
            with suppress(Refused):
                self._state.uncounted_api.delete(obj)

    def _exercise(self, probes: Sequence[Probe]) -> bool:
        """Find a form of each that reaches its webhooks, by the API server's own counters. False if a call failed."""
        all_answered, before = True, self._call_counts() if probes else Counter()
        for probe in probes:
            best: Probe | None = None
            for obj in (probe.obj, *probe.alternatives):
                attempt, problem = replace(probe, obj=obj), ""
                if not probe.is_creation:
                    problem, before = self._create(obj), self._call_counts()
                problem = problem or self._fate(self._state.uncounted_api, attempt).problem
                before, calls = (after := self._call_counts()), after - before
                # The counters are the whole cluster's, so they only confirm what the rules and selectors say.
                reached = [key for key in probe.aimed_at if calls[self._counters[key]]]
                if reached and not is_call_failure(problem) and (best is None or len(reached) > len(best.aimed_at)):
                    best = replace(attempt, aimed_at=reached)
                if not problem:
                    break
            if best:
                self._note_reached(best)
            self._note_obstacle(probe, problem or "admitted without a call to this webhook")
            all_answered &= bool(best) or not is_call_failure(problem)
        return all_answered

    def _note_reached(self, probe: Probe) -> None:
        self._tried.add(probe.label)
        self.usable.append(probe)
        for key in probe.aimed_at:
            if self.witnesses.setdefault(key, probe) is probe:
                text = f"{self._counters[key][0]} answered a call for: {probe.label}"
                self._state.record(events.WebhookExercised(lane="webhook", text=text, key=key, label=probe.label))

    def _note_obstacle(self, probe: Probe, problem: str) -> None:
        for key in probe.aimed_at:
            if key not in self.witnesses and key not in self.obstacles:
                message = self.obstacles[key] = f"{probe.label}: {problem}"
                text = f"{self._counters[key][0]} was not reached by {message}"
                self._state.record(events.WebhookNotReached(lane="webhook", text=text, key=key, message=message))

    def _create(self, obj: Object) -> str:
        """An update or a delete needs an object to be about."""
        try:
            mine = self._writer.prepare_once_served(obj)
            self._state.uncounted_api.create(mine)
            self._created.append(mine)
        except Refused as refusal:
            return "" if refusal.reason == "AlreadyExists" else refusal.message
        return ""

    def _as_sent(self, obj: Object) -> Object:
        """On a shared cluster, our webhooks take a cluster-scoped object only by its label."""
        return obj if self._state.exclusive or namespace_of(obj) else self._state.owned(obj)

    def _call_fails(self, probe: Probe) -> bool:
        return is_call_failure(self._fate(self._state.uncounted_api, probe).problem)

    def _fate(self, api: Api, probe: Probe) -> _Fate:
        self._state.check()
        seen, message = len(self._state.recorder.observed), ""
        try:
            send(api, probe, self._as_sent(probe.obj), dry_run=True)
        except Refused as refusal:
            message = "" if refusal.reason == "AlreadyExists" else refusal.message  # found out only after admission
        self._state.observer.audit.catch_up()
        mine = [each for each in self._state.recorder.of(events.Admission, seen) if each.dry_run]
        refused_by = next((each.webhook for each in mine if each.result == "refused"), "")
        return _Fate(message, refused_by, [name for each in mine if not refused_by for name in each.failed_open])

    def _call_counts(self) -> Counter[tuple[str, bool]]:
        counts: Counter[tuple[str, bool]] = Counter()
        for name, kind, count in _CALLS.findall(self._state.api.request("GET", "/metrics").body.decode()):
            counts[name, kind == "admit"] += int(float(count))
        return counts


def send(api: Api, probe: Probe, obj: Object, *, dry_run: bool) -> None:
    if probe.subresource == "eviction":
        metadata = {"name": name_of(obj), "namespace": namespace_of(obj)}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        api.request("POST", api.path(obj, "eviction"), body, query={"dryRun": "All"} if dry_run else {})
    elif probe.operation == "DELETE":
        api.delete(obj, dry_run=dry_run)
    elif probe.operation == "UPDATE":
        api.patch(obj, {} if probe.subresource else _TOUCH, subresource=probe.subresource, dry_run=dry_run)
    else:
        api.create(obj, dry_run=dry_run)
