from xml.etree import ElementTree

import pytest
from unit.report.samples import checked, matrix, outcome

from hookrace.core.result import PytestResult, Result
from hookrace.report import junit


def counts(result):
    root = ElementTree.fromstring(junit.render(result))
    totals = {name: sum(int(suite.get(name)) for suite in root) for name in ("failures", "errors", "skipped")}
    assert [int(root.get(name)) for name in ("failures", "errors")] == [totals["failures"], totals["errors"]]
    return {name: total for name, total in totals.items() if total}


@pytest.mark.parametrize(
    ("verdict", "fail_on", "statuses", "expected"),
    [
        ("stuck", None, [], {}),
        ("delayed", "degraded", [], {}),
        ("degraded", "degraded", [], {"failures": 1}),
        ("stuck", "degraded", [], {"failures": 1}),
        ("error", None, [], {"errors": 1}),
        ("stuck", "delayed", ["passed"], {}),
        ("healthy", None, ["passed", "failed"], {"failures": 1}),
        ("healthy", None, ["skipped"], {"skipped": 1}),
    ],
)
def test_a_variant_is_judged_by_its_tests_or_else_its_verdict(verdict, fail_on, statuses, expected):
    tests = [PytestResult(nodeid=status, status=status) for status in statuses]
    assert counts(Result(variants=[outcome(verdict, tests=tests)], fail_on=fail_on)) == expected


def test_a_check_is_judged_by_its_findings():
    result = checked()
    assert counts(result) == {"failures": 1}
    result.findings.pop()
    assert counts(result) == {"skipped": 1}  # it is stuck, so it has not passed
    result.variants[0].verdict = "delayed"
    assert counts(result) == {}
    result.fail_on = "warning"
    assert counts(result) == {"failures": 1}
    result.variants.clear()
    assert counts(result) == {"failures": 1}


def test_an_incomplete_run_is_an_error():
    assert counts(Result(incomplete=["interrupted"])) == {"errors": 1}


@pytest.mark.parametrize("sample", [matrix, checked])
def test_it_keeps_to_what_the_junit_10_schema_allows(sample):
    root = ElementTree.fromstring(junit.render(sample()))
    assert set(root.attrib) <= {"name", "time", "tests", "failures", "errors"}
    assert {child.tag for suite in root for child in suite} == {"properties", "testcase"}
    in_cases = {child.tag for case in root.iter("testcase") for child in case}
    assert in_cases <= {"skipped", "error", "failure", "system-out", "system-err"}


def test_each_cases_verdict_and_parameters_are_properties_of_its_suite():
    result = matrix()
    root = ElementTree.fromstring(junit.render(result))
    properties = {
        element.get("name"): element.get("value") for element in root.findall("testsuite/properties/property")
    }
    assert len({variant.verdict for variant in result.variants}) > 1
    for variant in result.variants:
        assert properties[f"{variant.id}/verdict"] == variant.verdict
        assert properties[f"{variant.id}/param.failure_policy"] == variant.params["failure_policy"]
        assert properties.get(f"{variant.id}/cause") == (variant.cause and variant.cause.id)
