"""What the terminal, summary.md, report.html, JUnit and SARIF say about a check."""

import html as html_entities
import io
import json
import re
from pathlib import Path

import pytest
from unit.report.samples import finding, matrix, situation, whole_check

from hookrace.core.merge import merge_results
from hookrace.core.result import VERDICTS, Cause, Check, Result, Shard, WebhookCoverage
from hookrace.report import html, junit, markdown, sarif, store
from hookrace.report.check_report.summary import summarize_check
from hookrace.report.terminal import print_result

DIFF = "--- a/gate.yaml\n+++ b/gate.yaml\n@@ -1 +1 @@\n-minAvailable: 1\n+maxUnavailable: 1\n"
KEY = "drain-blocked:Deployment/a/b"
MACHINE_FAILURE = Cause(id="harness", summary="The node stopped.")


def terminal(result, **options):
    print_result(result, Path("out"), file := io.StringIO(), **options)
    return file.getvalue()


def page_text(result):
    body = "".join(html.render(result)).partition("<main>")[2]
    return html_entities.unescape(re.sub(r"<[^>]*>", " ", body))


def drain_blocked(severity="warning", **fields):
    return finding("check/drain", severity, id="drain-blocked", key=KEY, **fields)


def lines_of(result):
    return {line.name: (line.status, line.detail) for line in summarize_check(result).situations}


@pytest.mark.parametrize(
    ("findings", "fail_on", "status", "headline", "exit_status"),
    [
        ([], "error", "passed", "Passed", 0),
        ([drain_blocked("info")], "error", "passed", "Passed", 0),
        ([drain_blocked()], "error", "passed", "Passed with 1 warning", 0),
        ([drain_blocked()], "warning", "failed", "Failed with 1 warning", 1),
        ([drain_blocked("info")], "info", "failed", "Failed with 1 info finding", 1),
        ([drain_blocked("error"), drain_blocked()], "error", "failed", "Failed with 1 error and 1 warning", 1),
        ([drain_blocked("error", accepted="known")], "error", "passed", "Passed", 0),
        ([drain_blocked("error")], None, "failed", "Failed with 1 error", 0),
    ],
)
def test_every_format_says_whether_the_check_passed(findings, fail_on, status, headline, exit_status, tmp_path):
    result = whole_check(*findings).model_copy(update={"fail_on": fail_on})
    store.save(result, tmp_path)
    assert (json.loads((tmp_path / "result.json").read_text())["status"], result.exit_status) == (status, exit_status)
    assert terminal(result).splitlines()[-1].startswith(f"{headline}. ")
    assert markdown.render(result).splitlines()[0] == f"## hookrace: {headline}"
    assert page_text(result).split()[: len(headline.split())] == headline.split()
    assert f'<property name="status" value="{status}"' in junit.render(result)
    assert json.loads(sarif.render(result))["runs"][0]["properties"] == {"status": status}


@pytest.mark.parametrize(
    "result",
    [
        whole_check().model_copy(update={"incomplete": ["interrupted"]}),
        whole_check(drain=situation("drain", "error", cause=MACHINE_FAILURE)),
        Result(check=Check(), shard=Shard(index=2, count=2, selection="a")),
        Result(check=Check(), variants=[situation("rotation", skipped="no Certificate")]),
    ],
    ids=["interrupted", "machine-failed", "empty-shard", "all-skipped"],
)
def test_a_check_that_did_not_test_the_install_never_says_passed(result):
    assert result.status != "passed"
    assert "Passed" not in terminal(result) + markdown.render(result) + page_text(result)


@pytest.mark.parametrize("render", [terminal, markdown.render, page_text])
def test_the_formats_say_the_same_things_in_the_same_order_and_show_no_verdict_or_cause(render):
    result = whole_check(drain_blocked(summary="The budget allows no eviction"), finding("check/outage"))
    result.check.not_tried = {"Widget": "no valid object could be generated"}
    text = render(result)
    parts = [
        "self-deadlock",
        "The budget allows",
        KEY,
        result.check.pass_messages["restart"],
        "A stand-in ran",
        "Widget",
    ]
    positions = [text.index(part) for part in parts]
    assert positions == sorted(positions)
    cause = result.variants[0].cause
    assert [word for word in (*VERDICTS[:4], cause.id, cause.fix) if word in text] == []


