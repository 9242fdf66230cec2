"""The links from a root cause to the harm, each with how long it took or how often it happened."""

from collections.abc import Iterator

from hookrace.outcome.restarts import crashes
from hookrace.outcome.timeline import CALL_FAILED, Timeline, times
from hookrace.result import Event


def certificate_wait(timeline: Timeline) -> tuple[float, float]:
    """How late the first certificate was, and how much longer the kubelet then took to try the mount again."""
    failures = [each for each in timeline.of("mount-failed") if each.data["secret"]]
    asked = [*timeline.of("certificate-requested")[:1], *failures[:1]]
    if not asked:
        return 0, 0
    secret = asked[-1].data["secret"]
    issued = timeline.first("certificate-issued", subject=f"Secret/{secret}")
    arrived = issued.t if issued else timeline.events[-1].t
    started = timeline.first("container-started", subject=failures[0].subject) if failures else None
    backoff = (started.t if started else timeline.events[-1].t) - arrived if failures else 0
    return max(arrived - min(each.t for each in asked), 0), max(backoff, 0)


def startup_seconds(timeline: Timeline) -> float:
    started = timeline.first("server-started") or timeline.first("container-started", lane="webhook")
    up = timeline.first("listening") or timeline.first("pod-ready", lane="webhook")
    return max((up or timeline.events[-1]).t - started.t, 0) if started else 0


def slow_start(timeline: Timeline) -> Iterator[str]:
    late, backoff = certificate_wait(timeline)
    if late >= 1:
        yield f"Secret {late:.0f} s late" if timeline.of("certificate-issued") else f"no Secret after {late:.0f} s"
        if backoff >= 1:
            yield f"the kubelet's backoff added {backoff:.0f} s"
    if (seconds := startup_seconds(timeline)) >= 2:
        came_up = timeline.first("listening") or timeline.first("pod-ready", lane="webhook")
        yield f"the webhook took {seconds:.0f} s to listen" if came_up else f"not listening after {seconds:.0f} s"


def harm(timeline: Timeline) -> Iterator[str]:
    refused_pods = timeline.pod_creates("refused", "denied")
    if refused_pods:
        yield f"pod refused {times(len(refused_pods))}"
        yield from _replica_set_backoff(timeline, refused_pods[-1])
    if others := len(timeline.requests(*CALL_FAILED, "denied")) - len(timeline.pod_creates(*CALL_FAILED, "denied")):
        steady = sum(each.data["sent"] for each in timeline.of("steady-ended"))
        yield (
            f"{others} of {steady} steady requests failed" if steady >= others else f"a request failed {times(others)}"
        )
    slowest = max((each.data["seconds"] for each in timeline.requests(*CALL_FAILED)), default=0)
    if slowest >= 1:
        yield f"a failed call held its request for {slowest:.0f} s"
    for pod in timeline.unmutated_pods[:3]:
        fate = "was replaced" if timeline.of("pod-deleted", subject=pod.subject) else "stayed so"
        yield f"a pod of {pod.data['component']} was admitted without {pod.data['missing']} and {fate}"
    all_crashes = [each for each in crashes(timeline) if each.exit.lane != "webhook"]
    for linked, words in ((True, "because of it"), (False, "with nothing to tie that to the webhook")):
        if restarts := [each.as_restart() for each in all_crashes if bool(each.link) == linked]:
            last = restarts[-1]
            yield f"{last.component} restarted {times(len(restarts))} (exit {last.exit_code}) {words}"
    if missed := timeline.first("deadline-missed"):
        yield missed.text


def _replica_set_backoff(timeline: Timeline, last_refusal: Event) -> Iterator[str]:
    if not last_refusal.data["user"].endswith("replicaset-controller"):
        return
    admitted = next(
        (
            each
            for each in timeline.pod_creates("admitted")
            if each.t > last_refusal.t and each.lane == last_refusal.lane
        ),
        None,
    )
    if admitted:
        repairs = [
            each.t for kind in ("endpoints", "listening", "ca-injected") for each in timeline.of(kind) if not each.bad
        ]
        able = max((t for t in repairs if last_refusal.t - 1 <= t <= admitted.t), default=admitted.t)
        if admitted.t - able >= 1:
            yield f"the ReplicaSet's backoff added {admitted.t - able:.0f} s"
