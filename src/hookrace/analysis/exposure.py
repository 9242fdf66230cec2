"""Finds the "exposed windows": the periods in which a webhook was registered but could not answer."""

from collections.abc import Iterator

from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.core.result import Window
from hookrace.core.timeline import Timeline


def exposed_windows(timeline: Timeline) -> list[Window]:
    """Return the exposed windows in chronological order, with overlapping windows merged."""
    windows: list[Window] = []
    for start, end in sorted([*_spans_by_cluster_state(timeline), *_spans_by_failed_calls(timeline)]):
        if windows and start <= windows[-1].end:
            windows[-1].end = max(windows[-1].end, end)
        elif end > start:
            windows.append(Window(start=start, end=end))
    return windows


def _spans_by_cluster_state(timeline: Timeline) -> Iterator[tuple[float, float]]:
    """Yield the periods in which a webhook configuration had no caBundle, or its Service could not answer."""
    called_services: dict[ObjectRef, set[str]] = {}  # for each webhook configuration, the Services that it calls
    with_ca_bundle: set[ObjectRef] = set()
    with_endpoints: set[str] = set()
    # Only the built-in sample webhook logs when it starts listening. Any other server is assumed to listen once its pod
    # is Ready.
    is_listening = not timeline.events(events.ServerStarted)
    exposed_since = None
    for event in timeline:
        match event:
            case events.ConfigurationWritten():
                called_services[event.ref] = {webhook.service for webhook in event.webhooks if webhook.service}
            case events.ConfigurationDeleted():
                called_services.pop(event.ref, None)
            case events.CaInjected():
                with_ca_bundle.add(event.ref)
            case events.CaRemoved():
                with_ca_bundle.discard(event.ref)
            case events.EndpointsChanged(ready=0):
                with_endpoints.discard(event.service)
            case events.EndpointsChanged():
                with_endpoints.add(event.service)
            case events.ServerListening():
                is_listening = True
        all_can_answer = all(
            is_listening and configuration in with_ca_bundle and services <= with_endpoints
            for configuration, services in called_services.items()
        )
        if not all_can_answer and exposed_since is None:
            exposed_since = event.t
        elif all_can_answer and exposed_since is not None:
            yield exposed_since, event.t
            exposed_since = None
    if exposed_since is not None:
        yield exposed_since, timeline[-1].t


def _spans_by_failed_calls(timeline: Timeline) -> Iterator[tuple[float, float]]:
    """Yield the periods in which calls failed.

    Some faults, such as a wrong name in a certificate, have no other sign.
    """
    failing_since = None
    for request in timeline.events(events.Admission):
        if request.call_failed:
            if failing_since is None:
                failing_since = request.t - request.seconds
            yield failing_since, request.t
        elif request.webhook:
            failing_since = None
