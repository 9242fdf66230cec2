"""Sends probes to the API server, and proves which webhooks they reach."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from hookrace.cluster.api import Api, Refused, is_call_failure
from hookrace.kube import Object, name_of, namespace_of
from hookrace.lab.rig import Rig
from hookrace.subject.manifest import Manifest, Webhook
from hookrace.subject.probes import Probe, ProbePlan

_CALLS = re.compile(
    r'^apiserver_admission_webhook_admission_duration_seconds_count\{name="([^"]+)".*type="(\w+)"\} (\S+)', re.M
)
_TOUCH = {"metadata": {"annotations": {"hookrace.dev/probe": "touched"}}}


class Prober:
    def __init__(self, manifest: Manifest, plan: ProbePlan) -> None:
        self._manifest, self.plan = manifest, plan
        self.usable: list[Probe] = []  # with `aimed_at` corrected to what each really reached
        self.witnesses: dict[str, Probe] = {}  # by webhook key
        self.obstacles = dict(plan.unreachable)
        self._created: list[Object] = []

    def exercise(self, rig: Rig) -> None:
        """With the webhooks up, find a form of each probe that reaches them, by the API server's own call counters."""
        before = _call_counts(rig.api)
        for probe in self.plan.probes:
            best: Probe | None = None
            for obj in (probe.obj, *probe.alternatives):
                attempt = replace(probe, obj=obj)
                problem = self._create_subject(rig, attempt)
                if attempt.operation != "CREATE" or attempt.subresource:
                    before = _call_counts(rig.api)
                problem = problem or _failure(rig, rig.probe_api, attempt)
                before, calls = (after := _call_counts(rig.api)), after - before
                # The counters are the whole cluster's, so they only confirm what the rules and selectors say.
                reached = [key for key in probe.aimed_at if calls[_counter_of(self._manifest.webhook(key))]]
                answered = not is_call_failure(problem)
                if reached and answered and (best is None or len(reached) > len(best.aimed_at)):
                    best = replace(attempt, aimed_at=reached)
                for key in probe.aimed_at:
                    self.obstacles[key] = f"{probe.label}: {problem or 'admitted without a call to this webhook'}"
                if not problem:
                    break
            if best:
                self.usable.append(best)
                for key in best.aimed_at:
                    self.witnesses.setdefault(key, best)

    def steady_probes(self) -> list[Probe]:
        """As few as reach every webhook that was reached."""
        return list({id(each): each for each in self.witnesses.values()}.values())

    def all_answer(self, rig: Rig, probes: list[Probe]) -> bool:
        return not any(is_call_failure(_failure(rig, rig.probe_api, each)) for each in probes)

    def none_answers(self, rig: Rig) -> bool:
        return all(is_call_failure(_failure(rig, rig.probe_api, each)) for each in self.steady_probes())

    def remove_subjects(self, rig: Rig) -> None:
        for obj in self._created:
            with suppress(Refused):
                rig.probe_api.delete(obj)

    def _create_subject(self, rig: Rig, probe: Probe) -> str:
        """An update or a delete needs an object to be about."""
        if probe.operation == "CREATE" and not probe.subresource:
            return ""
        try:
            rig.probe_api.create(probe.obj)
            self._created.append(probe.obj)
        except Refused as refusal:
            return "" if refusal.reason == "AlreadyExists" else refusal.message
        return ""


def send(api: Api, probe: Probe) -> None:
    """Always as a dry run."""
    obj = probe.obj
    if probe.subresource == "eviction":
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name_of(obj), "namespace": namespace_of(obj)},
        }
        api.request("POST", api.path(obj, "eviction"), body, query={"dryRun": "All"})
    elif probe.operation == "DELETE":
        api.delete(obj, dry_run=True)
    elif probe.operation == "UPDATE":
        api.patch(obj, {} if probe.subresource else _TOUCH, subresource=probe.subresource, dry_run=True)
    else:
        api.create(obj, dry_run=True)


def send_and_record(rig: Rig, probe: Probe) -> None:
    """Put what became of a probe on the timeline, together with whose request it stands for."""
    _, refused_by, skipped = _observe(rig, rig.api, probe)
    fate = (
        f"refused by {refused_by}"
        if refused_by
        else f"admitted without {', '.join(skipped)}"
        if skipped
        else "not affected"
    )
    rig.record(
        "probe",
        f"{probe.label}: {fate}",
        "workload",
        bad=bool(refused_by or skipped),
        label=probe.label,
        audience=probe.audience,
        aimed_at=probe.aimed_at,
        refused_by=refused_by,
        skipped=skipped,
    )


def _observe(rig: Rig, api: Api, probe: Probe) -> tuple[str, str, list[str]]:
    """The refusal, the webhook whose failed call caused it, and those that failed open, from the audit log."""
    rig.check()
    seen, message = len(rig.recorder.notes), ""
    try:
        send(api, probe)
    except Refused as refusal:
        message = "" if refusal.reason == "AlreadyExists" else refusal.message  # found out only after admission
    rig.observer.audit.catch_up()
    mine = [note.data for note in rig.recorder.notes[seen:] if note.kind == "admission" and note.data["dry_run"]]
    refused_by = next((each["webhook"] for each in mine if each["result"] == "refused"), "")
    return message, refused_by, [name for each in mine if not refused_by for name in each["failed_open"]]


def _failure(rig: Rig, api: Api, probe: Probe) -> str:
    message, _, skipped = _observe(rig, api, probe)
    return f"failed calling webhook {skipped[0]}, which is set to Ignore" if skipped else message


def _counter_of(webhook: Webhook) -> tuple[str, bool]:
    return webhook.name, webhook.mutating


def _call_counts(api: Api) -> Counter[tuple[str, bool]]:
    counts: Counter[tuple[str, bool]] = Counter()
    for name, kind, count in _CALLS.findall(api.request("GET", "/metrics").body.decode()):
        counts[name, kind == "admit"] += int(float(count))
    return counts
