"""Replays the timelines that real clusters gave, and builds small ones. `make timelines` records them again."""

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
from hookrace.checks.selection import selection_from_config
from hookrace.checks.situation_variants import plan_variants
from hookrace.core import events
from hookrace.core.config import Config
from hookrace.install.derived import with_patches
from hookrace.manifests.strategic_merge import parts_of

# The webhook of the install `installs.faults.BASE_INSTALL`, which most recordings are variations of.
GATE = "gate.acme.example"
GATE_KEY = f"validating/gate/{GATE}"
GATE_SERVER = {"subject": "Deployment/gate", "group": "apps", "namespace": "acme"}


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
            install = install.with_images(lambda: empty_image(Path(folder), "example.invalid/any:1"))
        return read_subject(replace(run, install=install), Path(folder) / "input")


def timeline_of(recording):
    return [Event.model_validate_json(line) for line in (FOLDER / f"{recording}.jsonl").read_text().splitlines()]


def without(recording, *kinds):
    """Return a recording's timeline without the events of these kinds."""
    return [event for event in timeline_of(recording) if event.kind not in kinds]


def outcome_of(timeline, situation="cold-start"):
    """Return the outcome of a situation that gave these events, which may be stored or typed."""
    stored = [event if isinstance(event, Event) else event.to_stored_event() for event in timeline]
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
    return plan_variants(subject, selection_from_config(Config(only=only)).situations)


def only_finding(findings, rule_id):
    (finding,) = [finding for finding in findings if finding.id == rule_id]
    return finding


def ids_of(findings):
    return [finding.id for finding in findings]


def in_order(*observed):
    """Return a stored timeline of these events, one second apart."""
    return [event.model_copy(update={"t": second}).to_stored_event() for second, event in enumerate(observed)]


def phase(name):
    """Return the event that opens a phase."""
    return events.Action(phase=name)


def probe(audience, **fields):
    """Return a probe that was aimed at the webhook of the install `installs.faults.BASE_INSTALL`."""
    defaults = {"label": "a request", "aimed_at": [GATE_KEY], "refused_by": "", "skipped": []}
    return events.ProbeSent.model_validate(defaults | {"audience": audience} | fields)


def with_error(timeline, kind, error):
    """Return the timeline with another error in each event of that kind that has one."""
    changed = []
    for event in timeline:
        if event.kind == kind and event.data.get("error"):
            data = {name: value for name, value in event.data.items() if name not in ("classified", "call_error")}
            event = event.model_copy(update={"data": data | {"error": error}})
        changed.append(event)
    return changed


def failed_call(reason, webhook=GATE):
    """Return the API server's error for a call to the webhook of `installs.faults.BASE_INSTALL`."""
    return f'failed calling webhook "{webhook}": Post "https://gate.acme.svc:443/check?timeout=10s": {reason}'


def patched(subject, finding):
    """Return the subject with the finding's patch applied."""
    return subject.with_install(with_patches(subject.install, parts_of(finding.patch)))


# An outcome in which the webhook of `unit.samples.configuration()` answered.
GUARD_ANSWERED = outcome_of([events.WebhookExercised(t=0, key="validating/guard/guard.example.com", label="a Pod")])


def write_install(recording, name="install.yaml"):
    """Copy a recording's install into the current folder, and return its path."""
    with tempfile.TemporaryDirectory() as folder:
        (source,) = RECORDINGS[recording].install.write(Path(folder))
        Path(name).write_text(source.read_text())
    return name
