"""Writes the workload of a user's install, and says of each write and pod whether its webhooks saw it."""

from collections.abc import Sequence
from functools import partial

from hookrace.cluster.api import APPLY_PATCH, Refused, is_call_failure
from hookrace.core import events, labels
from hookrace.core.errors import RejectedInput
from hookrace.core.kube import Object, describe
from hookrace.install.installable import Installable
from hookrace.install.probes import Probe
from hookrace.install.workload import Pods
from hookrace.lab import prober
from hookrace.lab.parts import Parts
from hookrace.recording.mutation import Mutators

_ADVICE = "Give objects that the webhooks take with --workload FILE."


class WorkloadWriter:
    def __init__(self, parts: Parts, install: Installable) -> None:
        self._parts, self._state, self._install, self._workload = parts, parts.state, install, install.workload
        self._api = self._state.cluster.api.as_agent(f"{labels.WORKLOAD_AGENT}/{self._state.id}")
        self._unsettled = len(self._workload.writes)
        self._rejections: list[str] = []

    def start(self) -> None:
        if not self._workload.writes:
            raise RejectedInput(f"hookrace can make no workload that this install's webhooks take. {_ADVICE}")
        self._state.recorder.mutators_of = self._mutators_of_pod
        self._state.start_clock("write")
        self._state.record(events.WorkloadStarted(lane="workload", text="the workload's writes begin"))
        for write in self._workload.writes:
            self._parts.waits.backlog.put(write.obj, partial(self._try, write))
        self._parts.waits.at_the_end.append(self.wait_for_pods)

    def wait_for_pods(self, *, of_those_written: bool = False) -> None:
        for pods in self._workload.pods:
            if pods.start_at_once and not (of_those_written and pods.owner in self._parts.waits.backlog):
                which = "" if pods.owner["kind"] == "Pod" else "a pod of "
                what = f"{which}{describe(pods.owner)} to be admitted"
                self._state.wait(partial(self._has_one, pods), what, "write", about=pods.owner)

    def _has_one(self, pods: Pods) -> bool:
        return any(pods.include(pod) for pod in self._state.recorder.every("Pod"))

    def _try(self, write: Probe) -> bool:
        try:
            if obj := self._parts.writer.prepare(write.obj) if write.given else self._valid_form(write):
                self._write(write, obj)
        except Refused as refusal:
            if refusal.by_webhook or refusal.code in (
                403,
                404,
            ):  # its kind, namespace or service account may be yet to come
                return False
            if write.given:
                raise RejectedInput(f"the API server refuses to {write.label}: {refusal.message}") from None
            self._leave_out(write, refusal.message)
        self._unsettled -= 1
        if not self._unsettled:
            self._state.record(events.WorkloadWritten(lane="workload", text="the workload's writes are all in"))
        return True

    def _valid_form(self, write: Probe) -> Object | None:
        """A made-up object that its schema or the real server turns down would say nothing about the race."""
        query, problem = {"fieldManager": "hookrace", "dryRun": "All"}, ""
        for form in (write.obj, *write.alternatives):
            obj, api = self._parts.writer.prepare(form), self._state.uncounted_api
            try:
                api.request("PATCH", api.path(obj), obj, query=query, headers={"Content-Type": APPLY_PATCH})
            except Refused as refusal:
                if not is_call_failure(refusal.message) and refusal.code != 404:
                    problem = refusal.message
                    continue
            return obj
        self._leave_out(write, problem)
        return None

    def _write(self, write: Probe, obj: Object) -> None:
        recorder = self._state.recorder
        seen = len(recorder.observed)
        if write.is_creation:
            self._api.apply(obj)  # the API server holds up a POST for 2 s while the kind is new
        else:
            self._state.uncounted_api.apply(obj)
            prober.send(self._api, write, obj, dry_run=False)
        if obj["kind"] != "Pod" and (mutators := self._mutators(write.aimed_at)):
            self._state.observer.audit.catch_up()
            resource = self._api.resource(obj["apiVersion"], obj["kind"])["name"]
            mine = [each for each in recorder.of(events.Admission, seen) if each.workload and each.code < 400]
            for attempt in mine:
                if attempt.resource.partition("/")[0] == resource:
                    attempt.mutated, attempt.missing = mutators.judge(attempt, recorder.observed)

    def _leave_out(self, write: Probe, why: str) -> None:
        self._rejections.append(why)
        if len(self._rejections) == len(self._workload.writes):
            raise RejectedInput(f"every object that hookrace made for the workload is turned down: {why}. {_ADVICE}")
        text = f"the workload does not {write.label}, because the object that hookrace made is turned down: {why}"
        self._state.record(events.DocumentLeftOut(lane="workload", text=text, **events.about(write.obj)))

    def _mutators_of_pod(self, pod: Object) -> Mutators | None:
        return next((self._mutators(each.aimed_at) for each in self._workload.pods if each.include(pod)), None)

    def _mutators(self, keys: Sequence[str]) -> Mutators | None:
        install = self._install
        webhooks = [each for each in install.webhooks if each.mutating and each.key in keys]
        stood_in = {key for server in install.servers if not server.real for key in server.webhooks}
        if not webhooks:
            return None
        return Mutators(
            names=[install.live_name(each) for each in webhooks],
            conditional=[install.live_name(each) for each in webhooks if each.spec.get("matchConditions")],
            stand_ins=[install.live_name(each) for each in webhooks if each.key in stood_in],
        )
