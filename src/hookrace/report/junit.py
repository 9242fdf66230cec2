"""Renders junit.xml, with a suite for each scenario and a case for each variant. It is valid by junit-10.xsd."""

import io
from collections import defaultdict

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from hookrace.core.result import VERDICTS, Finding, Outcome, Result, by_severity, reaches_threshold
from hookrace.report.check_report.situation_lines import line_for, run_title, situation_of
from hookrace.report.check_report.summary import is_part_of_a_check, summarize_check
from hookrace.report.plain_text import describe_finding, describe_outcome
from hookrace.report.text import clip, escape_controls, one_line, printable
from hookrace.report.wording import format_value

CaseStatus = Failure | Error | Skipped | None  # None for a case that passed


def render(result: Result) -> str:
    """Return the XML document."""
    cases = _cases_by_suite(result)
    suites = {name: TestSuite(one_line(name)) for name in cases}
    if check_summary := summarize_check(result):
        for suite in suites.values():
            suite.add_property("status", check_summary.status)
            suite.add_property("summary", one_line(check_summary.verdict))
    for outcome in result.variants:  # the schema wants a suite's properties before its cases
        _add_properties(suites[outcome.scenario], outcome)
    document = JUnitXml("hookrace")
    for name, suite in suites.items():
        suite.add_testcases(cases[name])
        document.add_testsuite(suite)
    # `update_statistics` would also set `skipped`, which the schema allows only on a suite.
    document.time = round(result.wall_seconds, 3)
    for total in ("tests", "failures", "errors"):
        setattr(document, total, sum(getattr(suite, total) for suite in suites.values()))
    document.write(xml := io.BytesIO(), pretty=True)
    return xml.getvalue().decode()


def _cases_by_suite(result: Result) -> dict[str, list[TestCase]]:
    cases: dict[str, list[TestCase]] = defaultdict(list)

    def add_case(suite: str, name: str, status: CaseStatus, seconds: float = 0) -> TestCase:
        case = TestCase(one_line(name), classname=one_line(suite), time=round(seconds, 3))
        if status is not None:
            case.result = [status]
        cases[suite].append(case)
        return case

    # Whatever was not tested gets a case of its own. A stuck situation has a case already, as a variant.
    stuck_situations = {
        outcome.id: outcome.params.get("situation") for outcome in result.variants if outcome.verdict == "stuck"
    }
    findings_by_variant: dict[str, list[Finding]] = defaultdict(list)
    for finding in result.findings:
        if finding.untested and finding.untested != stuck_situations.get(finding.variant):
            add_case("not tested", finding.key, _status_of_untested([finding], result.fail_on, finding.summary))
        else:
            findings_by_variant[finding.variant].append(finding)

    for outcome in result.variants:
        findings = findings_by_variant.pop(outcome.id, [])
        case = add_case(outcome.scenario, outcome.id, _status_of_variant(outcome, findings, result), outcome.seconds)
        case.system_out = "\n\n".join([_describe_variant(outcome, result), *map(describe_finding, findings)])
    for variant_id, findings in findings_by_variant.items():  # those whose variant is not in the result
        add_case("findings", variant_id or "manifests", _status_of_findings(findings, result.fail_on))
    if result.shard and not result.variants:
        add_case(
            "hookrace", f"shard {result.shard.index}/{result.shard.count}", _skipped("this shard had no variant to run")
        )
    if result.incomplete:  # without this case, half a run would look like a pass
        add_case("hookrace", "the run is complete", _problem(Error, "incomplete", "; ".join(result.incomplete)))
    return cases


def _describe_variant(outcome: Outcome, result: Result) -> str:
    """A check stops servers on purpose, so the verdict and the cause of one of its situations would mislead."""
    if not result.check or not is_part_of_a_check(outcome):
        return describe_outcome(outcome)
    line = line_for(situation_of(outcome), [outcome], result.findings, result.check)
    return printable(f"{line.status} {run_title(outcome)}: {line.detail}")


def _add_properties(suite: TestSuite, outcome: Outcome) -> None:
    """The schema allows properties only on a suite, so each name starts with the name of its case."""
    properties: dict[str, str] = {"verdict": outcome.verdict}
    if outcome.cause:
        properties["cause"] = outcome.cause.id
    for name, value in outcome.params.items():
        properties[f"param.{name}"] = format_value(value)
    for name, text in properties.items():
        suite.add_property(f"{one_line(outcome.id)}/{one_line(name)}", one_line(text))


def _status_of_variant(outcome: Outcome, findings: list[Finding], result: Result) -> CaseStatus:
    summary = outcome.cause.summary if outcome.cause else outcome.verdict
    if outcome.tests:
        return _status_of_pytest_tests(outcome)
    if outcome.verdict == "error":
        return _problem(Error, "error", summary, describe_outcome(outcome))
    if outcome.skipped and not findings:
        return _skipped(outcome.skipped)
    if result.check and outcome.verdict == "stuck":
        return _status_of_untested(findings, result.fail_on, _describe_variant(outcome, result))
    if result.check or findings:
        return _status_of_findings(findings, result.fail_on)
    if reaches_threshold(outcome.verdict, result.fail_on, VERDICTS):
        return _problem(Failure, outcome.verdict, summary, describe_outcome(outcome))
    return None


def _status_of_pytest_tests(outcome: Outcome) -> CaseStatus:
    if failed := [test for test in outcome.tests if test.status == "failed"]:
        details = "\n\n".join(f"{test.nodeid}\n{clip(test.message, 8000)}" for test in failed)
        return _problem(Failure, "test", ", ".join(test.nodeid for test in failed) + " failed", details)
    if all(test.status == "skipped" for test in outcome.tests):
        return _skipped(outcome.tests[0].message)
    return None


def _status_of_findings(findings: list[Finding], fail_on: str | None) -> CaseStatus:
    failing = [finding for finding in findings if finding.fails(fail_on)]
    if not failing:
        return None
    worst = by_severity(failing)[0]
    return _problem(Failure, worst.id, worst.summary, "\n\n".join(map(describe_finding, failing)))


def _status_of_untested(findings: list[Finding], fail_on: str | None, reason: str) -> CaseStatus:
    """What was not tested has not passed, even if its findings are accepted or below --fail-on."""
    failure = _status_of_findings(findings, fail_on)
    return _skipped(reason) if failure is None else failure


def _skipped(reason: str) -> Skipped:
    return Skipped(one_line(reason))


def _problem(element: type[Failure | Error], problem_type: str, message: str, details: str = "") -> Failure | Error:
    problem = element(one_line(message), one_line(problem_type))
    problem.text = escape_controls(details)
    return problem
