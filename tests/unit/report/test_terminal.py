import io
from pathlib import Path

import pytest
from unit.report.samples import matrix, outcome, staircase

from hookrace.core.result import Cause, Event, Result, Rollout, Sweep
from hookrace.report.grid import build_grids, wilson_interval
from hookrace.report.plain_text import describe_outcome
from hookrace.report.sweep_plot import build_series
from hookrace.report.terminal import print_result


class Terminal(io.StringIO):
    def isatty(self):
        return True


def printed(result, kind=io.StringIO, **options):
    print_result(result, Path("out"), file := kind(), **options)
    return file.getvalue()


def test_a_matrix_is_a_grid_then_a_few_causes_then_the_path():
    text = printed(matrix())
    assert (
        text.index("startup_delay=45")
        < text.index("[1] stuck")
        < text.index("[2] degraded")
        < text.index("[3] delayed")
    )
    assert text.count("rerun:") == 3
    assert len(text.splitlines()) < 60
    assert text.endswith("Report: out/report.html\n")


def test_a_few_variants_with_values_of_their_own_leave_the_grid_on_one_screen():
    result = matrix()
    for variant in result.variants:
        variant.params |= {"readiness": "tls", "workload": "tolerant"}
    first = result.variants[0]
    for name, item in (("readiness", "early"), ("workload", "needs-injection"), ("startup_delay", 99)):
        result.variants.append(first.model_copy(update={"id": name, "params": first.params | {name: item}}))
    grid = printed(result).strip().split("\n\n")[0].splitlines()
    assert (len(grid) <= 24, max(map(len, grid)) <= 120) == (True, True)
    assert [sum(value in line for line in grid) for value in ("=early", "=needs-injection", "=99")] == [1, 1, 1]


def test_each_variant_is_in_the_cell_that_its_parameters_name():
    (grid,) = build_grids(matrix())
    assert len(grid.cells) == 32
    for keys, cells in grid.rows:
        for header, cell in zip(grid.column_labels, cells, strict=True):
            assert keys == [cell.worst.params[name] for name in grid.row_parameters]
            assert header == f"startup_delay={cell.worst.params['startup_delay']}"


def test_colour_needs_a_terminal_and_no_objection(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b" in printed(matrix(), Terminal)
    assert "\x1b" not in printed(matrix())
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in printed(matrix(), Terminal)


def test_a_rerun_command_is_never_wrapped(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    rerun = "pytest 'tests/a.py::test_b[c]'" + " --set a=b" * 500
    result = Result(variants=[outcome(rerun=rerun)])
    assert rerun in printed(result, Terminal)
    assert describe_outcome(result.variants[0]).endswith(rerun)


def test_an_ascii_log_takes_any_text():
    print_result(Result(incomplete=["caf\xe9"]), file=(file := io.TextIOWrapper(io.BytesIO(), "ascii")))
    assert b"INCOMPLETE: caf\\xe9" in file.buffer.getvalue()


def test_unrelated_harness_failures_are_not_grouped():
    causes = [Cause(id="harness", summary=summary) for summary in ("the node died", "no image")]
    text = printed(Result(variants=[outcome("error", id=cause.summary, cause=cause) for cause in causes]))
    assert all(cause.summary in text for cause in causes)


@pytest.mark.parametrize(("hits", "interval"), [(0, (0, 0.2775)), (3, (0.1078, 0.6032)), (10, (0.7225, 1))])
def test_wilson_intervals(hits, interval):
    assert wilson_interval(hits, 10) == pytest.approx(interval, abs=1e-4)


def test_repeats_are_rates():
    runs = [outcome("delayed" if n <= 3 else "healthy", repeat=n, racy="a coin toss") for n in range(1, 11)]
    text = printed(Result(variants=runs))
    assert "delayed 3/10 = 30% (95% CI 11%-60%)" in text
    assert text.count("racy: a coin toss") == 1


def test_a_sweep_has_a_plot_for_each_series_and_its_edges():
    text = printed(staircase())
    assert text.count("Rollout time against cert_lag") == text.count("never |") == 2
    assert "healthy -> stuck between cert_lag=32 and 34 (order=gated)" in text


def test_the_webhooks_time_is_plotted_only_for_a_rollout_that_finished():
    runs = [outcome(params={"lag": n}, rollout=Rollout(complete=bool(n), webhook_seconds=4)) for n in (0, 1)]
    (plot,) = build_series(Result(variants=runs, sweep=Sweep(parameter="lag")))
    assert [point.y for point in plot.points] == [None, 4]


def test_a_late_webhook_with_no_workload_is_plotted_at_its_time():
    timeline = [Event(t=0, lane="webhook", kind="rollout-started")]
    late = outcome(params={"lag": 17}, rollout=Rollout(complete=False, webhook_seconds=33), timeline=timeline)
    (plot,) = build_series(Result(variants=[late], sweep=Sweep(parameter="lag")))
    assert plot.points[0].y == 33


def test_an_explanation_shows_only_the_evidence():
    text = describe_outcome(outcome())
    places = [text.index(part) for part in ("delayed", "cause:", "-> the pod", "fix:", "listening on 8443", "rerun:")]
    assert places == sorted(places)
    assert "the container started" not in text
    assert "the container started" in describe_outcome(outcome("healthy"))


def test_a_grid_too_wide_for_the_terminal_is_split_between_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    grid = printed(matrix(), Terminal).split("[1] stuck")[0]
    assert max(map(len, grid.splitlines())) <= 80
    assert grid.count("failure_policy") == 2
    assert grid.count("degraded 72.5 s [2]") == 3
