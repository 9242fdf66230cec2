"""The examples of docs/reference/findings that have no recorded timelines. The unit tests replay the others."""

import pytest
from e2e.check_command import check_all
from finding_examples.catalog import EXAMPLES

from hookrace.checks.registry import RULES


@pytest.mark.parametrize("rule_id", [rule_id for rule_id, example in EXAMPLES.items() if not example.recordings])
def test_the_bad_example_gets_the_finding_and_the_good_example_does_not(rule_id, tmp_path):
    example = EXAMPLES[rule_id]
    runs = {f"{rule_id}-bad": example.bad, f"{rule_id}-good": example.good}
    checked = check_all(runs, tmp_path, "finding-examples")
    example.assert_shown_by(RULES[rule_id], *(checked[name] for name in runs))
