from xml.etree import ElementTree

import pytest
from unit.report.samples import checked, outcome

from hookrace.report import junit
from hookrace.result import PytestResult, Result


def counts(result):
    root = ElementTree.fromstring(junit.render(result))
    return {name: int(root.get(name)) for name in ("failures", "errors", "skipped") if root.get(name) != "0"}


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
    assert counts(result) == {}
    result.fail_on = "warning"
    assert counts(result) == {"failures": 1}
    result.variants.clear()
    assert counts(result) == {"failures": 1}


def test_an_incomplete_run_is_an_error():
    assert counts(Result(incomplete=["interrupted"])) == {"errors": 1}
