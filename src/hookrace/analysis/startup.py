"""Measures what delayed a webhook server's start: its certificate, or the server itself."""

from typing import NamedTuple

from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.core.timeline import Timeline


class CertificateDelay(NamedTuple):
    """The seconds by which the first certificate delayed a server's start."""

    issuing_seconds: float  # from the first request for the certificate until the Secret contained the certificate
    mount_backoff_seconds: float  # from then until the kubelet retried mounting the Secret


def certificate_delay(timeline: Timeline) -> CertificateDelay:
    """Return the delay that the first certificate caused. A step that never finished lasts until the timeline ends."""
    requested = timeline.first(events.CertificateRequested)
    failed_mount = next((mount for mount in timeline.events(events.MountFailed) if mount.secret), None)
    wanted_by = failed_mount or requested
    if not wanted_by:
        return CertificateDelay(0, 0)
    secret = ObjectRef("", "Secret", wanted_by.namespace, str(wanted_by.secret))
    wanted_at = min(event.t for event in (requested, failed_mount) if event)
    issued = timeline.first(events.CertificateIssued, about=secret) or timeline[-1]
    late = max(issued.t - wanted_at, 0)
    if not failed_mount:
        return CertificateDelay(late, 0)
    started = timeline.first(events.ContainerStarted, about=failed_mount.ref) or timeline[-1]
    return CertificateDelay(late, max(started.t - issued.t, 0))


def startup_seconds(timeline: Timeline) -> float:
    """Return how many seconds the server itself took to start.

    If the Secret was still empty when it was mounted, the time that the server waited for its certificate is excluded.
    """
    started = timeline.first(events.ServerStarted) or timeline.first(events.ContainerStarted, lane="webhook")
    if not started:
        return 0
    up = server_up_event(timeline) or timeline[-1]
    issued = timeline.first(events.CertificateIssued)
    could_start_at = issued.t if issued and started.t < issued.t < up.t else started.t
    return max(up.t - could_start_at, 0)


def server_up_event(timeline: Timeline) -> events.TimelineEvent | None:
    """Return the first event that shows that the server is up.

    Only the built-in sample webhook logs when it listens.
    """
    return timeline.first(events.ServerListening) or timeline.first(events.PodReady, lane="webhook")
