"""Reads container logs, in bounded amounts."""

import re
from collections.abc import Callable, Iterator

from hookrace.cluster.api import Api, Refused, Unreachable
from hookrace.core import events
from hookrace.core.kube import ObjectRef

_MOST_BYTES = 64 * 1024
_LONGEST_LINE = 2000
_LINES_OF_A_LONG_LOG = 200
_TOY_MESSAGES: dict[str, type[events.Observed]] = {
    "started": events.ServerStarted,
    "listening on": events.Listening,
    "reloaded the certificate": events.CertificateReloaded,
}
_TOY_LINE = re.compile(rf"^(\d\S+Z) ({'|'.join(_TOY_MESSAGES)})(?: [\d, ]+)?$", re.MULTILINE)


def last_lines(api: Api, pod: ObjectRef, container: str, count: int, **options: object) -> list[str]:
    """Return the last lines of a log. `options` are query parameters of the pod's log subresource."""
    # The byte limit cuts off the end of the answer, so with long lines we must ask for fewer to get the last one.
    for tail_lines in (count, 5, 1):
        log = _fetch(api, pod, container, tailLines=tail_lines, **options)
        if not _is_cut_off(log):
            break
    return [_shortened(line) for line in log.splitlines()]


def before_the_exit(api: Api, exited: events.ContainerExited, count: int) -> list[str]:
    """Return the last lines of the run that ended.

    The kubelet serves only the current run and the previous one, and may have started the next run by now.
    """
    log = last_lines(api, exited.ref, exited.container, count, previous=exited.previous)
    if exited.may_restart_at_once and not exited.previous:
        # This is asked second, so that a restart between the two requests is covered too.
        return last_lines(api, exited.ref, exited.container, count, previous=True) or log
    return log


def start_and_end(api: Api, pod: ObjectRef, container: str) -> str:
    """Return a log with timestamps. The middle of a long log is left out."""
    log = _fetch(api, pod, container, timestamps="true")
    if not _is_cut_off(log):
        return log
    whole_lines = log.rpartition("\n")[0]
    return "\n".join([whole_lines, "[...]", *last_lines(api, pod, container, _LINES_OF_A_LONG_LOG, timestamps="true")])


def toy_webhook_events(pod: ObjectRef, log: str, local_time: Callable[[str], float]) -> Iterator[events.Observed]:
    """Yield what only the toy webhook's own log can tell, such as that a ready pod began to listen much later."""
    for timestamp, message in dict.fromkeys(_TOY_LINE.findall(log)):
        text = f"the webhook in {pod.name} says: {message.removesuffix(' on')}"
        yield _TOY_MESSAGES[message](t=local_time(timestamp), lane="webhook", text=text, **events.about(pod))


def _fetch(api: Api, pod: ObjectRef, container: str, **options: object) -> str:
    path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/log"
    query = {"container": container, "limitBytes": _MOST_BYTES, **options}
    try:
        answer = api.request("GET", path, query=query, timeout=10)
    except (Refused, Unreachable):
        return ""  # the container has not started, or is already gone
    return answer.body.decode(errors="replace")


def _is_cut_off(log: str) -> bool:
    return len(log.encode()) >= _MOST_BYTES


def _shortened(line: str) -> str:
    """Cut a long line at a space, so that no half of a secret escapes redaction."""
    return line if len(line) < _LONGEST_LINE else f"{line[:_LONGEST_LINE].rpartition(' ')[0]} [...]"
