"""The workloads that serve an install's webhooks: waiting for them, and restarting and stopping them."""

import json
import time
from collections.abc import Sequence
from functools import partial

from hookrace.core import events
from hookrace.core.kube import Object, ObjectRef, dig, has_condition, reference
from hookrace.driver.waits import holds_a_certificate
from hookrace.install.installable import Installable
from hookrace.install.plan import Server
from hookrace.lab.disruptions import turn_away
from hookrace.lab.lockouts import Lockouts
from hookrace.lab.parts import Parts
from hookrace.recording.object_events import is_rolled_out
from hookrace.recording.pod_events import missing_images

# A refused pod is tried again after about 1, 2, 5, 10 and 20 s.
_POD_SECONDS = 25
_NEEDED_TO_START = ("pods/binding", "pods/status", "serviceaccounts/token", "certificates", "issuers")
_HOPELESS_SECONDS = 10  # for a pod that the input shows can never get Ready
_RETRY_SECONDS = 2
_AUTOSCALER_SECONDS = 20
_NEXT_SECONDS = 4  # for a server that is Ready to be reached through its Service
_NO_ROOM_SECONDS = _EXIT_SECONDS = 10
_NO_NODE = "hookrace.dev/no-such-node"
# The kubelet has its own watch on a Secret, which may be behind ours. So it is prompted twice.
_PROMPT_AFTER = (0.2, 2)


