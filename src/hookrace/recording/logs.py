"""Container logs, in bounded amounts."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from hookrace.cluster.api import Api, Refused, Unreachable
from hookrace.core import events
from hookrace.core.kube import ObjectRef

_LIMIT = 64 * 1024
_LINE_LIMIT = 2000  # cut at a space, so that no half of a secret escapes redaction
_TOY_LINES: dict[str, type[events.Observed]] = {
    "started": events.ServerStarted,
    "listening on": events.Listening,
    "reloaded the certificate": events.CertificateReloaded,
}


def fetch(api: Api, namespace: str, pod: str, container: str, **options: object) -> str:
    path = f"/api/v1/namespaces/{namespace}/pods/{pod}/log"
    try:
        answer = api.request("GET", path, query={"container": container, "limitBytes": _LIMIT, **options}, timeout=10)
    except (Refused, Unreachable):
        return ""  # it has not started, or is already gone
    return answer.body.decode(errors="replace")


def last_lines(api: Api, namespace: str, pod: str, container: str, count: int, **options: object) -> list[str]:
    # The server cuts a log at its end, so with long lines we must ask for fewer to get the last one.
    for lines in (count, 5, 1):
        log = fetch(api, namespace, pod, container, tailLines=lines, **options)
        if len(log.encode()) < _LIMIT:
            break
    return [
        line if len(line) < _LINE_LIMIT else f"{line[:_LINE_LIMIT].rpartition(' ')[0]} [...]"
        for line in log.splitlines()
    ]


def before_the_exit(api: Api, ended: events.ContainerExited, count: int) -> list[str]:
    """The kubelet serves only the current run and the previous one, and may have started the next by now."""
    read = partial(last_lines, api, ended.namespace, ended.ref.name, ended.container, count)
    log = read(previous=ended.previous)
    if ended.may_restart_at_once and not ended.previous:
        return read(previous=True) or log  # asked last, so that a restart between the two reads is met too
    return log


def start_and_end(api: Api, namespace: str, pod: str, container: str) -> str:
    log = fetch(api, namespace, pod, container, timestamps="true")
    if len(log.encode()) >= _LIMIT:
        log = "\n".join(
            [log.rpartition("\n")[0], "[...]", *last_lines(api, namespace, pod, container, 200, timestamps="true")]
        )
    return log


def server_events(pod: ObjectRef, log: str, local_time: Callable[[str], float]) -> Iterator[events.Observed]:
    """What only the toy webhook's own log can tell: a pod may be ready long before it listens."""
    for stamp, words in dict.fromkeys(re.findall(rf"^(\d\S+Z) ({'|'.join(_TOY_LINES)})(?: [\d, ]+)?$", log, re.M)):
        text = f"the webhook in {pod.name} says: {words.removesuffix(' on')}"
        yield _TOY_LINES[words](
            t=local_time(stamp), lane="webhook", subject=str(pod), namespace=pod.namespace, text=text
        )
