"""--prove-fixes, with recorded timelines in place of clusters."""

import re
from pathlib import Path

import pytest
from unit.checks.replay import (
    failed_call,
    in_order,
    only_finding,
    outcome_of,
    phase,
    probe,
    subject_of,
    timeline_of,
    with_error,
    without,
    write_install,
)
from unit.samples import empty_image

from hookrace.checks.fixing.proof_comparison import Comparison
from hookrace.checks.judging import judge_install
from hookrace.core import events, phases

SLOW_HANG = [
    event.model_copy(update={"t": 99}).to_stored_event()
    for event in (phase(phases.HANG), probe("bystander", seconds=30, timed_out=True))
]
NO_READINESS_PROBE = ("readinessProbe:", "livenessProbe:")


def unexercised(recording):
    return without(recording, "webhook-exercised")


def prove(check, path, first, *trials):
    """Check one situation, which gives `first`. Each trial with fixes gives the next of `trials`."""
    timelines = iter([first, *trials])
    result = check(lambda variant: next(timelines), manifests=[path], only=["drain"], prove_fixes=True)
    assert next(timelines, None) is None
    return result


def test_a_fix_is_proved_by_one_run_of_the_changed_source(check):
    result = prove(check, write_install("budget"), timeline_of("budget"), timeline_of("budget-fixed"))
    assert (result.findings[0].proved, bool(result.check.diff)) == (True, True)
    assert [outcome.id for outcome in result.variants] == ["check/drain", "fix/fix-1/drain"]
    (budget,) = check.variants[1].subject.install.input_manifest.of_kind("PodDisruptionBudget")
    assert (budget.file != "install.yaml", budget.uncleaned_object["spec"]["maxUnavailable"]) == (True, 1)


@pytest.mark.parametrize(
    "trial",
    [timeline_of("budget"), unexercised("budget-fixed"), [*timeline_of("budget-fixed"), *SLOW_HANG]],
    ids=["the finding remains", "the webhook is no longer reached", "another finding appears"],
)
def test_a_fix_that_fails_its_proof_is_left_out(check, trial):
    result = prove(check, write_install("budget"), timeline_of("budget"), trial)
    assert ([finding.proved for finding in result.findings], result.check.diff) == ([False], "")


def test_a_failure_of_the_harness_proves_nothing_and_keeps_the_fix(check):
    result = prove(check, write_install("budget"), timeline_of("budget"), in_order(events.HarnessError()))
    assert (result.findings[0].proved, bool(result.check.diff), result.exit_status) == (None, True, 3)


def test_a_fix_that_makes_the_input_invalid_is_no_error_of_the_users(check):
    rejection = in_order(events.HarnessError(text="invalid", bad_input=True))
    result = prove(check, write_install("budget"), timeline_of("budget"), rejection)
    assert (result.findings[0].proved, len(result.variants), result.exit_status) == (False, 1, 0)


def test_only_the_fix_that_brings_something_new_is_blamed_and_the_rest_are_run_again(check):
    path = Path(write_install("budget"))
    path.write_text(path.read_text().replace("Policy: Fail", "Policy: Ignore\n  timeoutSeconds: 30"))
    two_findings = [*timeline_of("budget"), *SLOW_HANG]
    good = timeline_of("budget-fixed")
    bad = [*good, events.ObjectRejected(t=99, subject="Service/a", error="no").to_stored_event()]

    result = prove(check, str(path), two_findings, bad, bad, good, good)

    assert {finding.id: finding.proved for finding in result.findings} == {"hang-blocks": False, "drain-blocked": True}
    assert [variant.subject.install.webhooks[0].timeout for variant in check.variants] == [30, 4, 4, 30, 30]
    added_lines = "".join(line for line in result.check.diff.splitlines() if line.startswith("+"))
    assert ("maxUnavailable" in added_lines, "timeoutSeconds" in added_lines) == (True, False)


@pytest.mark.parametrize(("remaining_error", "is_cleared"), [("connection refused", True), ("x509: unknown", False)])
def test_the_gap_of_any_rollout_does_not_count_against_keeping_the_ca(remaining_error, is_cleared):
    def upgrade_gap(error):
        outcome = outcome_of(with_error(timeline_of("new-path"), "admission", failed_call(error)))
        return only_finding(
            judge_install([outcome], subject_of("new-path", NO_READINESS_PROBE)).judgements, "upgrade-gap"
        )

    comparison = Comparison(remaining_findings=[upgrade_gap(remaining_error)])
    assert (not comparison.why_not_cleared(upgrade_gap("x509: unknown"))) == is_cleared
    assert comparison.why_not_cleared(upgrade_gap("connection refused"))


@pytest.mark.parametrize(
    ("trial", "is_proved", "figures_after"),
    [
        (timeline_of("stops-at-once-fixed"), True, "no test call"),
        (timeline_of("drops-connections"), True, " ms ("),
        (with_error(timeline_of("drops-connections"), "admission", failed_call("connection refused")), False, " ms ("),
    ],
    ids=["no call is lost", "only open connections lose calls", "connections are still refused"],
)
def test_the_proof_of_a_pre_stop_sleep_gives_the_gap_before_and_after(check, tmp_path, trial, is_proved, figures_after):
    timelines = iter([timeline_of("stops-at-once"), trial])
    result = check(
        lambda variant: next(timelines),
        manifests=[write_install("stops-at-once")],
        images=[str(empty_image(tmp_path, "example.invalid/any:1"))],
        only=["rollout"],
        prove_fixes=True,
    )
    (gap,) = result.findings
    assert (gap.proved, "preStop" in result.check.diff) == (is_proved, is_proved)
    before, after = re.findall(r"(?:Before|After) the fixes, (.*?)\.(?: |$)", gap.proof)
    assert (before in gap.summary, figures_after in after, before != after) == (True, True, True)
