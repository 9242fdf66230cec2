"""What every format says about a result, worked out once."""

import re
from collections import Counter
from dataclasses import dataclass

from hookrace.core.result import Cause, Event, Finding, Outcome, Result, by_severity
from hookrace.report import untested
from hookrace.report.grid import Cell, Grid, axes, grids, tally, worst_first
from hookrace.report.text import assignments, count, seconds, value

_NO_CAUSE = Cause(id="unknown", summary="No cause was recorded.", chain=[], evidence=[])
MEANINGS = {
    "healthy": "nothing was refused, skipped or restarted",
    "delayed": "requests were refused, and it healed",
    "degraded": "a pod ran unmutated, or restarted",
    "stuck": "the rollout missed its deadline",
    "error": "the harness failed; says nothing of the webhook",
    "skipped": "it could test nothing with this install",
}


@dataclass
class Trouble:
    """The variants of one scenario that share a verdict and a cause."""

    number: int
    grid: Grid
    outcomes: list[Outcome]

    @property
    def example(self) -> Outcome:
        return self.outcomes[0]

    @property
    def cause(self) -> Cause:
        return self.example.cause or _NO_CAUSE

    @property
    def where(self) -> str:
        """The values that these variants keep to, where the scenario had others."""
        everything = axes([outcome for cell in self.grid.cells for outcome in cell.outcomes])
        narrowed = [
            f"{name}={','.join(map(value, items if len(items) <= 6 else [*items[:2], '...', items[-1]]))}"
            for name, items in axes(self.outcomes).items()
            if len(items) < len(everything[name])
        ]
        size = count(len(self.outcomes), "run" if self.grid.repeated else "variant")
        return f"{size} of {self.grid.title}" + (f" with {' '.join(narrowed)}" if narrowed else "")


class Digest:
    def __init__(self, result: Result) -> None:
        self.result = result
        self.grids = grids(result)
        self.untested_line = untested.line(result)
        self.tally = tally(result.variants)
        self.findings = by_severity(result.findings)
        self.troubles = _troubles(result, self.grids)
        self._numbers = {outcome.id: trouble.number for trouble in self.troubles for outcome in trouble.outcomes}
        # One test may assert on several variants.
        self.tests = Counter(dict.fromkeys(("failed", "passed", "skipped"), 0))
        self.tests.update(status for _, status in {(t.nodeid, t.status) for o in result.variants for t in o.tests})

    def cause_numbers(self, cell: Cell) -> list[int]:
        return sorted({self._numbers[run.id] for run in cell.outcomes if run.id in self._numbers})

    @property
    def failed_tests(self) -> dict[str, Outcome]:
        variants = self.result.variants
        return {test.nodeid: outcome for outcome in variants for test in outcome.tests if test.status == "failed"}

    @property
    def headline(self) -> str:
        verdicts = ", ".join(f"{number} {verdict}" for verdict, number in self.tally.items())
        size = count(len(self.result.variants), "run" if any(grid.repeated for grid in self.grids) else "variant")
        return f"{size} in {seconds(self.result.wall_seconds)}" + (f": {verdicts}" if verdicts else "")

    @property
    def findings_line(self) -> str:
        if not (self.findings or (self.result.check and self.result.variants)):
            return ""
        levels = Counter("accepted" if each.accepted is not None else each.severity for each in self.findings)
        line = "Findings: " + (", ".join(f"{number} {level}" for level, number in levels.items()) or "none")
        if check := self.result.check:
            line += f". Webhooks exercised: {sum(hook.exercised for hook in check.webhooks)} of {len(check.webhooks)}"
        return line + "."

    @property
    def unmatched(self) -> list[str]:
        keys = self.result.check.unmatched if self.result.check else []
        return [f"The accepted finding {each} was not found again. Remove its entry." for each in keys]

    @property
    def tests_line(self) -> str:
        counts = ", ".join(f"{number} {status}" for status, number in self.tests.items() if number)
        return f"Tests: {counts}. A reproduced bug is a passing test." if counts else ""

    @property
    def setting(self) -> str:
        result, environment = self.result, self.result.environment
        parts = [
            environment.kubernetes and f"Kubernetes {environment.kubernetes}",
            environment.engine,
            "" if environment.aggregator_routing else "aggregator routing off",
            f"shard {result.shard.index}/{result.shard.count}" if result.shard else "",
            "" if result.seed is None else f"jitter seed {result.seed}",
            environment.hookrace and f"hookrace {environment.hookrace}",
        ]
        return ", ".join(filter(None, parts))

    @property
    def about_installs(self) -> list[tuple[str, list[str]]]:
        """Headings, each with its lines."""
        return [
            (f"{heading} for {install.name}", lines)
            for install in self.result.installs
            for heading, lines in (("Substitutions", install.substitutions), ("Notes", install.notes))
            if lines
        ]

    @property
    def caveats(self) -> list[str]:
        """Skipped, racy, distorted and repeated variants, one line for each reason."""
        reasons: dict[tuple[str, str], list[str]] = {}
        for outcome in self.result.variants:
            marks = {"skipped": [outcome.skipped or ""], "racy": [outcome.racy or ""], "distorted": outcome.distortions}
            marks["ran again"] = [outcome.ran_again or ""]
            for label, texts in marks.items():
                for text in filter(None, texts):
                    reasons.setdefault((label, text), []).append(outcome.id)
        return [
            f"{label}: {text} ({ids[0]}{f' and {len(ids) - 1} more' if len(ids) > 1 else ''})"
            for (label, text), ids in reasons.items()
        ]


