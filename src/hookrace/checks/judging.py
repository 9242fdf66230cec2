"""Runs every rule over the timelines of one check, and over its input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hookrace.analysis.coverage import coverage
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.judgement import Judgement
from hookrace.checks.framework.redundancy import Detection, without_redundant
from hookrace.checks.framework.rules import Reads
from hookrace.checks.merging import merge_situations, rules_that_explain
from hookrace.checks.registry import DETECTORS
from hookrace.core import events, phases
from hookrace.core.result import Outcome, WebhookCoverage, typed_timeline
from hookrace.core.timeline import Timeline
from hookrace.install.subject import Subject


@dataclass(frozen=True, eq=False)
class JudgedInstall:
    """An install, the outcomes of its situations, and what the rules made of them."""

    subject: Subject
    outcomes: Sequence[Outcome]
    coverage: Sequence[WebhookCoverage]
    judgements: Sequence[Judgement]  # The worst first. No two have the same key.


def judge_install(outcomes: Sequence[Outcome], subject: Subject) -> JudgedInstall:
    """Return one judgement for each problem, however many situations and webhooks showed it."""
    judgements = []
    with_a_timeline = [outcome for outcome in outcomes if outcome.timeline]
    for outcome in with_a_timeline:
        if outcome.verdict != "error":  # A failure of the harness or the cluster says nothing about the install.
            judgements += judge_situation(outcome, subject)
    # A finding must name an outcome, so those that are read from the input go with the first that is usable.
    usable = [outcome for outcome in with_a_timeline or outcomes if outcome.verdict != "error"]
    if usable:
        evidence = Evidence(subject, Timeline(), outcomes=outcomes)
        judgements += _judge(_detect(evidence, Reads.INPUT), evidence, usable[0])
    webhooks = coverage(outcomes, subject)
    merged = merge_situations(judgements, webhooks, lambda judgement: rules_that_explain(judgement.problem))
    return JudgedInstall(subject, outcomes, webhooks, merged)


def judge_install_without_webhooks(discovery: Outcome, subject: Subject) -> JudgedInstall:
    """Say why an input without webhooks registered none when its real images ran."""
    evidence = Evidence(subject, typed_timeline(discovery))
    if any(timeout.reason == "rejected" for timeout in evidence.timeline.events(events.DeadlineMissed)):
        return judge_install([discovery], subject)
    judgements = _judge(_detect(evidence, Reads.NOTHING_REGISTERED), evidence, discovery)
    return JudgedInstall(subject, [discovery], [], judgements)


def judge_situation(outcome: Outcome, subject: Subject) -> list[Judgement]:
    """Return what one timeline shows.

    A server that timed out while the situation went on with the other servers is judged apart from what followed.
    """
    timeline = typed_timeline(outcome)
    abandoned = _abandoned_waits(timeline)
    evidence = Evidence(
        subject,
        timeline.only(lambda event: event.index not in abandoned),
        situation=str(outcome.params.get("situation", "install")),
    )
    detections = []
    if not evidence.has_phase(phases.EARLIER_RELEASE):
        for index in sorted(abandoned):
            start = replace(evidence, timeline=_until_abandoned_wait(timeline, index, abandoned))
            detections += _detect(start, Reads.ABANDONED_START)
    detections += _detect(evidence, _kind_of(evidence))
    return _judge(detections, evidence, outcome)


def _detect(evidence: Evidence, kind: Reads) -> list[Detection]:
    detections = []
    for detector in DETECTORS:
        if detector.applies_to(evidence, kind):
            detections += [Detection(detector, problem) for problem in detector.detect(evidence)]
    return detections


def _judge(detections: Sequence[Detection], evidence: Evidence, outcome: Outcome) -> list[Judgement]:
    remaining = without_redundant(detections, evidence.timeout)
    return [
        Judgement.from_detection(detection, replaced, evidence, outcome) for detection, replaced in remaining.items()
    ]


def _kind_of(evidence: Evidence) -> Reads:
    if evidence.has_phase(phases.EARLIER_RELEASE):
        return Reads.UPGRADE_FROM_EARLIER
    if evidence.has_phase(phases.UPGRADE):
        return Reads.UPGRADE_TO_ITSELF
    return Reads.INSTALL if evidence.webhooks else Reads.INSTALL_WITHOUT_WEBHOOKS


def _abandoned_waits(timeline: Timeline) -> set[int]:
    """Return the indexes of the timeouts during the install that did not end the situation."""
    timeouts = [timeout.index for timeout in timeline.events(events.DeadlineMissed)]
    if up := timeline.first(events.ReleaseUp):
        return {index for index in timeouts if index < up.index}
    return set(timeouts[:-1])


def _until_abandoned_wait(timeline: Timeline, last: int, abandoned: set[int]) -> Timeline:
    """Return the timeline up to one abandoned wait, as if that were the only timeout."""
    return timeline.only(lambda event: event.index == last or (event.index < last and event.index not in abandoned))
