"""--only, --platform and --nodes."""

import pytest

from hookrace.checks.selection import selection_from_config
from hookrace.core.config import Config
from hookrace.core.errors import InputError


def test_situations_keep_their_order_however_they_are_named():
    selection = selection_from_config(Config(only=("Drain, outage", "cold-start")))
    assert [situation.name for situation in selection.situations] == ["cold-start", "outage", "drain"]


@pytest.mark.parametrize(
    ("only", "platform", "expected"),
    [
        ((), (), set()),
        (("enforcer",), (), {"aks"}),
        (("enforcer",), ("none",), set()),
        ((), ("gke,aks",), {"gke", "aks"}),
    ],
)
def test_naming_the_enforcer_implies_aks(only, platform, expected):
    assert selection_from_config(Config(only=only, platform=platform)).platforms == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": ("nap",)}, "--only cannot be 'nap'"),
        ({"platform": ("none", "gke")}, "--platform none cannot be combined"),
        ({"nodes": 0}, "--nodes cannot be 0"),
        ({"only": ("node-loss",)}, "Add --nodes 2"),
        ({"nodes": 100_000}, "more than this machine can run"),
        ({"shard": "3/2"}, "--shard 3/2"),
    ],
)
def test_a_bad_choice_is_an_input_error(options, message):
    with pytest.raises(InputError, match=message):
        selection_from_config(Config(**options))
