"""One variant or one finding as plain text, for a failed pytest test or a JUnit case."""

from hookrace.core.result import Event, Finding, Outcome
from hookrace.report import wording
from hookrace.report.check_report.finding_text import details_of, heading_of
from hookrace.report.text import clip, printable, printable_command

_MAX_QUOTE_LENGTH = 400
_MAX_RESTARTS = 3
_MAX_LOG_LINES = 5
_MAX_WRITES = 20


def describe_outcome(outcome: Outcome) -> str:
    """Return the verdict, its cause and evidence, and the command that runs the variant again."""
    lines = [
        f"{wording.variant_title(outcome)}: {wording.shown_verdict(outcome)}",
        f"  {wording.variant_measurements(outcome)}",
    ]
    if cause := outcome.cause:
        lines.append(f"cause: {cause.id}: {cause.summary}")
        lines += [f"  -> {step}" for step in cause.chain]
        if cause.fix:
            lines.append(f"fix: {cause.fix}")
    lines += _evidence_lines(outcome)
    for restart in outcome.restarts[:_MAX_RESTARTS]:
        lines.append(f"restart: {restart.pod}/{restart.container} exited {restart.exit_code} ({restart.reason})")
        lines += [f"  | {clip(line, _MAX_QUOTE_LENGTH)}" for line in restart.log[-_MAX_LOG_LINES:]]
    for write in outcome.writes[:_MAX_WRITES]:
        lines.append(f"write: {write.label}: {write.result} {clip(write.message, _MAX_QUOTE_LENGTH)}")
    if outcome.racy:
        lines.append(f"racy: {outcome.racy}")
    if outcome.ran_again:
        lines.append(f"ran again: {outcome.ran_again}")
    lines += [f"distorted: {distortion}" for distortion in outcome.distortions]
    return _join_lines(lines, "rerun", outcome.rerun)


def describe_finding(finding: Finding) -> str:
    """Return the finding, its details, and the command that replays it."""
    lines = [heading_of(finding), finding.summary, *(f"{label}: {text}" for label, text in details_of(finding))]
    if finding.key:
        lines.append(f"Key: {finding.key}")
    return _join_lines(lines, "Replay", finding.replay)


def _evidence_lines(outcome: Outcome) -> list[str]:
    heading = "evidence:"
    events, omitted = wording.evidence_excerpt(outcome, outcome.cause.evidence if outcome.cause else [])
    if not events:  # a test that expected a failure and met none needs to see what happened instead
        heading = "timeline:"
        events, omitted = wording.excerpt(outcome.timeline)
    lines = [_event_line(event) for event in events]
    if omitted:
        lines.insert(len(lines) // 2, f"  ... {omitted} more")
    return [heading, *lines] if lines else []


def _event_line(event: Event) -> str:
    text = clip(wording.describe_event(event), _MAX_QUOTE_LENGTH)
    return f"  {event.t:7.1f} s {'!' if event.bad else ' '} {event.lane:<13} {text}"


def _join_lines(lines: list[str], command_label: str, command: str) -> str:
    safe_lines = [printable(line).rstrip() for line in lines]
    if command:
        safe_lines.append(printable_command(f"{command_label}: {command}"))
    return "\n".join(safe_lines)
