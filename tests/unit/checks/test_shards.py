"""How a check is split into shards, and how their results merge."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from installs.inputs import INSTALLS
from unit.checks.replay import in_order, outcome_of, phase, subject_of, timeline_of, variants_of
from unit.recordings import RECORDINGS

from hookrace import Subject
from hookrace.analysis.coverage import coverage
from hookrace.checks.findings import findings
from hookrace.checks.shards import merge_shards, variants_of_shard
from hookrace.core import events, phases
from hookrace.core.errors import InputError
from hookrace.core.result import Check, Finding, Result, Shard
from hookrace.machine import helm_binary


def timeout(reason="ready"):
    return events.DeadlineMissed(t=999, reason=reason, text="waited in vain")


# What can become of a situation, given the timeline of its real run.
FATES = {
    "as recorded": lambda timeline: timeline,
    "reached nothing": lambda timeline: [event for event in timeline if event.kind != "webhook-exercised"],
    "reached only some": lambda timeline: [event for event in timeline if "pods" not in event.data.get("key", "")],
    "never came up": lambda timeline: [timeout()],
    "did not finish": lambda timeline: [*timeline, timeout("uninstall")],
    "the earlier release did not come up": lambda timeline: [*in_order(phase(phases.EARLIER_RELEASE)), timeout()],
    "was rejected": lambda timeline: [events.ObjectRejected(t=0, subject="Service/a", error="no"), timeout("rejected")],
    "the cluster failed": lambda timeline: [*timeline, events.HarnessError(t=999)],
}


def result_of(outcomes, subject, shard=None):
    check = Check(webhooks=coverage(outcomes, subject))
    return Result(variants=outcomes, findings=findings(outcomes, subject), check=check, shard=shard, fail_on="warning")


def as_shards(*results):
    return [
        result.model_copy(update={"shard": Shard(index=index, count=len(results), selection="a")})
        for index, result in enumerate(results, 1)
    ]


def empty_shard(path, index, **options):
    variants = variants_of(Subject.read(path, **options), "drain", "outage")
    return Result(check=Check(), shard=variants_of_shard(variants, (index, 2))[1])


@pytest.mark.parametrize("count", [1, 2, 3, 10, 12])
def test_each_situation_is_in_one_shard_and_no_shard_has_only_skipped_ones(count):
    selected = variants_of(subject_of("widgets.outage"))
    shards = [variants_of_shard(selected, (index, count)) for index in range(1, count + 1)]
    dealt = [variant.id for variants, _ in shards for variant in variants]
    assert sorted(dealt) == sorted(variant.id for variant in selected)
    assert len({shard.selection for _, shard in shards}) == 1
    assert not any(variants and all(variant.skip_reason for variant in variants) for variants, _ in shards)


@settings(max_examples=30, deadline=None)
@given(st.sampled_from(["widgets", "careful"]), st.data())
def test_merged_shards_have_the_findings_of_a_whole_run(install, data):
    recorded = [name.partition(".")[2] for name in RECORDINGS if name.startswith(f"{install}.")]
    subject = subject_of(f"{install}.outage")
    fates = data.draw(st.dictionaries(st.sampled_from(recorded), st.sampled_from(list(FATES)), min_size=1))
    selected, outcomes = [], {}
    for variant in variants_of(subject, *fates, *data.draw(st.sampled_from([[], ["rotation"]]))):
        name = variant.scenario.name
        timeline = FATES[fates[name]](timeline_of(f"{install}.{name}")) if name in fates else []
        skipped = None if timeline else "it does not apply"
        selected.append(replace(variant, skip_reason=skipped))
        outcomes[variant.id] = outcome_of(timeline, name).model_copy(update={"skipped": skipped})

    count, parts = data.draw(st.integers(1, 4)), []
    for index in range(1, count + 1):
        variants, shard = variants_of_shard(selected, (index, count))
        parts.append(result_of([outcomes[variant.id] for variant in variants], subject, shard))
    whole, merged = result_of(list(outcomes.values()), subject), merge_shards(data.draw(st.permutations(parts)))

    assert {finding.key: finding for finding in merged.findings} == {finding.key: finding for finding in whole.findings}
    assert [hook.exercised for hook in merged.check.webhooks] == [hook.exercised for hook in whole.check.webhooks]
    assert (merged.incomplete, merged.exit_status) == ([], whole.exit_status)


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
    path = Path(copy(INSTALLS / "cases" / source, tmp_path / Path(source).name))
    first = empty_shard(path, 1)
    assert merge_shards([first, empty_shard(path, 2)]).incomplete == []  # although a chart makes new keys each time
    (path / file).write_text((path / file).read_text().replace(old, new))
    with pytest.raises(InputError, match="shard 1/2 and shard 2/2 tested different contents"):
        merge_shards([first, empty_shard(path, 2)])


def test_shards_with_different_values_do_not_merge():
    parts = [
        empty_shard(INSTALLS / "cases/helm-set-password/chart", index, helm_set=[f"pin={index}"]) for index in (1, 2)
    ]
    with pytest.raises(InputError, match="different contents"):
        merge_shards(parts)


def test_shards_of_a_piped_chart_merge_only_if_it_was_rendered_with_the_same_values(monkeypatch, tmp_path):
    def piped(index, *flags):
        command = [helm_binary.find(None), "template", INSTALLS / "cases/helm-set-password/chart", *flags]
        (tmp_path / "rendered").write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
        with (tmp_path / "rendered").open() as stdin:
            monkeypatch.setattr("sys.stdin", stdin)
            return empty_shard("-", index)

    assert merge_shards([piped(1), piped(2)]).incomplete == []
    with pytest.raises(InputError, match="different contents"):
        merge_shards([piped(1), piped(2, "--set=argPassword=other")])


def test_an_accepted_key_is_unmatched_once_the_shards_together_could_have_shown_it():
    subject = subject_of("widgets.outage")
    parts = [
        result_of([outcome_of(timeline_of(f"widgets.{name}"), name)], subject) for name in ("cold-start", "rollout")
    ]
    found_again, gone, not_run = "ready-too-early:Deployment/widgets/webhook", "ready-too-early:other", "hang-blocks:a"
    for part in parts:
        part.check.accepted_keys = ["no-such-rule", found_again, gone, not_run]
    assert merge_shards(as_shards(*parts)).check.unmatched == ["no-such-rule", gone]


@pytest.mark.parametrize(("second_file", "keeps_the_diff"), [("b.yaml", True), ("a.yaml", False)])
def test_diffs_of_one_file_become_a_kustomize_patch(second_file, keeps_the_diff):
    def fixing(name, file):
        patch = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}}
        texts = {"webhook": "a", "variant": name, "summary": "", "fix": ""}
        finding = Finding(id="wrong-service", key=name, severity="error", patch=patch, changed_files=[file], **texts)
        return Result(findings=[finding], check=Check(diff=f"--- a/{file}\n+++ b/{file}\n+{name}\n"))

    merged = merge_shards(as_shards(fixing("one", "a.yaml"), fixing("two", second_file)))
    diff, kustomize_patch = merged.check.diff, merged.check.kustomize_patch
    written, empty = (diff, kustomize_patch) if keeps_the_diff else (kustomize_patch, diff)
    assert ("one" in written, "two" in written, empty) == (True, True, "")
    assert [bool(finding.changed_files) for finding in merged.findings] == [keeps_the_diff] * 2
