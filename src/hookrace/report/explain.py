"""One variant or finding in plain text."""

from hookrace.core.result import Finding, Outcome
from hookrace.report.digest import describe, evidence, facts, location, remarks_on, title
from hookrace.report.grid import shown_verdict
from hookrace.report.text import clip, command, printable


def explain(outcome: Outcome) -> str:
    """The verdict, its cause and evidence, and the command that runs the variant again."""
    lines = [f"{title(outcome)}: {shown_verdict(outcome)}", f"  {facts(outcome)}"]
    if cause := outcome.cause:
        lines.append(f"cause: {cause.id}: {cause.summary}")
        lines += [f"  -> {step}" for step in cause.chain]
        if cause.fix:
            lines.append(f"fix: {cause.fix}")
    # A test that expected trouble and met none needs to see what happened instead.
    events, hidden = evidence(outcome)
    heading = "evidence:"
    if not events:
        heading, (events, hidden) = "timeline:", evidence(outcome, list(range(len(outcome.timeline))))
    rows = [f"  {e.t:7.1f} s {'!' if e.bad else ' '} {e.lane:<13} {clip(describe(e), 400)}" for e in events]
    if hidden:
        rows.insert(len(rows) // 2, f"  ... {hidden} more")
    lines += [heading, *rows] if rows else []
    for restart in outcome.restarts[:3]:
        lines.append(f"restart: {restart.pod}/{restart.container} exited {restart.exit_code} ({restart.reason})")
        lines += [f"  | {clip(line, 400)}" for line in restart.log[-5:]]
    lines += [f"write: {write.label}: {write.result} {clip(write.message, 400)}" for write in outcome.writes[:20]]
    lines += [f"racy: {outcome.racy}"] if outcome.racy else []
    lines += [f"ran again: {outcome.ran_again}"] if outcome.ran_again else []
    lines += [f"distorted: {text}" for text in outcome.distortions]
    lines = [printable(line).rstrip() for line in lines]
    return "\n".join(lines + ([command(f"rerun: {outcome.rerun}")] if outcome.rerun else []))


def explain_finding(finding: Finding) -> str:
    lines = [f"{finding.severity} {finding.id}: {finding.about} {location(finding)}", finding.summary]
    lines += [f"{label}: {text}" for label, text in remarks_on(finding)]
    lines = [printable(line).rstrip() for line in lines]
    return "\n".join(lines + ([command(f"replay: {finding.replay}")] if finding.replay else []))