class Servers:
    def __init__(self, parts: Parts, servers: Sequence[Server], install: Installable) -> None:
        self._state, self._writer, self._waits = parts.state, parts.writer, parts.waits
        self._servers = list(servers)
        self.awaited: Server | None = None  # the last that was waited for
        self._by_ref = {each.ref: each for each in servers}
        self._lockouts = partial(Lockouts, parts.state, install, self._pods_of)
        self._prompts: dict[str, list[float]] = {}
        self._room_may_have_changed = self._last_prompt = 0.0

    def includes(self, obj: Object) -> bool:
        return ObjectRef.of(obj) in self._by_ref

    @property
    def working(self) -> list[Server]:
        return list(self._servers)

    def leave_out(self, server: Server) -> None:
        """It cannot work, so nothing waits for it or is done to it."""
        self._servers = [each for each in self._servers if each is not server]
        self._waits.awaited.pop(server.ref, None)

    def prompt_early_mounts(self) -> float | None:
        """A pod that mounted its Secret empty would otherwise see the certificate only at the kubelet's next sync."""
        for server in self._servers:
            if server.key not in self._prompts and self.has_certificate(server):
                early = any(each.mounts_early for each in server.credentials) and self._pods_of(server)
                self._prompts[server.key] = [time.monotonic() + each for each in _PROMPT_AFTER] if early else []
                if early:
                    text = f"the pods of {server.name} are annotated, so that the kubelet refreshes their mounts"
                    self._state.record(events.Action(text=text))
            if (due := self._prompts.get(server.key)) and due[0] <= time.monotonic():
                due.pop(0)
                self._writer.touch(self._pods_of(server))
                self._last_prompt = time.time()
        return 0.1 if any(self._prompts.values()) else None

    @property
    def pods(self) -> list[tuple[Server, Object]]:
        return [(server, pod) for server in self._servers for pod in self._staying(server)]

    def allowance(self, *, replacing: bool) -> float:
        """What the manifests' own probes and grace periods may add to a wait."""

        def seconds(server: Server) -> float:
            conduct, one_by_one = server.conduct, replacing or server.kind == "StatefulSet"
            each = conduct.start_seconds + (conduct.grace_seconds if replacing else 0)
            return each * (server.replicas if one_by_one else 1)

        return max(map(seconds, self._servers), default=0)

    def are_at_rest(self) -> bool:
        live = [self._state.recorder.latest(each.workload) for each in self._servers]
        return all(each and is_rolled_out(each) for each in live) and len(self._uids()) == len(self.pods)

    def seconds_since_one_turned_ready(self) -> float:
        """At least. A pod's conditions are dated to the second."""
        conditions = [each for _, pod in self.pods for each in dig(pod, "status", "conditions", default=[])]
        local_time = self._state.observer.audit.local_time
        changes = [local_time(each["lastTransitionTime"]) + 1 for each in conditions if each.get("lastTransitionTime")]
        return max(time.time() - max([*changes, self._last_prompt]), 0)

    def wait_until_up(self, timeout: float | None) -> None:
        self.wait_until_admitted(timeout)
        for server in self._servers:
            self.wait_until_ready(server, timeout)

    def wait_until_admitted(self, timeout: float | None, only: Sequence[Server] = ()) -> None:
        """With a timeout, it gives up sooner if no pod is even admitted."""
        soon, servers = None if timeout is None else min(timeout, _POD_SECONDS), only or self._servers
        if soon and len(servers) > 1:  # one may be refused until another is up, which is a wait and no deadlock
            wait = partial(self._state.wait, reason="server-pod", about=servers[0].workload)
            wait(lambda: any(map(self._has_pod, servers)), "a server's pod to be admitted", timeout=soon)
        if soon and len(self._servers) > 1:
            self._state.within(timeout or 0, partial(self._no_more_can_come, servers), poll=0.2)
        may_yet_answer = self.may_yet_answer()
        for server in servers:
            what = f"a pod of {server.name} to be admitted"
            wait = partial(self._state.wait, what=what, reason="server-pod", about=server.workload)
            if may_yet_answer:
                wait(partial(self._has_pod_if_asked_again, server), timeout=timeout, poll=_RETRY_SECONDS)
            elif soon:
                wait(partial(self._has_pod_unless_locked_out, server, self._lockouts()), timeout=soon)
            else:
                wait(partial(self._has_pod, server), timeout=soon)

    def _has_pod_unless_locked_out(self, server: Server, lockouts: Lockouts) -> bool:
        if not (has_pod := self._has_pod(server)):
            lockouts.give_up_on(server)
        return has_pod

    def _no_more_can_come(self, servers: Sequence[Server]) -> bool:
        """Each that gets up may let the pods of the next in, so those are asked for again without their backoff."""
        if all(map(self._has_pod, servers)):
            return True
        if self._starting():
            return False
        self._end_backoffs()
        return not self._state.within(_NEXT_SECONDS, self._starting_or_asked_again, poll=_RETRY_SECONDS / 2)

    def _starting_or_asked_again(self) -> bool:
        self._end_backoffs()
        return self._starting()

    def give_up_if_one_has_no_room(self) -> None:
        """Its pod fits on no node, and none is leaving. Too little memory for a real image is the machine's lack."""
        if not self._state.recorder.of(events.PodUnschedulable):
            return
        pods = self.pods
        if len(pods) != len(self._uids()) or any(
            dig(node, "spec", "unschedulable") for node in self._state.recorder.every("Node")
        ):
            self._room_may_have_changed = time.time()
        for server, pod in pods:
            seen = [
                each
                for each in self._state.recorder.of(events.PodUnschedulable)
                if each.ref[1:] == ObjectRef.of(pod)[1:]
            ]
            if not seen or dig(pod, "spec", "nodeName") or "Insufficient" in seen[-1].message:
                continue
            others = [each for one, each in pods if one is server and dig(each, "spec", "nodeName")]
            if not all(has_condition(each, "Ready") for each in others):
                self._room_may_have_changed = time.time()
            if (
                time.time() - max(seen[0].t, self._room_may_have_changed)
                > _NO_ROOM_SECONDS + server.conduct.min_ready_seconds
            ):
                raise self._state.give_up(f"a pod of {server.name} fits on no node", "no-room", server.workload)

    def may_yet_answer(self) -> bool:
        """A real server that runs may begin to answer long after it is Ready, such as once it holds a lease."""
        return any(server.real and dig(pod, "status", "phase") == "Running" for server, pod in self.pods)

    def _has_pod_if_asked_again(self, server: Server) -> bool:
        self._end_backoffs()
        return self._has_pod(server)

    def wait_until_ready(self, server: Server, timeout: float | None) -> None:
        """With a timeout, it gives up sooner if what its pod needs keeps being refused."""
        self.awaited = server
        if timeout is not None and server.cannot_get_ready:
            timeout = min(timeout, server.startup_delay + _HOPELESS_SECONDS)
        if timeout is not None:
            look = partial(self._starts, server, len(self._state.recorder.observed), time.monotonic() + _POD_SECONDS)
            self._state.wait(look, f"a pod of {server.name} to start", "ready", about=server.workload, timeout=timeout)
        for each in server.credentials:
            if each.secret and each.source != "own":
                self._waits.certificate_in(reference("v1", "Secret", each.secret, server.namespace), timeout)
        self._state.within(_AUTOSCALER_SECONDS, partial(self._is_scaled_up, server))
        self._waits.ready(server.workload, timeout)

    def _is_scaled_up(self, server: Server) -> bool:
        """An autoscaler may have yet to raise it to its minimum."""
        live = self._state.recorder.latest(server.workload)
        return bool(dig(live, "spec", "replicas", default=server.replicas) >= server.replicas)

    def _starts(self, server: Server, seen: int, patient_until: float) -> bool:
        pods = self._staying(server)
        if any(dig(pod, "status", "phase") == "Running" or missing_images(pod) for pod in pods):
            return True
        if time.monotonic() > patient_until and not self._others_are_starting() and not self.may_yet_answer():
            volumes = json.dumps([dig(pod, "spec", "volumes") for pod in pods])
            for each in self._state.recorder.of(events.Admission, seen):
                mounted = each.resource in ("secrets", "configmaps") and f'"{each.name}"' in volumes
                refused = each.result == "refused" and not each.dry_run and each.namespace == server.namespace
                if refused and (mounted or each.resource in _NEEDED_TO_START):
                    text = f"no pod of {server.name} has started, and its {each.resource} is refused"
                    raise self._state.give_up(text, "server-pod", server.workload)
        return False

    def _others_are_starting(self) -> bool:
        return any(dig(pod, "status", "phase") == "Running" and not has_condition(pod, "Ready") for _, pod in self.pods)

    def wait_for_endpoints(self) -> None:
        """Of those that are rolled out."""
        done = {each.ref[1:] for each in self._state.recorder.of(events.RolloutComplete) if each.replicas}
        for server in (each for each in self._servers if each.ref[1:] in done):
            for service in server.services:
                self._waits.endpoints(reference("v1", "Service", service, server.namespace))

    def restart(self, timeout: float | None) -> None:
        own = [each for each in self._servers if not each.added]
        old = {dig(pod, "metadata", "uid") for server in own for pod in self._pods_of(server)}
        for server in own:
            self._writer.restart(server.workload, timeout)
            if dig(self._writer.get(server.workload), "spec", "updateStrategy", "type") == "OnDelete":
                for pod in self._pods_of(server):
                    self._writer.delete(pod, timeout)

        def are_gone() -> bool:
            self.give_up_if_one_has_no_room()
            return not old & self._uids()

        self._state.wait(are_gone, "the old pods to go", "stop", timeout=timeout)

    def wait_until_replaced(self, pods: Sequence[Object], timeout: float | None) -> None:
        """Until these no longer count among the servers' pods."""
        old = {dig(each, "metadata", "uid") for each in pods}
        self._state.wait(
            lambda: not any(dig(pod, "metadata", "uid") in old for _, pod in self.pods),
            "the old pods to be told",
            "stop",
            timeout=timeout,
        )

    def wait_until_none_is_stopping(self, timeout: float | None) -> None:
        self._state.wait(lambda: len(self._uids()) == len(self.pods), "the old pods to go", "stop", timeout=timeout)

    def switch(self, servers: Sequence[Server], *, on: bool, timeout: float | None) -> None:
        for server in servers:
            if server.added:  # its own webhook could keep a new pod out, as it would no server elsewhere
                turn_away(self._state, self._staying(server), on=not on)
            elif server.kind == "DaemonSet":
                selector = {"nodeSelector": {_NO_NODE: None if on else "true"}}
                self._writer.patch(server.workload, {"spec": {"template": {"spec": selector}}}, timeout=timeout)
            else:
                self._writer.scale(server.workload, server.replicas if on else 0, timeout)

    def wait_until_told_to_stop(self, servers: Sequence[Server], timeout: float | None) -> None:
        own = [each for each in servers if not each.added]
        self._state.wait(lambda: not any(map(self._has_pod, own)), "the pods to be told", "stop", timeout=timeout)

    def let_them_exit(self, servers: Sequence[Server]) -> None:
        """For as long as they may linger, once they have been told to stop."""

        def runs(pod: Object) -> bool:
            return any(dig(each, "state", "running") for each in dig(pod, "status", "containerStatuses", default=[]))

        own = [each for each in servers if not each.added]
        seconds = max((each.conduct.grace_seconds if each.real else each.conduct.lingers for each in own), default=0)
        self._state.within(
            seconds + _EXIT_SECONDS, lambda: not any(runs(pod) for each in own for pod in self._pods_of(each))
        )

    def wait_until_gone(self, workload: Object, reason: events.WaitReason, timeout: float | None) -> None:
        """Or until their removal is refused, by the very webhook that they serve."""
        server, seen = self._by_ref[ObjectRef.of(workload)], len(self._state.recorder.observed)

        def settled() -> bool:
            attempts = self._state.recorder.of(events.Admission, seen)
            return any(each.result in ("refused", "denied") for each in attempts) or not self._pods_of(server)

        self._state.wait(settled, f"the pods of {server.name} to stop", reason, about=workload, timeout=timeout)

    def has_certificate(self, server: Server) -> bool:
        secrets = (
            reference("v1", "Secret", each.secret, server.namespace) for each in server.credentials if each.secret
        )
        return all(holds_a_certificate(self._state.recorder.latest(each)) for each in secrets)

    def _pods_of(self, server: Server) -> list[Object]:
        return self._waits.pods_of(server.workload | {"spec": {"selector": server.selector}})

    def _uids(self) -> set[str]:
        return {dig(pod, "metadata", "uid") for server in self._servers for pod in self._pods_of(server)}

    def _staying(self, server: Server) -> list[Object]:
        return [pod for pod in self._pods_of(server) if not dig(pod, "metadata", "deletionTimestamp")]

    def _has_pod(self, server: Server) -> bool:
        return bool(self._staying(server))

    def _starting(self) -> bool:
        return not all(has_condition(pod, "Ready") for server in self._servers for pod in self._staying(server))

    def _end_backoffs(self) -> None:
        for namespace in {each.namespace for each in self._servers if not self._has_pod(each)}:
            self._writer.touch(self._state.api.items(reference("apps/v1", "ReplicaSet", namespace=namespace)))
        self._writer.touch(
            each.workload for each in self._servers if each.kind != "Deployment" and not self._has_pod(each)
        )
