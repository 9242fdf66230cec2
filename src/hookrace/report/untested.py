"""The line that says what a run did not test, so that a pass is never taken for more than it is."""

from collections import defaultdict

from hookrace.core.plural import count
from hookrace.core.result import Check, Outcome, Result

_MAX_NAMES = 4
# These findings say that a test did not reach something, and not that it is broken.
_COVERAGE_FINDINGS = ("not-exercised", "matches-nothing")


def untested_line(result: Result) -> str:
    """Return the line. It is empty only for a run of scenarios in which every variant tested something."""
    if result.check is None:
        return _untested_variants_line(result)
    if not result.variants:
        part = f"Shard {result.shard.index}/{result.shard.count}" if result.shard else "This check"
        return f"Not tested: everything. {part} ran no situation."
    gaps = [f"{', '.join(names)} ({reason})" for reason, names in _gaps_of_check(result, result.check).items() if names]
    return f"Not tested: {'; '.join(gaps) or 'nothing that hookrace can test'}."


def _untested_variants_line(result: Result) -> str:
    counts = {
        "skipped": sum(bool(outcome.skipped) for outcome in result.variants),
        "ended by an error": sum(outcome.verdict == "error" for outcome in result.variants),
    }
    gaps = [f"{count(number, 'variant')} ({reason})" for reason, number in counts.items() if number]
    return f"Not tested: {'; '.join(gaps)}." if gaps else ""


def _gaps_of_check(result: Result, check: Check) -> dict[str, list[str]]:
    """Return the names of what was not tested, by reason."""
    outcomes = [outcome for outcome in result.variants if outcome.scenario == "check"]
    situations_run = {outcome.params.get("situation") for outcome in outcomes}
    gap_findings = [finding for finding in result.findings if finding.untested]
    unstarted_servers = [finding.server for finding in gap_findings if finding.untested == finding.server]
    broken = [finding.untested for finding in gap_findings if finding.id not in _COVERAGE_FINDINGS]
    not_tried: dict[str, list[str]] = defaultdict(list)
    for target, reason in check.not_tried.items():
        not_tried[reason].append(target)
    return {
        "not reached": _shorten([webhook.name for webhook in check.webhooks if not webhook.exercised]),
        "there is none": [] if check.webhooks else ["any webhook"],
        "its stand-in only idled": _shorten(unstarted_servers),
        "it cannot work": _shorten(list(dict.fromkeys(broken))),
        **{reason: _shorten(targets) for reason, targets in not_tried.items()},
        "did not finish": [_situation_name(outcome) for outcome in outcomes if outcome.verdict in ("stuck", "error")],
        "skipped": [_situation_name(outcome) for outcome in outcomes if outcome.skipped],
        "not run": [situation for situation in check.situations if situation not in situations_run],
        "a stand-in ran": _shorten([f"the real {server}" for server in check.stand_ins]),
    }


def _situation_name(outcome: Outcome) -> str:
    situation, release = outcome.params.get("situation"), outcome.params.get("release", "all")
    return str(situation) if release == "all" else f"{situation} of {release}"


def _shorten(names: list[str]) -> list[str]:
    if len(names) <= _MAX_NAMES:
        return names
    return [*names[:_MAX_NAMES], f"and {len(names) - _MAX_NAMES} more"]
