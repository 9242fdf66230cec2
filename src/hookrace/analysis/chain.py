"""The links from a root cause to the harm, each with how long it took or how often it happened."""

from collections.abc import Iterator

from hookrace.analysis.restarts import crashes
from hookrace.analysis.timeline import CALL_FAILED, Timeline, times
from hookrace.core import events
from hookrace.core.events import Observed
from hookrace.core.kube import ObjectRef


def certificate_wait(timeline: Timeline) -> tuple[float, float]:
    """How late the first certificate was, and how much longer the kubelet then took to try the mount again."""
    failures = [each for each in timeline.of(events.MountFailed) if each.secret]
    asked: list[events.CertificateRequested | events.MountFailed] = [
        *timeline.of(events.CertificateRequested)[:1],
        *failures[:1],
    ]
    if not asked:
        return 0, 0
    end, secret = timeline.events[-1], ObjectRef("", "Secret", asked[-1].namespace, str(asked[-1].secret))
    arrived = (timeline.first(events.CertificateIssued, about=secret) or end).t
    late = max(arrived - min(each.t for each in asked), 0)
    if not failures:
        return late, 0
    started = timeline.first(events.ContainerStarted, about=failures[0].ref) or end
    return late, max(started.t - arrived, 0)


def startup_seconds(timeline: Timeline) -> float:
    """A server that had its Secret mounted empty waits for the certificate, which is not its own slowness."""
    started = timeline.first(events.ServerStarted) or timeline.first(events.ContainerStarted, lane="webhook")
    if not started:
        return 0
    up = _came_up(timeline) or timeline.events[-1]
    issued = timeline.first(events.CertificateIssued)
    able = issued.t if issued and started.t < issued.t < up.t else started.t
    return max(up.t - able, 0)


def slow_start(timeline: Timeline) -> Iterator[str]:
    late, backoff = certificate_wait(timeline)
    if late >= 1:
        yield f"Secret {late:.0f} s late" if timeline.of(events.CertificateIssued) else f"no Secret after {late:.0f} s"
        if backoff >= 1:
            yield f"the kubelet's backoff added {backoff:.0f} s"
    if (seconds := startup_seconds(timeline)) >= 2:
        came_up = _came_up(timeline)
        yield f"the webhook took {seconds:.0f} s to listen" if came_up else f"not listening after {seconds:.0f} s"


def harm(timeline: Timeline) -> Iterator[str]:
    refused_pods = timeline.pod_creates("refused", "denied")
    if refused_pods:
        yield f"pod refused {times(len(refused_pods))}"
        yield from _replica_set_backoff(timeline, refused_pods[-1])
    if others := len(timeline.requests(*CALL_FAILED, "denied")) - len(timeline.pod_creates(*CALL_FAILED, "denied")):
        steady = sum(each.sent for each in timeline.of(events.SteadyEnded))
        yield (
            f"{others} of {steady} steady requests failed" if steady >= others else f"a request failed {times(others)}"
        )
    slowest = max((each.seconds for each in timeline.requests(*CALL_FAILED)), default=0)
    if slowest >= 1:
        yield f"a failed call held its request for {slowest:.0f} s"
    for pod in timeline.unmutated_pods[:3]:
        fate = "was replaced" if timeline.of(events.PodDeleted, about=pod.ref) else "stayed so"
        which = "a pod" if pod.component in (pod.ref.name, "pod") else f"a pod of {pod.component}"
        yield f"{which} was admitted without {pod.missing} and {fate}"
    for write in timeline.unmutated_writes[:3]:
        yield f"a write to {write.resource} was admitted without {write.missing}"
    all_crashes = [
        each
        for each in crashes(timeline)
        if each.exit.lane == "workload" or (each.exit.lane == "install" and each.link)
    ]
    for linked, words in ((True, "because of it"), (False, "with nothing to tie that to the webhook")):
        if restarts := [each.as_restart() for each in all_crashes if bool(each.link) == linked]:
            last = restarts[-1]
            yield f"{last.component} restarted {times(len(restarts))} (exit {last.exit_code}) {words}"
    if missed := timeline.first(events.DeadlineMissed):
        yield missed.text


def _came_up(timeline: Timeline) -> Observed | None:
    return timeline.first(events.Listening) or timeline.first(events.PodReady, lane="webhook")


def _replica_set_backoff(timeline: Timeline, last_refusal: events.Admission) -> Iterator[str]:
    if not last_refusal.user.endswith("replicaset-controller"):
        return
    later = [each for each in timeline.pod_creates("admitted") if each.t > last_refusal.t]
    if admitted := next((each for each in later if each.namespace == last_refusal.namespace), None):
        repairs = (events.Endpoints, events.Listening, events.CaInjected)
        moments = [each.t for each in timeline.events if isinstance(each, repairs) and not each.bad]
        able = max((t for t in moments if last_refusal.t - 1 <= t <= admitted.t), default=admitted.t)
        if admitted.t - able >= 1:
            yield f"the ReplicaSet's backoff added {admitted.t - able:.0f} s"
