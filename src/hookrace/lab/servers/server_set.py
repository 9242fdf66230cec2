"""An install's webhook servers, and their pods as the recorder last saw them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from hookrace.core.kube import Object, ObjectRef, dig, has_condition, reference
from hookrace.driver.object_waits import holds_a_certificate
from hookrace.driver.pods import is_running, is_terminating, pods_of
from hookrace.install.plan import Server
from hookrace.recording.object_events import is_rolled_out
from hookrace.recording.recorder import Recorder


class ServerPod(NamedTuple):
    server: Server
    pod: Object


class ServerSet:
    """Reports the state of the webhook servers from the recorder's cache. It sends no requests and never waits."""

    def __init__(self, recorder: Recorder, servers: Sequence[Server]) -> None:
        self._recorder = recorder
        self._servers = {server.ref: server for server in servers}
        # The keys of the servers that cannot work. All waits skip these servers.
        self.given_up_keys: set[str] = set()

    def includes(self, obj: Object) -> bool:
        """Return True if the object is the workload of any server, including a server in `given_up_keys`."""
        return ObjectRef.of(obj) in self._servers

    @property
    def all(self) -> list[Server]:
        return list(self._servers.values())

    @property
    def expected_to_work(self) -> list[Server]:
        """The servers that the lab has not given up on. They need not be running yet."""
        return [server for server in self.all if server.key not in self.given_up_keys]

    def expected_to_work_in(self, release: str) -> list[Server]:
        """Return the servers that are expected to work, of one release or, if `release` is empty, of all releases."""
        return [server for server in self.expected_to_work if release in ("", server.release)]

    def give_up_on(self, keys: Collection[str]) -> None:
        self.given_up_keys.update(server.key for server in self.all if server.key in keys)

    @property
    def pods(self) -> list[ServerPod]:
        """The pods of the working servers, without those that are terminating."""
        return [ServerPod(server, pod) for server in self.expected_to_work for pod in self.active_pods_of(server)]

    def pods_of(self, server: Server) -> list[Object]:
        """Return the server's pods, including those that are terminating."""
        return pods_of(self._recorder, server.workload | {"spec": {"selector": server.selector}})

    def active_pods_of(self, server: Server) -> list[Object]:
        return [pod for pod in self.pods_of(server) if not is_terminating(pod)]

    def has_active_pod(self, server: Server) -> bool:
        return bool(self.active_pods_of(server))

    def have_running_pods(self) -> bool:
        """Return True if each working server has a pod whose containers have started."""
        return all(any(map(is_running, self.active_pods_of(server))) for server in self.expected_to_work)

    def has_terminating_pod(self) -> bool:
        return any(is_terminating(pod) for server in self.expected_to_work for pod in self.pods_of(server))

    def has_unready_pod(self) -> bool:
        return not all(has_condition(pod, "Ready") for _, pod in self.pods)

    def has_running_real_server(self) -> bool:
        """Return True if a server with a real image is running.

        Such a server may start to answer long after it is Ready, for example after it wins a leader election.
        """
        return any(server.runs_real_image and is_running(pod) for server, pod in self.pods)

    def are_rolled_out(self) -> bool:
        """Return True if every working server has finished its rollout and no old pod is left."""
        workloads = [self._recorder.latest_state(server.workload) for server in self.expected_to_work]
        return all(workload and is_rolled_out(workload) for workload in workloads) and not self.has_terminating_pod()

    def has_certificate(self, server: Server) -> bool:
        """Return True if every Secret from which the server reads its certificate contains a certificate."""
        names = [credentials.secret_name for credentials in server.certificate_supplies if credentials.secret_name]
        secrets = [self._recorder.latest_state(reference("v1", "Secret", name, server.namespace)) for name in names]
        return all(map(holds_a_certificate, secrets))

    def is_scaled_up(self, server: Server) -> bool:
        """Return False while an autoscaler has yet to raise the server to its minimum number of replicas."""
        live = self._recorder.latest_state(server.workload)
        return bool(dig(live, "spec", "replicas", default=server.replicas) >= server.replicas)

    def extra_wait_seconds(self, *, replacing_pods: bool) -> float:
        """Return the time for the pods' kubelet probes and, with `replacing_pods`, for their grace periods."""
        return max((_extra_seconds(server, replacing_pods) for server in self.expected_to_work), default=0)


def shutdown_seconds(server: Server) -> float:
    """Return how long a server may keep serving after its pod starts terminating."""
    return server.lifecycle.grace_seconds if server.runs_real_image else server.lifecycle.serving_seconds_after_deletion


def _extra_seconds(server: Server, replacing: bool) -> float:
    seconds_per_pod = server.lifecycle.start_seconds + (server.lifecycle.grace_seconds if replacing else 0)
    starts_pods_sequentially = replacing or server.kind == "StatefulSet"
    return seconds_per_pod * server.replicas if starts_pods_sequentially else seconds_per_pod
