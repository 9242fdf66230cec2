"""Which situations boot a cluster, which are skipped without one, and how shards split and merge."""

import pytest
from e2e import releases
from e2e.faults import CAREFUL
from unit.report.samples import outcome
from unit.subject.samples import configuration, crd, rule, service, text_of, webhook, workload
from unit.test_findings import RAISED, subject_of, timeline_of

from hookrace import Subject
from hookrace.check import shards
from hookrace.check.situations import choose, variants_of
from hookrace.cli.options import exit_status
from hookrace.outcome.coverage import coverage
from hookrace.outcome.findings import findings
from hookrace.result import Check, Finding, Result, Shard

WHILE_IT_IS_DOWN = {"cold-start", "outage", "hang", "upgrade", "uninstall"}


def situations(variants):
    return [each.params["situation"] for each in variants]


def on_their_own(subject):
    return set(situations(each for each in variants_of(subject, choose()) if each.exclusive))


@pytest.mark.parametrize(
    ("resource", "group", "own"),
    [
        ("widgets", "example.com", set()),
        ("*/*", "example.com", set()),
        ("pods", "", set()),
        ("pods/binding", "", set()),
        ("pods/status", "", WHILE_IT_IS_DOWN),
        ("*", "", WHILE_IT_IS_DOWN),
        ("nodes", "", WHILE_IT_IS_DOWN),
        ("leases", "coordination.k8s.io", WHILE_IT_IS_DOWN),
        ("leases", "*", WHILE_IT_IS_DOWN),
        ("tokenreviews", "authentication.k8s.io", WHILE_IT_IS_DOWN),
    ],
)
def test_a_cluster_is_booted_where_its_own_requests_could_meet_the_webhook(tmp_path, resource, group, own):
    objects = crd(), service(), workload(), configuration(webhook(rules=[rule(resource, group)]))
    (tmp_path / "install.yaml").write_text(text_of(*objects))
    assert on_their_own(Subject.read(tmp_path / "install.yaml")) == own


@pytest.mark.parametrize(
    ("entry", "slow", "expected"),
    [
        (webhook(timeoutSeconds=30), "hang", True),
        (webhook(timeoutSeconds=2), "hang", False),
        (webhook(rules=[rule("pods", "")]), "restore", True),
        (webhook(rules=[rule("pods", "")], failurePolicy="Ignore"), "restore", False),
    ],
)
def test_a_situation_that_the_install_makes_long_starts_early(tmp_path, entry, slow, expected):
    (tmp_path / "install.yaml").write_text(text_of(service(), workload(), configuration(entry)))
    variants = variants_of(Subject.read(tmp_path / "install.yaml"), choose([slow, "upgrade"]))
    assert (situations(sorted(variants, key=lambda each: -each.expected_seconds))[0] == slow) is expected


@pytest.mark.parametrize(("count", "shares"), [(40, True), (41, False)])
def test_copies_of_very_many_crds_are_not_heaped_on_one_api_server(tmp_path, count, shares):
    groups = [f"g{number}.example.com" for number in range(count)]
    crds = [crd(group=group) | {"metadata": {"name": f"widgets.{group}"}} for group in groups]
    (tmp_path / "install.yaml").write_text(text_of(*crds, service(), workload(), configuration(webhook())))
    assert ("drain" not in on_their_own(Subject.read(tmp_path / "install.yaml"))) is shares


def test_helm_installs_and_upgrades_under_the_charts_own_names(tmp_path):
    assert on_their_own(releases.CHART.read(tmp_path)) == {"cold-start", "upgrade", "uninstall"}


def test_what_the_files_rule_out_is_skipped_before_any_cluster(tmp_path):
    assert situations(each for each in variants_of(subject_of("widgets.outage"), choose()) if each.skipped) == [
        "rotation"
    ]
    assert not any(each.skipped for each in variants_of(CAREFUL.read(tmp_path), choose()))


@pytest.mark.parametrize("count", [1, 2, 3, 10, 12])
def test_each_situation_is_in_one_shard_and_no_shard_has_only_skipped_ones(count):
    selected = variants_of(subject_of("widgets.outage"), choose())
    dealt = [shards.deal(selected, index, count) for index in range(1, count + 1)]
    assert sorted(name for mine, _ in dealt for name in situations(mine)) == sorted(situations(selected))
    assert len({shard.selection for _, shard in dealt}) == 1
    assert not any(mine and all(each.skipped for each in mine) for mine, _ in dealt)


def replayed(*names):
    subject = subject_of("widgets.outage")
    outcomes = [
        outcome(id=each, scenario="check", params={"situation": each}, timeline=timeline_of(f"widgets.{each}"))
        for each in names
    ]
    return Result(
        variants=outcomes, findings=findings(outcomes, subject), check=Check(webhooks=coverage(outcomes, subject))
    )


def as_shards(*results):
    return [
        each.model_copy(update={"shard": Shard(index=at, count=len(results), selection="a"), "fail_on": "error"})
        for at, each in enumerate(results, 1)
    ]


def test_merged_shards_have_the_findings_of_a_whole_run():
    names = [each.partition(".")[2] for each in RAISED if each.startswith("widgets.")]
    merged = shards.merged(as_shards(*(replayed(each) for each in reversed(names))))
    assert len(names) > 3
    whole = replayed(*names).findings
    assert sorted(merged.findings, key=lambda each: each.key) == sorted(whole, key=lambda each: each.key)
    assert (merged.incomplete, exit_status(merged)) == ([], 1)


def test_a_webhook_that_another_shard_reached_counts_as_exercised():
    nothing = replayed("rollout")
    nothing.variants[0].timeline = []
    subject = subject_of("widgets.outage")
    nothing.findings, nothing.check.webhooks = findings(nothing.variants, subject), coverage(nothing.variants, subject)
    assert "not-exercised" in {each.id for each in nothing.findings if each.severity == "error"}
    merged = shards.merged(as_shards(nothing, replayed("cold-start")))
    assert merged.findings == replayed("cold-start").findings


def test_an_accepted_key_is_unmatched_once_the_shards_together_could_have_shown_it():
    parts = [replayed("cold-start"), replayed("outage")]
    key = "not-a-finding-any-more"
    for each in parts:
        each.check.accepted_keys = [key, "silent-skip:Deployment/widgets/webhook", "silent-skip:other", "hang-blocks:a"]
    assert shards.merged(as_shards(*parts)).check.unmatched == [key, "silent-skip:other"]


@pytest.mark.parametrize(("second_file", "joined"), [("b.yaml", True), ("a.yaml", False)])
def test_diffs_of_one_file_become_a_kustomize_patch(second_file, joined):
    def fixing(name, file):
        patch = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}}
        text = {"webhook": "a", "variant": name, "summary": "", "fix": ""}
        found = Finding(id="wrong-service", key=name, severity="error", patch=patch, **text)
        return Result(findings=[found], check=Check(diff=f"--- a/{file}\n+++ b/{file}\n+{name}\n"))

    check = shards.merged(as_shards(fixing("one", "a.yaml"), fixing("two", second_file))).check
    written, empty = (check.diff, check.kustomize_patch) if joined else (check.kustomize_patch, check.diff)
    assert ("one" in written, "two" in written, empty) == (True, True, "")