@pytest.mark.parametrize("render", [terminal, markdown.render, page_text])
def test_the_details_of_an_untried_test_are_under_not_tested(render):
    result = whole_check()
    result.check.not_tried_details = ["No Widget was stored."]
    assert "No Widget was stored." in render(result).partition("Not tested")[2]


def test_the_summary_has_the_diff():
    result = whole_check(drain_blocked())
    result.check.diff = DIFF
    assert f"```diff\n{DIFF}```" in markdown.render(result)


def test_a_clean_check_fits_one_screen_however_much_it_assumed():
    notes = [finding("check/outage", "info", id=f"note-{number}", basis="read", evidence=[]) for number in range(30)]
    result = whole_check(*notes)
    result.check.substitutions = [f"Assumption {number}." for number in range(100)]
    result.check.not_tried = {f"Kind{number}": f"reason {number}" for number in range(50)}
    result.check.diff = DIFF * 20
    assert len(terminal(result).splitlines()) <= 33  # two more lines are left for progress
    assert len(markdown.render(result).splitlines()) <= 60
    assert ["Assumption 99." in text for text in (terminal(result, verbose=True), page_text(result))] == [True, True]


def test_a_situation_that_timed_out_is_a_failure_if_a_finding_explains_it_and_otherwise_is_unfinished():
    stuck = {name: situation(name, "stuck") for name in ("outage", "restart", "restore")}
    result = whole_check(finding("check/outage", untested="outage", also_in=["check/restart"]), **stuck)
    lines = lines_of(result)
    assert lines["outage"] == lines["restart"] == ("error", "self-deadlock")
    assert lines["restore"][0] == "unfinished"
    assert lines["drain"] == ("ok", result.check.pass_messages["drain"])
    assert summarize_check(result).not_tested == []


@pytest.mark.parametrize(
    ("shown", "status"), [(drain_blocked("info"), "info"), (drain_blocked(accepted="known"), "accepted")]
)
def test_a_situation_with_any_finding_does_not_claim_to_have_ruled_it_out(shown, status):
    assert lines_of(whole_check(shown))["drain"] == (status, "drain-blocked")


def test_a_finding_that_was_only_read_is_not_blamed_on_a_situation():
    lines = lines_of(whole_check(finding("check/cold-start", id="missing-object", basis="read", evidence=[])))
    assert (lines["manifests"], lines["cold-start"][0]) == (("error", "missing-object"), "ok")


def test_the_runs_of_several_releases_share_one_line_that_names_the_release():
    result = whole_check(finding("check/outage/b", release="b"), outage=situation("outage", release="a"))
    result.variants += [situation("outage", "stuck", "b"), situation("outage", release="c", skipped="no webhook")]
    assert lines_of(result)["outage"] == ("error", "self-deadlock (b); skipped for c: no webhook")


def test_webhooks_that_did_not_answer_and_situations_that_were_left_out_are_not_tested():
    result = whole_check()
    result.variants = result.variants[:-1]
    result.check.webhooks.append(WebhookCoverage(name="exec", configuration="demo", exercised=False, detail=""))
    summary = summarize_check(result)
    assert [line.partition(":")[0] for line in summary.not_tested] == ["exec", result.check.situations[-1]]
    assert summary.extent.startswith(f"2 of 3 webhooks answered, in {len(result.variants)} situations.")


def test_an_accepted_finding_gets_one_line_and_an_unmatched_entry_is_named():
    result = whole_check(drain_blocked(accepted="known"))
    result.check.unmatched = ["gone:a"]
    text = terminal(result)
    assert "accepted drain-blocked" in text and "gone:a" in text
    assert result.findings[0].summary not in text


def test_scenario_runs_beside_a_check_keep_their_verdicts_and_the_check_has_the_last_line():
    text = terminal(merge_results([matrix(), whole_check()]))
    assert "32 variants in" in text and "[1] stuck" in text
    assert text.splitlines()[-1].startswith("Passed. ")


@pytest.mark.parametrize(
    ("folder", "command"), [("", "git apply out/fixes.diff"), ("my dir", "git -C 'my dir' apply /")]
)
def test_the_command_that_applies_the_fixes_works_from_the_current_folder(folder, command):
    assert command in terminal(Result(findings=[drain_blocked()], check=Check(diff=DIFF, diff_folder=folder)))
