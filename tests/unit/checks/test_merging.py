"""A rule can name the rules of other situations that report its cause."""

from dataclasses import replace

from installs.faults import BASE_INSTALL
from unit.checks.replay import GATE, in_order, outcome_of, phase, probe

from hookrace.checks.judging import judge_situation
from hookrace.checks.merging import merge_situations, rules_that_explain
from hookrace.core import phases


def test_a_finding_is_dropped_only_if_its_rule_is_redundant_with_another_finding_of_the_same_server(tmp_path):
    subject = BASE_INSTALL.read(tmp_path)
    outage = outcome_of(in_order(phase(phases.STOP), probe("own", refused_by=GATE)))
    (cause,) = [judgement for judgement in judge_situation(outage, subject) if judgement.id == "guards-own-kinds"]
    independent = replace(cause, rule=replace(cause.rule, id="new-rule"))
    redundant = replace(cause, rule=replace(independent.rule, redundant_with=[cause.id]))

    def kept(*judgements):
        return [judgement.id for judgement in merge_situations(judgements, [], rules_that_explain)]

    assert kept(cause, redundant) == [cause.id]
    assert kept(redundant) == ["new-rule"]
    assert kept(cause, independent) == [cause.id, "new-rule"]