def _troubles(result: Result, layout: list[Grid]) -> list[Trouble]:
    groups: dict[tuple[str, ...], list[Outcome]] = {}
    for outcome in worst_first(result.variants):
        if outcome.verdict != "healthy":
            cause = outcome.cause or _NO_CAUSE
            # These ids cover unrelated failures, so one example must not speak for them all.
            vague = outcome.verdict == "error" or cause.id == "unknown"
            detail = re.sub(r"\S*\d\S*", "", cause.summary[:200]) if vague else ""
            groups.setdefault((outcome.scenario, outcome.install, outcome.verdict, cause.id, detail), []).append(
                outcome
            )
    by_scenario = {(grid.scenario, grid.install): grid for grid in layout}
    return [
        Trouble(number, by_scenario[key[0], key[1]], group) for number, (key, group) in enumerate(groups.items(), 1)
    ]


def title(outcome: Outcome) -> str:
    repeat = f"(run {outcome.repeat})" if outcome.repeat > 1 else ""
    return " ".join(filter(None, [outcome.scenario, assignments(outcome.params), repeat]))


def facts(outcome: Outcome) -> str:
    pods, rollout, requests = outcome.admission, outcome.rollout, outcome.requests
    counted = "workload" if outcome.install else "pods"
    parts = [
        f"{counted}: {pods.rejected} rejected, {pods.mutated} mutated, {pods.unmutated} unmutated",
        f"requests: {requests.admitted} admitted, {requests.refused} refused, {requests.failed_open} failed open",
        count(len(outcome.restarts), "restart"),
    ]
    times = {"webhook": rollout.webhook_seconds, "workload": rollout.workload_seconds}
    parts += [f"{name} ready at {seconds(time)}" for name, time in times.items() if time is not None]
    if rollout.deadline_seconds is not None:
        parts.append(f"deadline {seconds(rollout.deadline_seconds)}")
    if outcome.jittered:
        parts.append(f"jittered to {assignments(outcome.jittered)}")
    return "; ".join(parts)


def evidence(outcome: Outcome, indexes: list[int] | None = None, limit: int = 20) -> tuple[list[Event], int]:
    """The cited events (or else the bad ones), and how many were left out of the middle."""
    if indexes is None:
        indexes = outcome.cause.evidence if outcome.cause else []
    cited = [outcome.timeline[index] for index in sorted(set(indexes)) if 0 <= index < len(outcome.timeline)]
    events = cited or [event for event in outcome.timeline if event.bad]
    if len(events) <= limit:
        return events, 0
    return events[: limit // 2] + events[-(limit - limit // 2) :], len(events) - limit


def describe(event: Event) -> str:
    text = event.text or event.kind
    return text if event.subject.rpartition("/")[2] in text else f"{event.subject}: {text}"


def remarks_on(finding: Finding) -> list[tuple[str, str]]:
    """What follows its summary in every format, each with its label."""
    if finding.accepted is not None:
        return [
            ("accepted", finding.accepted),
            *([("profiles", ", ".join(finding.profiles))] if finding.profiles else []),
        ]
    proof = {True: "proved", False: "NOT PROVED", None: "patch"}[finding.proved]
    remarks = {
        "profiles": ", ".join(finding.profiles),
        "cycle": " -> ".join(each.waits for each in (*finding.cycle, *finding.cycle[:1])),
        "basis": finding.basis,
        "assumes": finding.assumption,
        "fix": finding.fix,
        "change": finding.change,
        proof: finding.proof,
        "gives up": finding.gives_up,
    }
    return [(label, text) for label, text in remarks.items() if text]


def location(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}" if finding.file and finding.line else finding.file


def writes_table(grid: Grid) -> tuple[list[str], list[tuple[str, list[str]]]]:
    """The labels of the writes, and each variant's results under them."""
    cells = [cell for cell in grid.cells if any(run.writes for run in cell.outcomes)]
    labels = list(dict.fromkeys(write.label for cell in cells for run in cell.outcomes for write in run.writes))
    rows = []
    for cell in cells:
        writes = [write for run in cell.outcomes for write in run.writes]
        counts = [Counter(write.result for write in writes if write.label == label) for label in labels]
        texts = [", ".join(key if seen.total() == 1 else f"{key} x{n}" for key, n in seen.items()) for seen in counts]
        rows.append((assignments(grid.varying(cell.worst)) or grid.scenario, [text or "-" for text in texts]))
    return labels, rows
