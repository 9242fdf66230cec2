"""The line that says what a run did not test, so that green is never taken for more than it is."""

from hookrace.core.result import Check, Outcome, Result
from hookrace.report.text import count

_NAMED = 4
_ABOUT_TESTING = ("not-exercised", "matches-nothing")


def line(result: Result) -> str:
    """Empty only where scenarios ran, and each of their variants tested something."""
    if result.check and not result.variants:
        part = f"Shard {result.shard.index}/{result.shard.count}" if result.shard else "This check"
        return f"Not tested: everything. {part} ran no situation."
    if result.check:
        return f"Not tested: {'; '.join(_of_a_check(result, result.check)) or 'nothing that hookrace can test'}."
    parts = {
        "skipped": sum(bool(each.skipped) for each in result.variants),
        "ended by an error": sum(each.verdict == "error" for each in result.variants),
    }
    said = "; ".join(f"{count(number, 'variant')} ({why})" for why, number in parts.items() if number)
    return f"Not tested: {said}." if said else ""


def _of_a_check(result: Result, check: Check) -> list[str]:
    ran = [(str(each.params.get("situation")), each) for each in result.variants if each.scenario == "check"]
    parked = [each.server for each in result.findings if each.server and each.untested == each.server]
    broken = [each.untested for each in result.findings if each.untested and each.id not in _ABOUT_TESTING]
    groups = {
        "not reached": _few([each.name for each in check.webhooks if not each.exercised]),
        "there is none": [] if check.webhooks else ["any webhook"],
        "its stand-in only idled": _few(parked),
        "it cannot work": _few(list(dict.fromkeys(broken))),
        **{
            why: _few([what for what, each in check.not_tried.items() if each == why])
            for why in check.not_tried.values()
        },
        "did not finish": [_title(name, each) for name, each in ran if each.verdict in ("stuck", "error")],
        "skipped": [_title(name, each) for name, each in ran if each.skipped],
        "not run": [name for name in check.situations if name not in dict(ran)],
        "a stand-in ran": _few([f"the real {each}" for each in check.stand_ins]),
    }
    return [f"{', '.join(names)} ({why})" for why, names in groups.items() if names]


def _title(situation: str, outcome: Outcome) -> str:
    release = outcome.params.get("release", "all")
    return situation if release == "all" else f"{situation} of {release}"


def _few(names: list[str]) -> list[str]:
    return [*names[:_NAMED], f"and {len(names) - _NAMED} more"] if len(names) > _NAMED else names
