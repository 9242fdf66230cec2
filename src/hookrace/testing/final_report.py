"""Ends a pytest run: merges the results of all its processes, and deletes the shared clusters."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from hookrace.core.errors import HookraceError, MachineError
from hookrace.core.merge import merge_results
from hookrace.core.result import Outcome, PytestResult, Result
from hookrace.report import github, store, terminal
from hookrace.runner.pool import close_rendezvous
from hookrace.runner.run_outcomes import drop_needless_files
from hookrace.testing.spool import Spool


@dataclass(frozen=True)
class FinalReport:
    """What hookrace adds to pytest's terminal summary."""

    result: Result
    out: Path | None  # None if the result could not be saved
    save_error: str = ""

    def show(self, reporter: Any) -> None:
        reporter.section("hookrace")
        github.publish(self.result)
        terminal.print_result(self.result, self.out, verbose=reporter.config.getoption("verbose") > 0)
        if self.save_error:
            reporter.write_line(self.save_error, red=True)


def finish_run(session: pytest.Session, spool_folder: Path, reports: Sequence[pytest.TestReport]) -> FinalReport | None:
    """Remove the shared clusters, save the result and set pytest's exit status. Return None if nothing ran."""
    ended_early = bool(session.exitstatus == pytest.ExitCode.INTERRUPTED or session.shouldfail or session.shouldstop)
    try:
        close_rendezvous(spool_folder)
        result = _gather_result(Spool(spool_folder), reports, ended_early=ended_early)
    finally:
        shutil.rmtree(spool_folder, ignore_errors=True)
    harness_failed = result.incomplete or any(outcome.verdict == "error" for outcome in result.variants)
    if harness_failed and not ended_early:
        session.exitstatus = MachineError.exit_status
    if result.shard and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
        session.exitstatus = pytest.ExitCode.OK
    if not result.variants and not result.shard:
        return None
    out = session.config.invocation_params.dir / session.config.getoption("hookrace_out")
    try:
        store.save(result, out)
    except HookraceError as error:
        session.exitstatus = MachineError.exit_status
        return FinalReport(result, None, str(error))
    return FinalReport(result, out)


def _gather_result(spool: Spool, reports: Sequence[pytest.TestReport], *, ended_early: bool) -> Result:
    result = spool.read_run_summary() or Result()
    result.variants = _outcomes_with_their_tests(spool, reports)
    if spool.run_was_abandoned.exists() and not ended_early:
        # Every test has finished, so any interrupted variants belong to skipped tests. That is not a failure.
        result.incomplete = []
        result.variants = [outcome for outcome in result.variants if not outcome.interrupted]
    if checks := spool.read_checks():
        parts = [result, *checks] if result.variants or result.incomplete else checks
        result = merge_results(parts).model_copy(update={"environment": parts[0].environment})
    result.shard = spool.read_shard()
    drop_needless_files(result)
    return result


def _outcomes_with_their_tests(spool: Spool, reports: Sequence[pytest.TestReport]) -> list[Outcome]:
    """Return the outcomes in the order of their tests, followed by those that no test asked for."""
    outcomes = {outcome.id: outcome for outcome in spool.read_all_outcomes()}
    tested_ids = []
    for report in reports:
        for variant_id in getattr(report, "hookrace_variants", []):
            tested_ids.append(variant_id)
            _record_test(outcomes[variant_id], report)
    return [outcomes[variant_id] for variant_id in dict.fromkeys([*tested_ids, *sorted(outcomes)])]


def _record_test(outcome: Outcome, report: pytest.TestReport) -> None:
    """Add a test's result to the outcome.

    pytest reports setup, call and teardown separately. Setup and teardown are recorded only if they did not pass.
    """
    if report.when != "call" and report.passed:
        return
    crash = getattr(report.longrepr, "reprcrash", None)
    message = crash.message if crash else report.longreprtext
    other_tests = [test for test in outcome.tests if test.nodeid != report.nodeid]
    outcome.tests = [*other_tests, PytestResult(nodeid=report.nodeid, status=report.outcome, message=message)]
