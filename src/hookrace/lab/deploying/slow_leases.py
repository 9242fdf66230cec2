"""Lets a check wait only once for a leader election Lease that a stopped pod has left behind.

Once one situation has waited long enough for the finding `slow-to-answer`, the others delete that Lease.
"""

from contextlib import suppress
from typing import NamedTuple

from hookrace.cluster.api import RequestRefused
from hookrace.core import events
from hookrace.core.kube import Object, dig, name_of, namespace_of, reference
from hookrace.driver.connection import Connection
from hookrace.driver.pods import container_statuses
from hookrace.install.model import Install
from hookrace.lab.deploying.version_history import VersionHistory
from hookrace.recording.audit import parse_time
from hookrace.recording.pod_events import owner_of
from hookrace.recording.recorder import Recorder
from hookrace.recording.unanswered_periods import LONG_SECONDS, awaited_leases, long_unanswered_periods


class SlowLease(NamedTuple):
    """A Lease that kept webhooks from answering."""

    first_waiter: str  # the id of the variant that waits for the Lease to expire
    namespace: str  # of the workload whose pods compete for the Lease
    workload: str  # as Kind/name


class LeaseSharing(NamedTuple):
    """One variant's access to the slow Leases that all the variants of a check have met."""

    variant_id: str
    slow_leases: dict[str, SlowLease]  # by the Lease's namespace/name


class SlowLeaseController:
    """Tells the other variants of the Leases that this lab has waited for, and deletes the Leases that they have."""

    def __init__(
        self, connection: Connection, recorder: Recorder, history: VersionHistory, sharing: LeaseSharing
    ) -> None:
        self._api = connection.unrecorded_api
        self._audit_log = connection.audit_log
        self._recorder = recorder
        self._history = history
        self._variant_id, self._slow_leases = sharing
        self._events_seen = 0
        self._pods_at_last_look: dict[str, list[tuple[str, float]]] = {}

    def reconcile(self) -> None:
        if not self._history.versions or not (install := self._history.versions[-1].install).real_images:
            return
        # The install's own webhooks may refuse a request for a Lease, and the Lease then expires by itself.
        with suppress(RequestRefused):
            self._share_awaited_leases(install)
            for name, slow_lease in list(self._slow_leases.items()):
                if slow_lease.first_waiter != self._variant_id:
                    self._delete_if_left_behind(name, slow_lease)

    def _share_awaited_leases(self, install: Install) -> None:
        since, self._events_seen = self._events_seen, len(self._recorder.recorded_events)
        new_failures = [call for call in self._recorder.events(events.Admission, since) if call.call_failed]
        if not new_failures or new_failures[-1].t - self._recorder.start_time < LONG_SECONDS:
            return
        timeline = self._recorder.timeline()
        for server in install.servers:
            names = {webhook.name for webhook in install.webhooks if webhook.key in server.webhook_keys}
            for period in long_unanswered_periods(timeline, server.ref, names):
                for request, _ in awaited_leases(timeline, period):
                    pod = timeline.last(events.PodCreated, about=request.ref)
                    if pod and self._is_unrenewed(request.lease, since=self._recorder.start_time + period.middle):
                        slow_lease = SlowLease(self._variant_id, pod.namespace, pod.owner)
                        self._slow_leases.setdefault(request.lease, slow_lease)

    def _is_unrenewed(self, name: str, *, since: float) -> bool:
        """Return False for a Lease that a pod only reads, while another program holds it."""
        lease = None if name in self._slow_leases else self._find_lease(name)
        return lease is not None and self._audit_log.local_time(_last_renewal(lease)) < since

    def _delete_if_left_behind(self, name: str, slow_lease: SlowLease) -> None:
        watched_pods = _pods_of(slow_lease, self._recorder.objects_of_kind("Pod"))
        pods_now = [(name_of(pod), _earliest_start(pod)) for pod in watched_pods]
        if self._pods_at_last_look.get(name) == pods_now:
            return
        lease = self._find_lease(name)
        if lease and dig(lease, "spec", "holderIdentity") and self._has_lost_its_holder(lease, slow_lease):
            unchanged = {"preconditions": {"resourceVersion": lease["metadata"]["resourceVersion"]}}
            self._api.request("DELETE", self._api.path(lease), unchanged)
            text = (
                f"hookrace waited once for the Lease {name} to expire. In other situations, hookrace deleted that "
                "Lease after its holder had stopped."
            )
            self._recorder.add(events.LeaseDeleted(text=text, **events.about(lease)))
        self._pods_at_last_look[name] = pods_now

    def _has_lost_its_holder(self, lease: Object, slow_lease: SlowLease) -> bool:
        # The pods are listed after the Lease was read, so a pod that holds the Lease is in the list.
        pods = _pods_of(slow_lease, self._api.items(reference("v1", "Pod", namespace=slow_lease.namespace)))
        if all(_earliest_start(pod) > parse_time(_last_renewal(lease)) for pod in pods):
            return True
        # In a rollout, the old pod renews the Lease after the new pod has started. By convention, the identity of the
        # holder begins with its host name.
        holder: str = lease["spec"]["holderIdentity"]
        deleted_names = tuple(deleted.ref.name for deleted in self._recorder.events(events.PodDeleted))
        return holder.startswith(deleted_names) and not holder.startswith(tuple(map(name_of, pods)))

    def _find_lease(self, name: str) -> Object | None:
        namespace, _, lease_name = name.partition("/")
        return self._api.find(reference("coordination.k8s.io/v1", "Lease", lease_name, namespace))


def _pods_of(slow_lease: SlowLease, pods: list[Object]) -> list[Object]:
    return [pod for pod in pods if (namespace_of(pod), owner_of(pod)) == (slow_lease.namespace, slow_lease.workload)]


def _last_renewal(lease: Object) -> str:
    return str(dig(lease, "spec", "renewTime") or lease["metadata"]["creationTimestamp"])


def _earliest_start(pod: Object) -> float:
    """Return a time, by the node's clock, before which none of the pod's present containers ran."""
    created = pod["metadata"]["creationTimestamp"]
    exits = [dig(status, "lastState", "terminated", "finishedAt") or created for status in container_statuses(pod)]
    return min(map(parse_time, exits or [created]))
