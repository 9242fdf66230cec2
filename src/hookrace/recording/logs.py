"""Reads container logs, with limits on their size."""

import re
from collections.abc import Callable, Iterator

from hookrace.cluster.api import Api, ApiUnreachable, RequestRefused
from hookrace.core import events
from hookrace.core.kube import ObjectRef

_MAX_BYTES = 64 * 1024
_MAX_LINE_LENGTH = 2000
_TAIL_LINES_OF_LONG_LOG = 200
# Log messages of the built-in sample webhook (the "toy"), and the event for each.
_TOY_MESSAGES: dict[str, type[events.TimelineEvent]] = {
    "started": events.ServerStarted,
    "listening on": events.ServerListening,
    "reloaded the certificate": events.CertificateReloaded,
}
_TOY_LINE = re.compile(rf"^(\d\S+Z) ({'|'.join(_TOY_MESSAGES)})(?: [\d, ]+)?$", re.MULTILINE)


def last_lines(api: Api, pod: ObjectRef, container: str, count: int, **options: object) -> list[str]:
    """Return the last lines of a log. `options` are query parameters of the pod's log subresource."""
    # limitBytes truncates the end of the response. If the lines are long, request fewer so that the last line fits.
    for tail_lines in (count, 5, 1):
        log = _fetch(api, pod, container, tailLines=tail_lines, **options)
        if not _is_cut_off(log):
            break
    return [_shortened(line) for line in log.splitlines()]


def last_lines_before_exit(api: Api, exited: events.ContainerExited, count: int) -> list[str]:
    """Return the last log lines of the container instance that exited.

    The kubelet serves logs only for the current and the previous instance, and may already have restarted the
    container.
    """
    log = last_lines(api, exited.ref, exited.container, count, previous=exited.previous)
    if exited.may_restart_at_once and not exited.previous:
        # Request the previous instance's log second, in case the container restarted between the two requests.
        return last_lines(api, exited.ref, exited.container, count, previous=True) or log
    return log


def start_and_end(api: Api, pod: ObjectRef, container: str) -> str:
    """Return a log with timestamps. The middle of a long log is left out."""
    log = _fetch(api, pod, container, timestamps="true")
    if not _is_cut_off(log):
        return log
    whole_lines = log.rpartition("\n")[0]
    return "\n".join(
        [whole_lines, "[...]", *last_lines(api, pod, container, _TAIL_LINES_OF_LONG_LOG, timestamps="true")]
    )


def toy_webhook_events(pod: ObjectRef, log: str, local_time: Callable[[str], float]) -> Iterator[events.TimelineEvent]:
    """Yield events from the built-in sample webhook's log, such as the time at which it really began to listen."""
    for timestamp, message in dict.fromkeys(_TOY_LINE.findall(log)):
        text = f"the webhook in {pod.name} says: {message.removesuffix(' on')}"
        yield _TOY_MESSAGES[message](t=local_time(timestamp), lane="webhook", text=text, **events.about(pod))


def _fetch(api: Api, pod: ObjectRef, container: str, **options: object) -> str:
    path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/log"
    query = {"container": container, "limitBytes": _MAX_BYTES, **options}
    try:
        answer = api.request("GET", path, query=query, timeout=10)
    except (RequestRefused, ApiUnreachable):
        return ""  # the container has not started, or is already gone
    return answer.body.decode(errors="replace")


def _is_cut_off(log: str) -> bool:
    return len(log.encode()) >= _MAX_BYTES


def _shortened(line: str) -> str:
    """Truncate a long line at a space. Cutting inside a secret would leave a fragment that redaction cannot match."""
    return line if len(line) < _MAX_LINE_LENGTH else f"{line[:_MAX_LINE_LENGTH].rpartition(' ')[0]} [...]"
