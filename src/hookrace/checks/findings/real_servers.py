"""What a real server says of why it does not come up."""

import math
from collections.abc import Sequence
from textwrap import shorten

from hookrace.analysis.timeline import Timeline, ends, indexes, times
from hookrace.checks.findings.common_patches import Fix, with_fix
from hookrace.checks.findings.evidence import Case, key_of, listed
from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.core.result import Finding, Outcome
from hookrace.install.plan import Server
from hookrace.install.subject import Subject

READ_THE_LOG = (
    "Correct what its log names. Here it can reach the API server and the install's Services, and nothing else. "
    "Containers whose images were not given are stand-ins: --pull runs them all."
)
UNREGISTERED = "its webhook is no longer registered, so every request passes unchecked. A pod that stops may remove it."
KEEP_REGISTERED = "Have a pod that stops leave the configuration alone, or have the server watch it and write it back."
_LINES = 5
_FORBIDDEN, _CONFLICT = 403, 409


def last_words(timeline: Timeline, workload: ObjectRef, until: float = math.inf) -> tuple[str, list[events.Observed]]:
    """How its container ended, or else how its log does. Empty if there is neither."""
    asked = _asked_in_vain(timeline, workload, until)
    if exits := _exits(timeline, workload, until):
        last, count = exits[-1], sum(each.ref == exits[-1].ref for each in exits)
        log = next((each.log for each in reversed(exits) if each.log and each.ref == last.ref), [])
        how = f"Its container {last.container} exited {times(count)}, with exit code {last.exit_code} ({last.reason})."
        return f"{how} {_quoted(log)}{_in_vain(asked)}", [*ends(exits), *asked[:3]]
    if not (logs := [each for each in timeline.of(events.LastLog) if timeline.is_pod_of(each, workload)]):
        return "", []
    seen = [each for each in timeline.of(events.PortsSeen) if each.ref == logs[0].ref][-1:]
    ports = "".join(f", and listens on {listed(map(str, each.ports)) or 'no port'}" for each in seen)
    how = f"Its container {logs[0].container} keeps running{ports}."
    return f"{how} {_quoted(logs[0].log)}{_in_vain(asked)}", [logs[0], *seen, *asked[:3]]


def what_to_correct(
    timeline: Timeline, workload: ObjectRef, otherwise: str = READ_THE_LOG, until: float = math.inf
) -> str:
    """What the API server forbade it is the likeliest reason that it gave up."""
    forbidden = [each for each in _asked_in_vain(timeline, workload, until) if each.code == _FORBIDDEN]
    if not forbidden:
        return otherwise
    return f"Let its service account {listed(map(_request, forbidden))}. If it needs none of that: {otherwise}"


def listens_elsewhere(case: Case, server: Server, evidence: Sequence[events.Observed]) -> Finding | None:
    """Where the port that is called is closed, and the server has opened one that the input does not know of."""
    seen = [each for each in case.timeline.of(events.PortsSeen) if case.timeline.is_pod_of(each, server.ref)]
    if not seen or not (closed := [each for each in server.ports.values() if each not in seen[-1].ports]):
        return None
    last, port = seen[-1], closed[0]
    if port in last.on_loopback:
        summary = f"Its Service targets port {port}, on which the server listens only on the loopback address."
        fix = f"Have the server listen on all addresses, as :{port} does."
    elif last.with_tls:
        real = " or ".join(map(str, last.with_tls))
        summary = f"Its Service targets port {port}, but the server listens on {real}."
        fix = f"Set the targetPort, the containerPort and any probe of it to {real}, or have it listen on {port}."
    else:
        return None
    webhooks = [each for each in case.webhooks_of(server) if server.ports.get(each.key) == port] or case.webhooks
    finding = case.finding("wrong-service", "error", webhooks, summary, fix, [last, *evidence], at_server=True)
    finding = with_fix(
        case, finding, Fix(why_none="only its author knows whether the program or the manifest is right")
    )
    finding.earlier_keys = [key_of(finding.model_copy(update={"id": "never-answers"}), "")]
    return finding.model_copy(update={"key": f"not-listening/{port}", "untested": listed(finding.webhooks)})


def _exits(timeline: Timeline, workload: ObjectRef, until: float) -> list[events.ContainerExited]:
    exits = timeline.of(events.ContainerExited)
    return [ended for ended in exits if ended.bad and ended.t <= until and timeline.is_pod_of(ended, workload)]


def _asked_in_vain(timeline: Timeline, workload: ObjectRef, until: float) -> list[events.Asked]:
    """The failed requests of the pod that exited last, before its exit; or else of the pod that still runs.

    An earlier pod's say nothing: an uninstall takes its permissions away while it stops.
    The latest come first. A conflict is how a lease or an object is shared.
    """
    if exits := _exits(timeline, workload, until):
        pod, until = exits[-1].ref, exits[-1].t
    elif running := [log for log in timeline.of(events.LastLog) if timeline.is_pod_of(log, workload)]:
        pod = running[0].ref
    else:
        return []
    requests = [asked for asked in timeline.of(events.Asked, about=pod) if asked.t <= until]
    return [asked for asked in reversed(requests) if asked.code >= _FORBIDDEN and asked.code != _CONFLICT]


def _request(asked: events.Asked) -> str:
    return " ".join(filter(None, (asked.verb, asked.resource, asked.name, asked.within and f"in {asked.within}")))


def _in_vain(asked: Sequence[events.Asked]) -> str:
    requests = listed(f"{_request(request)} ({request.code})" for request in asked)
    return f" (The API server had rejected its requests to {requests}.)" if asked else ""


def nothing_registered(outcome: Outcome, subject: Subject) -> Finding:
    """For an input with no webhook, whose real images were run to see."""
    case = Case(subject, Timeline(outcome.timeline))
    missed = case.timeline.first(events.DeadlineMissed)
    located = next((each for each in case.documents if missed and each.ref[1:] == missed.ref[1:]), None)
    located = located or next(each for each in case.documents if each.file)
    finding = Finding(
        id="not-exercised",
        severity="error",
        webhook="the install",
        key="not-exercised:all",
        untested="any webhook",
        basis="observed",
        variant=outcome.id,
        replay=outcome.rerun,
        summary="The input has no webhook, and its real images registered none, so nothing was tested.",
        fix="Include its configuration, or whatever makes its server register one, such as a policy or a permission.",
        file=located.file,
        line=located.line,
    )
    if not missed:
        return finding
    words, evidence = last_words(case.timeline, missed.ref)
    summary = f"It did not come up, and registered no webhook: {missed.text}. {words}".strip()
    facts = {
        "id": "never-answers",
        "key": f"never-answers:{missed.ref.kind}/{missed.namespace}/{missed.ref.name}",
        "summary": summary,
        "fix": what_to_correct(case.timeline, missed.ref),
        "evidence": indexes([*evidence, missed]),
    }
    return finding.model_copy(update=facts | {"server": f"{missed.ref.kind} {missed.namespace}/{missed.ref.name}"})


def _quoted(log: list[str]) -> str:
    lines = [shorten(each, 300) for each in log if each.strip()][-_LINES:]
    return f"Its log ends: {' | '.join(lines)}" if lines else "Its log is empty."
