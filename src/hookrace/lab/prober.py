"""Sends probes to the API server, and proves which webhooks they reach."""

import re
import time
import uuid
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from hookrace.cluster.api import Api, Refused, is_call_failure
from hookrace.core import events
from hookrace.core.call_errors import NEVER_ARRIVED, WRONG_ANSWER, CallError, classify
from hookrace.core.kube import Object, name_of, namespace_of
from hookrace.install.installable import Installable
from hookrace.install.probes import Probe
from hookrace.install.probes.subresource_requests import OPERATIONS, TOUCH, body_of
from hookrace.lab.issued_names import webhooks_with_a_wrong_name
from hookrace.lab.parts import Parts
from hookrace.manifests.manifest import conversion_key

_CALLS = re.compile(
    r'^apiserver_admission_webhook_admission_duration_seconds_count\{name="([^"]+)".*type="(\w+)"\} (\S+)', re.M
)
_CONVERSIONS = re.compile(r"^apiserver_crd_conversion_webhook_duration_seconds_count\{(.*)\} (\S+)", re.M)
_LAST_SECONDS = 10  # of a wait, which are kept for the webhooks that do answer
_GATEWAY_TIMEOUT = 504
_CONNECTION_OPTIONS = {"command": "true", "stdout": "true", "ports": "1"}


@dataclass(frozen=True)
class _Fate:
    refusal: str
    refused_by: str  # the webhook whose failed call caused the refusal
    skipped: list[str]  # those that failed open
    reason: str = ""  # why the first of those did
    seconds: float = 0
    timed_out: bool = False

    @property
    def problem(self) -> str:
        if not self.skipped:
            return self.refusal
        return f'failed calling webhook "{self.skipped[0]}", which is set to Ignore: {self.reason}'.removesuffix(": ")


