import json

import pytest
from unit.report.samples import keyed_finding

from hookrace.checks.explanation import explanation_sections
from hookrace.checks.registry import RULES
from hookrace.core.result import Result
from hookrace.report import sarif


@pytest.fixture(autouse=True)
def outside_github(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)


def rendered(*findings):
    (run,) = json.loads(sarif.render(Result(findings=list(findings))))["runs"]
    return run


def test_results_have_relative_paths_levels_and_fingerprints(tmp_path):
    findings = [
        keyed_finding("drain-blocked", file=str(tmp_path / "my dir/a.yaml"), line=7),
        keyed_finding("rollout-gap", "info", file="<stdin>", line=None),
    ]
    results = rendered(*findings)["results"]
    locations = [result["locations"][0]["physicalLocation"] for result in results]
    assert [(location["artifactLocation"]["uri"], location["region"]["startLine"]) for location in locations] == [
        ("my%20dir/a.yaml", 7),
        ("stdin", 1),
    ]
    assert [result["level"] for result in results] == ["warning", "note"]
    assert [result["partialFingerprints"]["hookrace/v1"] for result in results] == [finding.key for finding in findings]


def test_each_result_points_at_its_rule_even_if_this_version_lacks_that_rule():
    run = rendered(keyed_finding("drain-blocked"), keyed_finding("from-the-future"))
    rules = [run["tool"]["driver"]["rules"][result["ruleIndex"]] for result in run["results"]]
    assert [(rule["id"], "help" in rule) for rule in rules] == [("drain-blocked", True), ("from-the-future", False)]


def test_accepted_findings_are_left_out_and_those_of_one_line_are_told_apart():
    accepted = keyed_finding("drain-blocked", accepted="known")
    results = rendered(accepted, keyed_finding("silent-skip"), keyed_finding("blocks-system"))["results"]
    assert [result["ruleId"] for result in results] == ["silent-skip", "blocks-system"]
    assert len({result["partialFingerprints"]["primaryLocationLineHash"] for result in results}) == 2


def test_a_template_in_a_packaged_chart_goes_on_the_archive(tmp_path):
    (tmp_path / "hook-1.tgz").touch()
    (result,) = rendered(keyed_finding("drain-blocked", file="hook-1.tgz/templates/pdb.yaml", line=7))["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "hook-1.tgz"},
        "region": {"startLine": 1},
    }
    assert "hook-1.tgz/templates/pdb.yaml:7" in result["message"]["text"]


def test_the_help_of_a_rule_has_all_that_explain_prints():
    (rule,) = rendered(keyed_finding("drain-blocked"))["tool"]["driver"]["rules"]
    sections = list(explanation_sections(RULES["drain-blocked"]))
    assert [section.text in rule["help"]["text"] for section in sections] == [True] * 3


def test_the_line_hash_is_left_to_the_upload_unless_two_alerts_of_a_rule_would_merge(tmp_path):
    (tmp_path / "a.yaml").touch()
    findings = [
        keyed_finding("drain-blocked", file="a.yaml", line=line).model_copy(update={"key": f"drain-blocked:{name}"})
        for name, line in (("alone", 1), ("first", 2), ("second", 2))
    ]
    hashes = [result["partialFingerprints"].get("primaryLocationLineHash") for result in rendered(*findings)["results"]]
    assert (hashes[0], None in hashes[1:], len(set(hashes))) == (None, False, 3)
