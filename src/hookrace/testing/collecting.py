"""From markers to variants, and from variants to this shard's tests."""

import pytest

from hookrace.definition import loading, variants
from hookrace.definition.scenario import Scenario
from hookrace.definition.variants import Variant
from hookrace.errors import InputError
from hookrace.result import Shard


def parametrize(metafunc: pytest.Metafunc) -> None:
    try:
        found = {each.id: each for marker in metafunc.definition.iter_markers("hookrace") for each in _expand(marker)}
        if "outcome" not in metafunc.fixturenames:
            raise InputError("a test with the hookrace marker must take the `outcome` fixture")
    except InputError as error:
        raise pytest.fail.Exception(f"{metafunc.definition.nodeid}: {error}", pytrace=False) from None
    metafunc.parametrize("outcome", list(found.values()), ids=list(found), indirect=True)


def variant_of(item: pytest.Item) -> Variant | None:
    found = getattr(getattr(item, "callspec", None), "params", {}).get("outcome")
    return found if isinstance(found, Variant) else None


def variants_to_run(items: list[pytest.Item]) -> list[Variant]:
    found: dict[str, Variant] = {}
    for item in items:
        if (variant := variant_of(item)) and not item.get_closest_marker("skip"):
            first = found.setdefault(variant.id, variant)
            if first.scenario.function.__code__ != variant.scenario.function.__code__:
                raise InputError(f"two different scenarios are named {variant.scenario.name}. Rename one.")
    return list(found.values())


def keep_shard(config: pytest.Config, items: list[pytest.Item], text: str) -> Shard:
    index, count = variants.parse_shard(text)
    mine, shard = variants.shard(variants_to_run(items), index, count)
    ids = {each.id for each in mine}
    others = sorted(item.nodeid for item in items if not variant_of(item) or item.get_closest_marker("skip"))
    nodeids = set(others[index - 1 :: count])
    kept = {item for item in items if item.nodeid in nodeids or ((variant := variant_of(item)) and variant.id in ids)}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
    return shard


def _expand(marker: pytest.Mark) -> list[Variant]:
    if len(marker.args) != 1:
        raise InputError('the marker takes one scenario, as in @pytest.mark.hookrace("startup-matrix", cert_lag=9)')
    (target,) = marker.args
    return variants.expand([target] if isinstance(target, Scenario) else loading.find(str(target)), marker.kwargs)
