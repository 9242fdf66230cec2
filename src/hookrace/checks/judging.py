"""Runs every rule over the timelines of one check, and over its input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hookrace.analysis.coverage import coverage
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.judgement import Judgement
from hookrace.checks.framework.redundancy import Detection, without_redundant
from hookrace.checks.framework.rules import Reads
from hookrace.checks.merging import merge_situations, merged_into, rules_that_explain
from hookrace.checks.registry import DETECTORS
from hookrace.core import events, phases
from hookrace.core.result import Outcome, WebhookCoverage, typed_timeline
from hookrace.core.timeline import Timeline
from hookrace.install.subject import Subject


@dataclass(frozen=True, eq=False)
class JudgedInstall:
    """An install, the outcomes of its situations, and the problems that the rules found in those outcomes."""

    subject: Subject
    outcomes: Sequence[Outcome]
    webhook_coverage: Sequence[WebhookCoverage]
    judgements: Sequence[Judgement]  # Most severe first. Each has a different key.
    # By a judgement's key: the other outcomes that showed the same problem, or one of its symptoms.
    also_in: Mapping[str, Sequence[Outcome]] = field(default_factory=dict)


def judge_install(outcomes: Sequence[Outcome], subject: Subject) -> JudgedInstall:
    """Return one judgement for each problem, however many situations and webhooks showed it."""
    judgements = []
    with_a_timeline = [outcome for outcome in outcomes if outcome.timeline]
    for outcome in with_a_timeline:
        if outcome.verdict != "error":  # A failure of hookrace or of the cluster says nothing about the install.
            judgements += judge_situation(outcome, subject)
    # Every finding must refer to an outcome, so findings that come from the input alone use the first usable outcome.
    usable = [outcome for outcome in with_a_timeline or outcomes if outcome.verdict != "error"]
    if usable:
        evidence = Evidence(subject, Timeline(), outcomes=outcomes)
        judgements += _judge(_detect(evidence, Reads.INPUT), evidence, usable[0])
    webhooks = coverage(outcomes, subject)
    merged = merge_situations(judgements, webhooks, rules_that_explain)
    also_in = {kept.key: _other_outcomes(kept, judgements) for kept in merged}
    return JudgedInstall(subject, outcomes, webhooks, merged, also_in)


def _other_outcomes(kept: Judgement, judgements: Sequence[Judgement]) -> list[Outcome]:
    observed = [
        judgement for judgement in merged_into(kept, judgements, rules_that_explain) if judgement.problem.events
    ]
    outcomes = {judgement.outcome.id: judgement.outcome for judgement in observed}
    return [outcome for outcome in outcomes.values() if outcome is not kept.outcome]


def judge_install_without_webhooks(discovery: Outcome, subject: Subject) -> JudgedInstall:
    """Judge an input that declares no webhook, and whose real images did not register a webhook when they ran."""
    evidence = Evidence(subject, typed_timeline(discovery))
    if any(timeout.reason == "rejected" for timeout in evidence.timeline.events(events.DeadlineMissed)):
        return judge_install([discovery], subject)
    judgements = _judge(_detect(evidence, Reads.NOTHING_REGISTERED), evidence, discovery)
    return JudgedInstall(subject, [discovery], [], judgements)


def judge_situation(outcome: Outcome, subject: Subject) -> list[Judgement]:
    """Return the problems that the timeline of one situation shows.

    If one webhook server did not start in time, the situation may have continued with the other servers. The events up
    to that timeout are then judged separately from the rest of the timeline.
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
            detections += _detect(start, Reads.UNTIL_SERVER_GIVEN_UP)
    detections += _detect(evidence, _evidence_kind(evidence))
    return _judge(detections, evidence, outcome)


def _detect(evidence: Evidence, kind: Reads) -> list[Detection]:
    detections = []
    for detector in DETECTORS:
        if detector.applies_to(evidence, kind):
            detections += [Detection(detector, problem) for problem in detector.detect(evidence)]
    return detections


def _judge(detections: Sequence[Detection], evidence: Evidence, outcome: Outcome) -> list[Judgement]:
    remaining = without_redundant(detections, evidence.missed_deadline)
    return [
        Judgement.from_detection(detection, replaced, evidence, outcome) for detection, replaced in remaining.items()
    ]


def _evidence_kind(evidence: Evidence) -> Reads:
    if evidence.has_phase(phases.EARLIER_RELEASE):
        return Reads.UPGRADE_FROM_EARLIER
    if evidence.has_phase(phases.UPGRADE):
        return Reads.UPGRADE_TO_ITSELF
    return Reads.INSTALL if evidence.webhooks else Reads.INSTALL_WITHOUT_WEBHOOKS


def _abandoned_waits(timeline: Timeline) -> set[int]:
    """Return the event indexes of the timeouts during the install after which the situation continued."""
    timeouts = [timeout.index for timeout in timeline.events(events.DeadlineMissed)]
    if up := timeline.first(events.ReleaseUp):
        return {index for index in timeouts if index < up.index}
    return set(timeouts[:-1])


def _until_abandoned_wait(timeline: Timeline, last: int, abandoned: set[int]) -> Timeline:
    """Return the timeline up to the timeout whose index is `last`, with the other abandoned waits removed."""
    return timeline.only(lambda event: event.index == last or (event.index < last and event.index not in abandoned))
