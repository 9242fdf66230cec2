"""Finds the variants of the collected tests, and deselects the tests of other shards."""

import pytest

from hookrace.core.result import Shard
from hookrace.runner import variants
from hookrace.runner.variants import Variant
from hookrace.scenarios import catalog


def variants_to_run(items: list[pytest.Item]) -> list[Variant]:
    """Return the variants of the tests that are not skipped. Tests that name the same variant share one run."""
    variants_by_id: dict[str, Variant] = {}
    for item in items:
        variant = _variant_of(item)
        if variant and not item.get_closest_marker("skip"):
            first = variants_by_id.setdefault(variant.id, variant)
            catalog.by_name([first.scenario, variant.scenario])  # raises if two different scenarios have the same name
    return list(variants_by_id.values())


def deselect_other_shards(pytest_config: pytest.Config, items: list[pytest.Item], shard_option: str) -> Shard:
    """Remove from `items` the tests that belong to other shards, and return this shard.

    Tests that use the same variant go to the same shard. All other tests are assigned round-robin.
    """
    index, count = variants.parse_shard(shard_option)
    own_variants, shard = variants.shard(variants_to_run(items), index, count)
    own_variant_ids = {variant.id for variant in own_variants}
    other_tests = sorted(item.nodeid for item in items if not _variant_of(item) or item.get_closest_marker("skip"))
    own_other_tests = set(other_tests[index - 1 :: count])
    selected, deselected = [], []
    for item in items:
        variant = _variant_of(item)
        if item.nodeid in own_other_tests or (variant and variant.id in own_variant_ids):
            selected.append(item)
        else:
            deselected.append(item)
    pytest_config.hook.pytest_deselected(items=deselected)
    items[:] = selected
    return shard


def _variant_of(item: pytest.Item) -> Variant | None:
    callspec = getattr(item, "callspec", None)  # only a parametrized test has one
    parameter = callspec.params.get("outcome") if callspec else None
    return parameter if isinstance(parameter, Variant) else None
