"""Replays the timelines that real clusters gave. `make timelines` records them again."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from unit.recordings import FOLDER, RECORDINGS
from unit.samples import empty_image

from hookrace import Event
from hookrace.analysis.judge import judge
from hookrace.checks.findings import assemble_finding
from hookrace.checks.framework.problems import Symptom
from hookrace.checks.judging import judge_situation
from hookrace.checks.selection import select
from hookrace.checks.variants import plan_variants
from hookrace.core.config import Config


def read_subject(run, folder):
    """Read the install of a run, with the platform and the nodes that the run had."""
    platform = run.platform or ("aks" if run.only == "enforcer" else "none")
    return replace(run.install.read(folder), platforms=frozenset({platform} - {"none"}), nodes=run.nodes)


@cache
def subject_of(recording, *edits, real=False):
    """Return the install that a recording was made of. Its files are gone once it is read."""
    with tempfile.TemporaryDirectory() as folder:
        run = RECORDINGS[recording]
        install = run.install.edited(*edits) if edits else run.install
        if real or "images" in install.options:
            install = install.running(lambda: empty_image(Path(folder), "example.invalid/any:1"))
        return read_subject(replace(run, install=install), Path(folder) / "input")


def timeline_of(recording):
    return [Event.model_validate_json(line) for line in (FOLDER / f"{recording}.jsonl").read_text().splitlines()]


def without(recording, *kinds):
    """Return a recording's timeline without the events of these kinds."""
    return [event for event in timeline_of(recording) if event.kind not in kinds]


def outcome_of(timeline, situation="cold-start"):
    """Return the outcome of a situation that gave these events, which may be stored or typed."""
    stored = [event if isinstance(event, Event) else event.as_event() for event in timeline]
    return judge(stored).model_copy(update={"id": situation, "scenario": "check", "params": {"situation": situation}})


def found_in(timeline, subject):
    """Return the findings of one timeline, without those of the input and those on what was left unreached."""
    judgements = judge_situation(outcome_of(timeline), subject)
    return [
        assemble_finding(judgement, coverage=[])
        for judgement in judgements
        if not {Symptom.NOTHING_PROBED, Symptom.UNFINISHED_SITUATION}.intersection(judgement.problem.symptoms)
    ]


def found(recording, timeline=None):
    """Return the findings of a recording, or of another timeline on the recording's install."""
    return found_in(timeline_of(recording) if timeline is None else timeline, subject_of(recording))


def variants_of(subject, *only):
    """Return the variants that a check plans for these situations, or else for all."""
    return plan_variants(subject, select(Config(only=only)).situations)
