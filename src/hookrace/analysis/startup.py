"""Measures what delayed a webhook server's start: its certificate, or the server itself."""

from typing import NamedTuple

from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.core.timeline import Timeline


class CertificateDelay(NamedTuple):
    """The seconds that a server lost to its first certificate."""

    late: float  # from when the certificate was first wanted until its Secret had it
    backoff: float  # from then until the kubelet tried the mount again


def certificate_delay(timeline: Timeline) -> CertificateDelay:
    """Return the delay of the first certificate. What never happened counts until the end of the timeline."""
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
    """Return how long the server itself took to come up.

    A server whose Secret was mounted empty waits for the certificate, and that time does not count.
    """
    started = timeline.first(events.ServerStarted) or timeline.first(events.ContainerStarted, lane="webhook")
    if not started:
        return 0
    up = came_up(timeline) or timeline[-1]
    issued = timeline.first(events.CertificateIssued)
    could_start_at = issued.t if issued and started.t < issued.t < up.t else started.t
    return max(up.t - could_start_at, 0)


def came_up(timeline: Timeline) -> events.Observed | None:
    """Return the first sign that the server is up. Only the toy webhook says when it listens."""
    return timeline.first(events.Listening) or timeline.first(events.PodReady, lane="webhook")
