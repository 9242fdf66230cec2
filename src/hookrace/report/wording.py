"""The words for one value, event or variant. Every format uses these, so that all say the same."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hookrace.core.plural import count
from hookrace.core.result import Event, Outcome, Result, Value

VERDICT_MEANINGS = {
    "healthy": "nothing was refused, skipped or restarted",
    "delayed": "requests were refused at first, and the install then recovered",
    "degraded": "a pod ran unmutated, or restarted",
    "stuck": "the rollout missed its deadline",
    "error": "hookrace or the cluster failed, so the webhook was not judged",
    "skipped": "the scenario does not apply to this install",
}


class EventExcerpt(NamedTuple):
    """The first and the last events of a list that may be too long to show."""

    events: list[Event]
    omitted: int  # how many were left out of the middle


def format_seconds(seconds: float | None) -> str:
    return "never" if seconds is None else f"{seconds:.1f} s"


def format_value(value: Value) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def format_params(params: Mapping[str, Value]) -> str:
    """Return a scenario's parameters as `name=value name=value`."""
    return " ".join(f"{name}={format_value(value)}" for name, value in params.items())


def shown_verdict(outcome: Outcome) -> str:
    """Return the verdict, or "skipped" for a variant that tested nothing, which must not read as healthy."""
    return "skipped" if outcome.skipped and outcome.verdict == "healthy" else outcome.verdict


def variant_title(outcome: Outcome) -> str:
    repeat = f"(run {outcome.repeat})" if outcome.repeat > 1 else ""
    return " ".join(filter(None, [outcome.scenario, format_params(outcome.params), repeat]))


def variant_measurements(outcome: Outcome) -> str:
    """Return a variant's counts and times, in one line."""
    admission, rollout, requests = outcome.admission, outcome.rollout, outcome.requests
    counted = "workload" if outcome.install else "pods"
    parts = [
        f"{counted}: {admission.rejected} rejected, {admission.mutated} mutated, {admission.unmutated} unmutated",
        f"requests: {requests.admitted} admitted, {requests.refused} refused, {requests.failed_open} failed open",
        count(len(outcome.restarts), "restart"),
    ]
    if rollout.webhook_seconds is not None:
        parts.append(f"webhook ready at {format_seconds(rollout.webhook_seconds)}")
    if rollout.workload_seconds is not None:
        parts.append(f"workload ready at {format_seconds(rollout.workload_seconds)}")
    if rollout.deadline_seconds is not None:
        parts.append(f"deadline {format_seconds(rollout.deadline_seconds)}")
    if outcome.jittered:
        parts.append(f"jittered to {format_params(outcome.jittered)}")
    return "; ".join(parts)


def describe_event(event: Event) -> str:
    """Return the event's text, preceded by its object unless the text names that object already."""
    text = event.text or event.kind
    object_name = event.subject.rpartition("/")[2]
    return text if object_name in text else f"{event.subject}: {text}"


def excerpt(events: list[Event], limit: int = 20) -> EventExcerpt:
    """Return at most `limit` events, half from the start and half from the end."""
    if len(events) <= limit:
        return EventExcerpt(events, 0)
    from_start = limit // 2
    from_end = limit - from_start
    return EventExcerpt(events[:from_start] + events[-from_end:], len(events) - limit)


def evidence_excerpt(outcome: Outcome, cited_indexes: Iterable[int]) -> EventExcerpt:
    """Return the cited events of the timeline or, if none is cited, the events in which something went wrong."""
    timeline = outcome.timeline
    cited = [timeline[index] for index in sorted(set(cited_indexes)) if 0 <= index < len(timeline)]
    return excerpt(cited or [event for event in timeline if event.bad])


def describe_environment(result: Result) -> str:
    """Return the versions and settings that the run had, in one line."""
    environment = result.environment
    parts = [
        f"Kubernetes {environment.kubernetes}" if environment.kubernetes else "",
        environment.engine,
        "" if environment.aggregator_routing else "webhooks called through kube-proxy",
        f"shard {result.shard.index}/{result.shard.count}" if result.shard else "",
        f"jitter seed {result.seed}" if result.seed is not None else "",
        f"hookrace {environment.hookrace}" if environment.hookrace else "",
    ]
    return ", ".join(filter(None, parts))
