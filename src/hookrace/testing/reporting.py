"""The end of a pytest run: one result from all its processes, and no cluster left."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest

from hookrace.core.errors import HookraceError, Interrupted
from hookrace.core.result import Outcome, PytestResult, Result
from hookrace.report import github, store, terminal
from hookrace.report.merge import merge
from hookrace.runner.pool import close_rendezvous
from hookrace.runner.session import drop_needless_files
from hookrace.testing.spool import Spool

_MACHINE_FAILED = 3


def conclude(
    session: pytest.Session, folder: Path, reports: Sequence[pytest.TestReport]
) -> Callable[[Any], None] | None:
    """Save the result, and return what prints it in the terminal summary."""
    try:
        close_rendezvous(folder)
        result = _gather(Spool(folder), reports)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    interrupted = session.exitstatus == pytest.ExitCode.INTERRUPTED or session.shouldfail or session.shouldstop
    if not interrupted:
        _forget_the_unwanted(result)
    if not interrupted and (result.incomplete or any(each.verdict == "error" for each in result.variants)):
        session.exitstatus = _MACHINE_FAILED
    if result.shard and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
        session.exitstatus = pytest.ExitCode.OK
    if not result.variants and not result.shard:
        return None
    out: Path | None = session.config.invocation_params.dir / session.config.getoption("hookrace_out")
    problem = ""
    try:
        assert out
        store.save(result, out)
    except HookraceError as error:
        out, problem, session.exitstatus = None, str(error), _MACHINE_FAILED

    def show(reporter: Any) -> None:
        reporter.section("hookrace")
        github.publish(result)
        terminal.print_result(result, out, verbose=session.config.getoption("verbose") > 0)
        if problem:
            reporter.write_line(problem, red=True)

    return show


def _gather(spool: Spool, reports: Sequence[pytest.TestReport]) -> Result:
    result = spool.result("run") or Result()
    outcomes = {each.id: each for each in spool.outcomes()}
    tested = [name for report in reports for name in getattr(report, "hookrace_variants", [])]
    result.variants = [outcomes[name] for name in dict.fromkeys([*tested, *sorted(outcomes)]) if name in outcomes]
    for report in reports:
        for name in getattr(report, "hookrace_variants", []):
            _note_test(outcomes[name], report)
    if checks := spool.checks():
        parts = [result, *checks] if result.variants or result.incomplete else checks
        result = merge(parts).model_copy(update={"environment": parts[0].environment})
    result.shard = (spool.result("shard") or Result()).shard
    drop_needless_files(result)
    return result


def _forget_the_unwanted(result: Result) -> None:
    """A variant whose test was skipped is cut short when the last test ends. That is no failure."""
    result.incomplete = [each for each in result.incomplete if not each.startswith(str(Interrupted()))]
    result.variants = [
        each for each in result.variants if not (each.cause and each.cause.summary == str(Interrupted()))
    ]


def _note_test(outcome: Outcome, report: pytest.TestReport) -> None:
    if report.when == "call" or not report.passed:
        message = getattr(getattr(report.longrepr, "reprcrash", None), "message", report.longreprtext)
        earlier = [each for each in outcome.tests if each.nodeid != report.nodeid]
        outcome.tests = [*earlier, PytestResult(nodeid=report.nodeid, status=report.outcome, message=message)]
