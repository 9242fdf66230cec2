from unit.report.samples import checked, outcome, staircase

from hookrace.core.merge import merge_results
from hookrace.core.result import Result, Shard


def shard(index, selection="abc", **fields):
    part = Shard(index=index, count=3, selection=selection)
    return Result(variants=[outcome(id=f"v{index}")], shard=part, wall_seconds=index, **fields)


def test_shards_in_any_order_make_a_whole_run():
    merged = merge_results([shard(3), shard(1), shard(2)])
    assert [variant.id for variant in merged.variants] == ["v1", "v2", "v3"]
    assert (merged.incomplete, merged.shard, merged.wall_seconds) == ([], None, 3)


def test_a_missing_shard_is_named_and_stays_so():
    merged = merge_results([shard(1, incomplete=["interrupted"]), shard(3)])
    assert merged.incomplete == merge_results([merged]).incomplete == ["interrupted", "shard 2/3 is missing"]


def test_a_duplicate_shard_is_named_and_the_whole_copy_kept():
    merged = merge_results([shard(1, incomplete=["interrupted"]), shard(1), shard(2), shard(3)])
    assert merged.incomplete == ["shard 1/3 was given 2 times; one copy was kept"]
    assert len(merged.variants) == 3


def test_a_shard_of_another_run_fills_no_gap():
    assert "shard 3/3 is missing (selection abc)" in merge_results([shard(1), shard(2), shard(3, "xyz")]).incomplete


def test_findings_follow_their_renamed_variant():
    inputs = [checked(), checked()]
    merged = merge_results(inputs)
    first, second = (variant.id for variant in merged.variants)
    assert first != second
    assert [finding.variant for finding in merged.findings] == [first, first, second, second]
    assert inputs == [checked(), checked()]


def test_one_result_is_unchanged():
    assert merge_results([checked()]) == checked()
    assert merge_results([staircase()]) == staircase()


def test_the_strictest_threshold_wins():
    assert merge_results([Result(fail_on="stuck"), Result(), Result(fail_on="delayed")]).fail_on == "delayed"
