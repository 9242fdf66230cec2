"""How a check is split into shards, and how their results merge."""

import io
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from e2e.together import HERE
from hypothesis import given, settings
from hypothesis import strategies as st
from unit.checks.test_findings import subject_of, timeline_of
from unit.recordings import RECORDINGS
from unit.report.samples import outcome
from unit.runner.test_cluster_reuse import name_of

from hookrace import Subject
from hookrace.analysis.coverage import coverage
from hookrace.analysis.judge import judge
from hookrace.checks import shards
from hookrace.checks.findings import findings
from hookrace.checks.variants import choose, run_check, variants_of
from hookrace.cli.shared_options import exit_status
from hookrace.cluster.settings import Settings
from hookrace.core import events
from hookrace.core.errors import InputError
from hookrace.core.result import Check, Finding, Result, Shard
from hookrace.install import loading, saved_inputs
from hookrace.machine import helm_binary
from hookrace.report import junit
from hookrace.report.terminal import print_result
from hookrace.runner.session import Session


@pytest.mark.parametrize("count", [1, 2, 3, 10, 12])
def test_each_situation_is_in_one_shard_and_no_shard_has_only_skipped_ones(count):
    selected = variants_of(subject_of("widgets.outage"), choose())
    dealt = [shards.deal(selected, index, count) for index in range(1, count + 1)]
    assert sorted(name_of(each) for mine, _ in dealt for each in mine) == sorted(map(name_of, selected))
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


def missed(reason="ready"):
    return events.DeadlineMissed(t=999, reason=reason, text="waited in vain").as_event()


# What can become of a situation, from what its real run showed.
FATES = {
    "as recorded": lambda timeline: timeline,
    "reached nothing": lambda timeline: [each for each in timeline if each.kind != "webhook-exercised"],
    "reached only some": lambda timeline: [each for each in timeline if "pods" not in each.data.get("key", "")],
    "never came up": lambda timeline: [missed()],
    "did not finish": lambda timeline: [*timeline, missed("uninstall")],
    "the earlier release did not come up": lambda timeline: [events.Action(t=0, verb="earlier").as_event(), missed()],
    "was rejected": lambda timeline: [
        events.ObjectRejected(t=0, subject="Service/a", error="no").as_event(),
        missed("rejected"),
    ],
    "the cluster failed": lambda timeline: [*timeline, events.HarnessError(t=999).as_event()],
}


@settings(max_examples=40)
@given(st.sampled_from(["widgets", "careful"]), st.data())
def test_merged_shards_have_the_findings_of_a_whole_run(install, data):
    recorded = [each.partition(".")[2] for each in RECORDINGS if each.startswith(f"{install}.")]
    subject = subject_of(f"{install}.outage")
    fates = data.draw(st.dictionaries(st.sampled_from(recorded), st.sampled_from(list(FATES)), min_size=1))
    selected = variants_of(subject, choose([*fates, *data.draw(st.sampled_from([[], ["rotation"]]))]))

    def outcome_of(variant):
        name = variant.params["situation"]
        timeline = FATES[fates[name]](timeline_of(f"{install}.{name}")) if name in fates else []
        return judge(timeline).model_copy(
            update=variant.identity(Settings()) | {"skipped": (not timeline and "so") or None}
        )

    outcomes = {each.id: outcome_of(each) for each in selected}

    def checked(variants, shard=None):
        mine = [outcomes[each.id] for each in variants]
        check = Check(webhooks=coverage(mine, subject))
        return Result(variants=mine, findings=findings(mine, subject), check=check, shard=shard, fail_on="warning")

    count, whole = data.draw(st.integers(1, 4)), checked(selected)
    selected = [each if outcomes[each.id].timeline else replace(each, skipped="so") for each in selected]
    parts = [checked(*shards.deal(selected, index, count)) for index in range(1, count + 1)]
    merged = shards.merged(data.draw(st.permutations(parts)))
    assert {each.key: each for each in merged.findings} == {each.key: each for each in whole.findings}
    assert [each.exercised for each in merged.check.webhooks] == [each.exercised for each in whole.check.webhooks]
    assert (merged.incomplete, exit_status(merged)) == ([], exit_status(whole))


def shard_of(path, index, **options):
    variants = variants_of(Subject.read(path, **options), choose(["drain", "outage"]))
    return Result(check=Check(), shard=shards.deal(variants, index, 2)[1])


@pytest.mark.parametrize(
    ("source", "file", "old", "new"),
    [
        ("untested/new.yaml", "", "replicas: 1", "replicas: 2"),
        ("password-in-diff/install.yaml", "", "CANARYenvInDiff", "another"),
        ("helm-set-password/chart", "templates/all.yaml", "CANARYenvDbPass07", "another"),
        ("helm-set-password/chart", "values.yaml", "changeme", "another"),
    ],
)
def test_shards_of_different_contents_at_one_path_do_not_merge(tmp_path, source, file, old, new):
    copy = shutil.copytree if file else shutil.copy
    path = Path(copy(HERE / "cases" / source, tmp_path / Path(source).name))
    first = shard_of(path, 1)
    assert shards.merged([first, shard_of(path, 2)]).incomplete == []  # although a chart makes new keys each time
    (path / file).write_text((path / file).read_text().replace(old, new))
    with pytest.raises(InputError, match="shard 1/2 and shard 2/2 tested different contents"):
        shards.merged([first, shard_of(path, 2)])


def test_nor_do_those_of_a_chart_that_is_piped_in(monkeypatch):
    def piped(index, *flags):
        command = [helm_binary.find(None), "template", HERE / "cases/helm-set-password/chart", *flags]
        monkeypatch.setattr(loading, "piped", lambda: subprocess.run(command, capture_output=True, check=True).stdout)
        monkeypatch.setattr(saved_inputs, "saved_stdin", lambda _: "-")
        return shard_of("-", index)

    assert shards.merged([piped(1), piped(2)]).incomplete == []
    with pytest.raises(InputError, match="different contents"):
        shards.merged([piped(1), piped(2, "--set=argPassword=other")])


def test_nor_do_those_of_different_values():
    parts = [shard_of(HERE / "cases/helm-set-password/chart", at, helm_set=[f"pin={at}"]) for at in (1, 2)]
    with pytest.raises(InputError, match="different contents"):
        shards.merged(parts)


def test_an_empty_shard_says_that_it_ran_nothing():
    with Session(Settings()) as session:
        result = run_check(subject_of("widgets.outage"), replace(choose(["drain"]), shard=(2, 2)), session)
    print_result(result, file=(file := io.StringIO()))
    assert "Findings: none" not in file.getvalue()
    assert file.getvalue().endswith("Shard 2/2 ran no situation.\n")
    assert 'skipped="1"' in junit.render(result)


def test_a_webhook_that_another_shard_reached_counts_as_exercised():
    nothing = replayed("rollout")
    nothing.variants[0].timeline = FATES["reached nothing"](nothing.variants[0].timeline)
    subject = subject_of("widgets.outage")
    nothing.findings, nothing.check.webhooks = findings(nothing.variants, subject), coverage(nothing.variants, subject)
    assert "not-exercised" in {each.id for each in nothing.findings if each.severity == "error"}
    merged = shards.merged(as_shards(nothing, replayed("cold-start")))
    assert "pods.example.com" not in {each.webhook for each in merged.findings if each.id == "not-exercised"}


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
