"""Cycles between servers, on timelines that real clusters gave."""

from hypothesis import given
from hypothesis import strategies as st
from unit.checks.test_findings import found, subject_of, timeline_of, without

from hookrace.analysis.cycles import longest_in_each_knot
from hookrace.analysis.judge import judge
from hookrace.checks.findings import findings
from hookrace.core.result import Result
from hookrace.manifests.strategic_merge import parts_of
from hookrace.report import html

NAMES = st.sampled_from("abcdef")


def the(recording, name):
    (finding,) = [each for each in found(recording) if each.id == name]
    return finding


@given(st.lists(st.tuples(NAMES, NAMES), unique=True))
def test_each_cycle_is_closed_and_none_is_left_once_the_knots_are_put_in_order(edges):
    cycles = list(longest_in_each_knot(edges))
    for steps, knot in cycles:
        assert [on for _, on in steps] == [who for who, _ in (*steps[1:], steps[0])]
        assert set(steps) <= set(edges) and len(steps) > 1 and {who for who, _ in steps} <= set(knot)
    cut = {(who, on) for _, knot in cycles for at, who in enumerate(knot) for on in knot[at + 1 :]}
    assert list(longest_in_each_knot([each for each in edges if each not in cut])) == []


def test_a_long_cycle_has_each_step_and_one_patch_breaks_it():
    finding = the("ring", "deadlock")
    assert [each.waits.split("/")[1] for each in finding.cycle] == ["one", "four", "three", "two"]
    assert ([each["metadata"]["name"] for each in parts_of(finding.patch)], finding.release) == (["four"], "four")
    assert judge(timeline_of("ring")).cause.id == "deadlock"


def test_without_the_refusals_a_server_that_stays_down_is_no_deadlock():
    assert [each.id for each in found("mutual", without("mutual", "admission"))] == ["never-answers"]


def test_kube_proxy_is_a_step_of_its_cycle():
    assert [each.waits for each in the("gates-kube-proxy", "deadlock").cycle] == ["Deployment acme/gate", "kube-proxy"]


def test_the_page_draws_a_box_for_each_step():
    outcome = judge(timeline_of("ring")).model_copy(update={"id": "ring", "scenario": "check"})
    page = "".join(html.render(Result(variants=[outcome], findings=findings([outcome], subject_of("ring")))))
    drawing = page.partition('<svg class="cycle"')[2].partition("</svg>")[0]
    assert (drawing.count("<rect"), drawing.count("marker-end"), "four.acme.example" in drawing) == (4, 4, True)


def test_a_lost_node_is_reported_with_how_long_calls_fail():
    alone, spread = the("one-replica", "node-loss-gap"), the("one-replica-fixed", "node-loss-gap")
    assert ("300 s more" in alone.summary, "Some calls failed for" in spread.summary) == (True, True)
    assert (alone.patch["spec"]["replicas"], spread.severity, spread.patch) == (2, "info", None)


def test_what_rests_on_a_gitops_stand_in_says_so():
    for recording, name in (("self-heal", "drift-fight"), ("flux-dry-run", "self-deadlock")):
        assert (the(recording, name).basis, "does as its stand-in did" in the(recording, name).assumption) == (
            "stand-in",
            True,
        )
    assert the("mutual", "deadlock").basis == "observed"
