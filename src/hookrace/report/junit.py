"""junit.xml: a suite for each scenario, a case for each variant. It is valid by junit-10.xsd."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hookrace.core.result import VERDICTS, Finding, Outcome, Result, by_severity, reaches
from hookrace.report.explain import explain, explain_finding
from hookrace.report.text import clip, one_line, value, visible


def render(result: Result) -> str:
    root = Element("testsuites", name="hookrace", time=f"{result.wall_seconds:.3f}")
    suites: dict[str, Element] = {}

    def case(suite: str, name: str, time: float = 0) -> Element:
        if suite not in suites:
            suites[suite] = SubElement(root, "testsuite", name=one_line(suite))
        return SubElement(suites[suite], "testcase", classname=one_line(suite), name=one_line(name), time=f"{time:.3f}")

    findings: dict[str, list[Finding]] = {}
    unfinished = {each.id: each.params.get("situation") for each in result.variants if each.verdict == "stuck"}
    for finding in result.findings:
        if finding.untested and finding.untested != unfinished.get(finding.variant):
            _not_tested(case("not tested", finding.key), [finding], result.fail_on, finding.summary)
        else:
            findings.setdefault(finding.variant, []).append(finding)
    for outcome in result.variants:
        _variant(case(outcome.scenario, outcome.id, outcome.seconds), outcome, findings.pop(outcome.id, []), result)
        _add_properties(suites[outcome.scenario], outcome)
    for variant, orphans in findings.items():
        _judge_findings(case("findings", variant or "manifests"), orphans, result.fail_on)
    if result.shard and not result.variants:
        SubElement(
            case("hookrace", f"shard {result.shard.index}/{result.shard.count}"), "skipped", message="it ran nothing"
        )
    if result.incomplete:  # or half a run would look like a pass
        _mark(case("hookrace", "the run is complete"), "error", "incomplete", "; ".join(result.incomplete))
    for element in (root, *suites.values()):
        counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        element.attrib.update({name: str(len(element.findall(f".//{tag}"))) for name, tag in counted.items()})
    del root.attrib["skipped"]  # the schema allows it only on a suite
    for suite in suites.values():
        suite.set("time", f"{sum(float(item.attrib['time']) for item in suite.iter('testcase')):.3f}")
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_properties(suite: Element, outcome: Outcome) -> None:
    """The schema allows properties only on a suite, so each name starts with that of its case."""
    properties = suite.find("properties")
    if properties is None:
        suite.insert(0, properties := Element("properties"))
    known = {"verdict": outcome.verdict, **({"cause": outcome.cause.id} if outcome.cause else {})}
    for name, item in (known | {f"param.{name}": value(item) for name, item in outcome.params.items()}).items():
        SubElement(properties, "property", name=f"{one_line(outcome.id)}/{one_line(name)}", value=one_line(item))


def _variant(case: Element, outcome: Outcome, findings: list[Finding], result: Result) -> None:
    story = explain(outcome)
    summary = outcome.cause.summary if outcome.cause else outcome.verdict
    if outcome.tests:
        if failed := [test for test in outcome.tests if test.status == "failed"]:
            details = "\n\n".join(f"{test.nodeid}\n{clip(test.message, 8000)}" for test in failed)
            _mark(case, "failure", "test", ", ".join(test.nodeid for test in failed) + " failed", details)
        elif all(test.status == "skipped" for test in outcome.tests):
            SubElement(case, "skipped", message=one_line(outcome.tests[0].message))
    elif outcome.verdict == "error":
        _mark(case, "error", "error", summary, story)
    elif outcome.skipped and not findings:
        SubElement(case, "skipped", message=one_line(outcome.skipped))
    elif result.check and outcome.verdict == "stuck":
        _not_tested(case, findings, result.fail_on, f"it did not finish: {summary}")
    elif result.check or findings:
        _judge_findings(case, findings, result.fail_on)
    elif reaches(outcome.verdict, result.fail_on, VERDICTS):
        _mark(case, "failure", outcome.verdict, summary, story)
    SubElement(case, "system-out").text = "\n\n".join([story, *map(explain_finding, findings)])


def _judge_findings(case: Element, findings: list[Finding], fail_on: str | None) -> None:
    if failing := [finding for finding in findings if finding.fails(fail_on)]:
        worst = by_severity(failing)[0]
        _mark(case, "failure", worst.id, worst.summary, "\n\n".join(map(explain_finding, failing)))


def _not_tested(case: Element, findings: list[Finding], fail_on: str | None, why: str) -> None:
    """It may be accepted, or below --fail-on, but it has not passed."""
    _judge_findings(case, findings, fail_on)
    if case.find("failure") is None:
        SubElement(case, "skipped", message=one_line(why))


def _mark(case: Element, tag: str, kind: str, message: str, details: str = "") -> None:
    SubElement(case, tag, type=one_line(kind), message=one_line(message)).text = visible(details)