class Prober:
    def __init__(self, parts: Parts, install: Installable) -> None:
        self._state, self._writer, self._install = parts.state, parts.writer, install
        self._counters = {each.key: (install.live_name(each), each.mutating) for each in install.webhooks}
        self._of_real = {key for each in install.servers if each.real for key in each.webhooks}
        self.usable: list[Probe] = []  # with `aimed_at` corrected to what each really reached
        self.witnesses: dict[str, Probe] = {}  # by webhook key
        self.obstacles: dict[str, str] = {}
        self._tried: set[str] = set()
        self._answered_at: int | None = None  # as a length of the timeline
        self.created: list[Object] = []
        self.broken: set[str] = set()  # the keys of those that cannot work, which nothing waits for

    def wait_until_answering(
        self, probes: Sequence[Probe], timeout: float | None, patience: float | None, *, insists: bool = True
    ) -> None:
        """After `patience` seconds, a webhook that still fails its calls is left unexercised.

        A real server whose calls do not arrive gets the whole wait, as it may be waiting for a lease. If it `insists`,
        the wait runs out where none of the webhooks answers at all.
        """
        began = time.monotonic()
        aims = ((each, [key for key in each.aimed_at if key not in self.broken]) for each in probes)
        probes = [replace(each, aimed_at=keys) for each, keys in aims if keys or not each.aimed_at]

        aimed_at = {key for probe in probes for key in probe.aimed_at}

        def may_yet_pass(problem: str) -> bool:
            error, blamed = classify(problem), self._install.blamed_for(problem)
            has_a_wrong_name = error is CallError.CERTIFICATE_WRONG_NAME
            if has_a_wrong_name and blamed & webhooks_with_a_wrong_name(self._state, self._install):
                return False
            if insists and not self.witnesses and error not in WRONG_ANSWER:
                return True
            is_real = bool(blamed & self._of_real)
            return is_real and error in NEVER_ARRIVED and time.monotonic() - began < (timeout or 0) - _LAST_SECONDS

        def answering() -> bool:
            patient = patience is None or time.monotonic() - began < patience
            if patience and aimed_at and aimed_at <= webhooks_with_a_wrong_name(self._state, self._install):
                patient = False
            untried = [each for each in probes if each.label not in self._tried]
            if patient and any(self._call_fails(probe) for probe in untried if probe.is_creation):
                return False
            if any(patient or may_yet_pass(each) for each in self._exercise(untried)):
                return False
            self._tried.update(each.label for each in untried)
            return bool(untried) or self.all_answer()

        self._state.wait(answering, "the webhooks to answer", "answer", timeout=timeout, poll=0.5)
        self._answered_at = len(self._state.recorder.observed)

    @property
    def has_just_answered(self) -> bool:
        """A wait for that has ended, and nothing has been done or has gone wrong since."""
        if self._answered_at is None:
            return False
        since = self._state.recorder.observed[self._answered_at :]
        return not any(each.bad or isinstance(each, events.Action) for each in since)

    def failure_of_a_call_to(self, key: str) -> str:
        """Empty if it went through, or if no probe gets as far as that webhook."""
        aimed = [each for each in self._install.probes.probes if key in each.aimed_at]
        probe = self.witnesses.get(key) or min(aimed, key=lambda each: not each.is_creation, default=None)
        if probe is None:
            return ""
        for obj in (probe.obj, *probe.alternatives):
            if error := self.failure_of(replace(probe, obj=obj), key):
                return error
            if key in self.witnesses or not self._install.webhook(key).converts:
                break  # only a conversion comes after all that could turn the object down
        return ""

    def fewest(self) -> list[Probe]:
        """As few as reach every webhook that was reached."""
        working = (each for each in self.witnesses.values() if not self.broken.intersection(each.aimed_at))
        return list({each.label: each for each in working}.values())

    def all_answer(self, keys: Collection[str] | None = None) -> bool:
        """With `keys`, only the probes count that reach no other webhook."""
        probes = [each for each in self.fewest() if keys is None or all(key in keys for key in each.aimed_at)]
        return not any(map(self._call_fails, probes))

    def none_answers(self, keys: Collection[str]) -> bool:
        return all(self._call_fails(each) for each in self.fewest() if any(key in keys for key in each.aimed_at))

    def send(self, probe: Probe, api: Api) -> None:
        send(self._as_caller(api, probe), probe, self.as_sent(probe.obj), dry_run=True)

    def send_and_record(self, probes: Sequence[Probe]) -> list[events.ProbeSent]:
        """All at once, since each may wait out a timeout."""
        with ThreadPoolExecutor(max(len(probes), 1)) as pool:
            fates = list(pool.map(partial(self._fate, self._state.probe_api), probes))
        return [self._record(probe, fate) for probe, fate in zip(probes, fates, strict=True)]

    def failure_of(self, probe: Probe, key: str) -> str:
        """Send it, and return why its call to that webhook failed. Empty if it did not."""
        problem = self.create(probe.obj) if probe.needs_its_object else ""
        fate = _Fate(problem, "", []) if problem else self._fate(self._state.probe_api, probe)
        if key in self._counters and self._counters[key][0] in fate.skipped:
            return replace(fate, skipped=[self._counters[key][0]]).problem
        return fate.refusal if is_call_failure(fate.refusal) else ""

    def _record(self, probe: Probe, fate: _Fate) -> events.ProbeSent:
        """Put what became of a probe on the timeline, together with whose request it stands for."""
        words = "timed out" if fate.timed_out else "not affected"
        if fate.refused_by:
            words = f"refused by {fate.refused_by}"
        elif fate.skipped:
            words = f"admitted without {', '.join(fate.skipped)}"
        sent = events.ProbeSent(
            lane="workload",
            namespace=namespace_of(probe.obj),
            text=f"{probe.label}: {words}" + (f", after {fate.seconds:.0f} s" if fate.seconds >= 1 else ""),
            bad=bool(fate.refused_by or fate.skipped or fate.timed_out),
            resource=probe.resource,
            user=probe.caller.username if probe.caller else "",
            seconds=fate.seconds,
            timed_out=fate.timed_out,
            label=probe.label,
            audience=probe.audience,
            aimed_at=probe.aimed_at,
            refused_by=fate.refused_by,
            skipped=fate.skipped,
        )
        self._state.record(sent)
        return sent

    def delete_what_was_created(self) -> None:
        for obj in self.created:
            with suppress(Refused):
                self._state.uncounted_api.delete(obj)

    def _exercise(self, probes: Sequence[Probe]) -> list[str]:
        """Find a form of each that reaches its webhooks, by the API server's own counters. Returns the failed calls."""
        failures, confirmed = list[str](), self._confirm_in_groups(probes)
        before = self._call_counts() if len(confirmed) < len(probes) else Counter()
        for probe in probes:
            if probe.label in confirmed:
                self._note_reached(confirmed[probe.label])
                continue
            best: Probe | None = None
            for obj in (probe.obj, *probe.alternatives):
                attempt, problem = replace(probe, obj=obj), ""
                if probe.needs_its_object:
                    problem, before = self.create(obj), self._call_counts()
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
            if not best and self._is_worth_a_wait(problem):
                failures.append(problem)
        return failures

    def _confirm_in_groups(self, probes: Sequence[Probe]) -> dict[str, Probe]:
        """By their labels, those that reach all that they aim at.

        With many CRDs, reading the counters takes seconds. So probes that share no webhook share a reading.
        """
        groups: list[list[Probe]] = []
        for probe in (each for each in probes if each.is_creation and each.aimed_at):
            group = next((each for each in groups if not any(self._overlap(probe, other) for other in each)), None)
            if group is None:
                groups.append(group := [])
            group.append(probe)
        groups, confirmed = [each for each in groups if len(each) > 2], dict[str, Probe]()
        before = self._call_counts() if groups else Counter()
        for group in groups:
            admitted = [each for each in group if not self._fate(self._state.uncounted_api, each).problem]
            before, calls = (after := self._call_counts()), after - before
            confirmed |= {
                each.label: each for each in admitted if all(calls[self._counters[key]] for key in each.aimed_at)
            }
        return confirmed

    def _overlap(self, one: Probe, other: Probe) -> bool:
        counters = [{self._counters[key] for key in each.aimed_at} for each in (one, other)]
        return one.kind == other.kind or bool(counters[0] & counters[1])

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

    def create(self, obj: Object) -> str:
        """For an update or a delete to be about. Returns why it could not be."""
        try:
            mine = self._writer.prepare_once_served(obj)
            self._state.uncounted_api.create(mine)
            self.created.append(mine)
        except Refused as refusal:
            return "" if refusal.reason == "AlreadyExists" else refusal.message
        return ""

    def as_sent(self, obj: Object) -> Object:
        """On a shared cluster, our webhooks take a cluster-scoped object only by its label."""
        return obj if self._state.exclusive or namespace_of(obj) or not name_of(obj) else self._state.owned(obj)

    def _as_caller(self, api: Api, probe: Probe) -> Api:
        caller = probe.caller
        # A node may write only its own objects, and on a shared cluster they have other names.
        if caller is None or (
            "system:nodes" in caller.groups and probe.audience == "system" and not self._state.exclusive
        ):
            return api
        groups = (("Impersonate-Group", each) for each in caller.groups)
        return api.with_headers(("Impersonate-User", caller.username), *groups)

    def _call_fails(self, probe: Probe) -> bool:
        return self._is_worth_a_wait(self._fate(self._state.uncounted_api, probe).problem)

    def _is_worth_a_wait(self, problem: str) -> bool:
        return is_call_failure(problem) and not self._install.blamed_for(problem) & self.broken

    @property
    def _broken_names(self) -> set[str]:
        return {name for key, (name, _) in self._counters.items() if key in self.broken}

    def _fate(self, api: Api, probe: Probe) -> _Fate:
        self._state.check()
        seen, message, code, audit_id = len(self._state.recorder.observed), "", 0, str(uuid.uuid4())
        api, began = self._as_caller(api, probe).with_headers(("Audit-ID", audit_id)), time.monotonic()
        with self._state.observer.audit.delivering(audit_id):
            try:
                send(api, probe, self.as_sent(probe.obj), dry_run=True)
            except Refused as refusal:
                code = refusal.code
                message = "" if refusal.reason == "AlreadyExists" else refusal.message  # found out only after admission
            seconds = round(time.monotonic() - began, 1)
        mine = [each for each in self._state.recorder.of(events.Admission, seen) if each.audit_id == audit_id]
        refused_by = next((each.webhook for each in mine if each.result == "refused"), "")
        skipped = [
            name for each in mine if not refused_by for name in each.failed_open if name not in self._broken_names
        ]
        reason = self._state.observer.audit.reason_for_failing_open(skipped[0], time.time()) if skipped else ""
        return _Fate(message, refused_by, skipped, reason, seconds, code == _GATEWAY_TIMEOUT)

    def _call_counts(self) -> Counter[tuple[str, bool]]:
        counts: Counter[tuple[str, bool]] = Counter()
        metrics = self._state.api.request("GET", "/metrics").body.decode()
        for name, kind, count in _CALLS.findall(metrics):
            counts[name, kind == "admit"] += int(float(count))
        for labels, count in _CONVERSIONS.findall(metrics):
            said = dict(re.findall(r'(\w+)="([^"]*)"', labels))
            if said["from_version"] != said["to_version"] and said["succeeded"] == "true":
                counts[conversion_key(said["crd_name"]), False] += int(float(count))
        return counts


def send(api: Api, probe: Probe, obj: Object, *, dry_run: bool) -> None:
    query = {"dryRun": "All"} if dry_run else {}
    if probe.operation == "CONNECT":
        try:
            api.request("POST", api.path(obj, probe.subresource), query=_CONNECTION_OPTIONS)
        except Refused as refusal:
            if "does not have a host assigned" not in refusal.message:  # found out only after admission
                raise
    elif probe.subresource in OPERATIONS:
        api.request("POST", api.path(obj, probe.subresource), body_of(obj, probe.subresource), query=query)
    elif probe.subresource == "finalize":  # it takes no patch
        api.request("PUT", api.path(obj, "finalize"), api.get(obj), query=query)
    elif probe.operation == "DELETE":
        api.delete(obj, dry_run=dry_run)
    elif probe.operation == "UPDATE":
        api.patch(obj, {} if probe.subresource else TOUCH, subresource=probe.subresource, dry_run=dry_run)
    else:
        api.create(obj, dry_run=dry_run)
