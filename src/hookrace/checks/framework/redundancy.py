"""Drops each problem whose cause is already reported by another problem of the same timeline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from hookrace.checks.framework.problems import Problem, Symptom
from hookrace.checks.framework.rules import Detector
from hookrace.core import events
from hookrace.core.result import Severity

# A problem in one situation can explain these symptoms in another situation or shard. `merging` handles them.
SYMPTOMS_ACROSS_SITUATIONS = frozenset(
    {
        Symptom.CALLS_LOST_IN_ROLLOUT,
        Symptom.SYSTEM_REQUESTS_REFUSED,
        Symptom.REFUSED_AS_IN_AN_OUTAGE,
        Symptom.READY_BEFORE_LISTENING,
    }
)


@dataclass(frozen=True, eq=False)
class Detection:
    """A problem, with the detector that yielded it."""

    detector: Detector
    problem: Problem

    @property
    def severity(self) -> Severity:
        return self.problem.severity or self.detector.rule.severity


def without_redundant(
    detections: Sequence[Detection], timeout: events.DeadlineMissed | None
) -> dict[Detection, list[Detection]]:
    """Return the detections to report, each mapped to the detections that it made redundant.

    `timeout` is the timeout that ended the situation. A detection that is dropped cannot make another detection
    redundant.
    """
    reported_ids = {detection.detector.rule.id for detection in detections}
    detections = [
        detection
        for detection in detections
        if not detection.problem.report_only_if_root_cause
        or reported_ids.intersection(detection.problem.makes_redundant)
    ]
    explainers: dict[tuple[str, str], list[Detection]] = defaultdict(list)
    for detection in detections:
        for topic in _topics_explained_by(detection, timeout):
            explainers[topic].append(detection)
    causes = {detection: _causes_of(detection, explainers) for detection in detections}

    def is_kept(detection: Detection, consequences: frozenset[Detection] = frozenset()) -> bool:
        # Tracking the consequences ends the recursion if two rules make each other redundant.
        consequences |= {detection}
        return not any(is_kept(cause, consequences) for cause in causes[detection] if cause not in consequences)

    kept: dict[Detection, list[Detection]] = {detection: [] for detection in detections if is_kept(detection)}
    for detection in detections:
        for cause in causes[detection]:
            if cause in kept:
                kept[cause].append(detection)
    return kept


def _topics_explained_by(detection: Detection, timeout: events.DeadlineMissed | None) -> Iterator[tuple[str, str]]:
    """Yield a (name, scope) pair for each symptom or rule id that the detection explains.

    The scope is the server or webhook to which the explanation is limited, or "" if it applies to all of them.
    """
    problem, is_error = detection.problem, detection.severity == "error"
    for name in (*detection.detector.rule.makes_redundant, *problem.makes_redundant):
        if name == Symptom.SERVER_DOWN:
            yield name, problem.affected.server_title or problem.affected.names[0]
            if problem.cycle:  # A deadlock also explains why the servers of the other webhooks in the cycle are down.
                yield from ((name, webhook) for webhook in problem.affected.names)
        elif name not in SYMPTOMS_ACROSS_SITUATIONS and (is_error or name != Symptom.FAILING_CALLS):
            yield name, ""
    cites_timeout = timeout and any(event.index == timeout.index for event in problem.events)
    if is_error and cites_timeout:
        yield Symptom.UNFINISHED_SITUATION, ""


def _causes_of(detection: Detection, explainers: Mapping[tuple[str, str], list[Detection]]) -> list[Detection]:
    problem = detection.problem
    topics = [(name, "") for name in (detection.detector.rule.id, *problem.symptoms)]
    if Symptom.SERVER_DOWN in problem.symptoms:
        owners = (problem.affected.server_title, problem.affected.names[0])
        topics += [(Symptom.SERVER_DOWN, owner) for owner in owners if owner]
    causes = [cause for topic in topics for cause in explainers.get(topic, []) if cause is not detection]
    return list(dict.fromkeys(causes))
