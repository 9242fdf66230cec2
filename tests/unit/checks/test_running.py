"""When a check installs its input once more, to discover the webhooks that its servers register."""

from pathlib import Path

import pytest
from unit.checks.replay import in_order
from unit.install.test_runtime_webhooks import SERVER, registrar
from unit.samples import configuration, empty_image, service, text_of

from hookrace.core import events
from hookrace.report.check_report.summary import summarize_check

SHIPPED = configuration()
MORE = SHIPPED | {"metadata": {"name": "more"}}
UNKNOWN = events.ConfigurationUnknown(what="more", why="late", **events.about(MORE))


@pytest.fixture
def run(check, tmp_path):
    """Return a function that checks the input, and gives the result and the name of each scenario that ran."""

    def run_with(*observed, configurations=(SHIPPED,), **flags):
        Path("install.yaml").write_text(text_of(service(), SERVER, registrar(), *configurations))
        image = str(empty_image(tmp_path, "acme/guard:1"))
        result = check(
            lambda variant: in_order(*observed), manifests=["install.yaml"], images=[image], only=["drain"], **flags
        )
        return result, [variant.scenario.name for variant in check.variants]

    return run_with


def test_an_input_that_has_its_webhooks_needs_no_discovery(run):
    assert run()[1] == ["drain"]


def test_a_configuration_that_the_input_leaves_empty_is_discovered_first(run):
    assert run(configurations=[SHIPPED, MORE | {"webhooks": []}])[1] == ["registration", "drain"]


def test_every_shard_discovers_first(run):
    assert run(shard="1/1")[1] == ["registration", "drain"]


def test_an_unknown_configuration_restarts_the_situations_once_and_is_then_listed_as_not_tested(run):
    result, scenarios = run(UNKNOWN)
    assert scenarios == ["drain", "registration", "drain"]
    summary = summarize_check(result)
    assert ("more: late" in summary.not_tested, len(result.variants)) == (True, 1)
