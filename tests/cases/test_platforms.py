"""The faults of a platform that take too long for `make test`, and what several releases do to each other."""

import pytest
from e2e.check_command import check_all
from e2e.outcome_queries import evidence_of
from installs.faults import CAREFUL, SOUND, document, runs_of
from installs.inputs import Repository, Run
from installs.platform_faults import APART, MORE, MUTUAL, PLACEHOLDER, TWO, gate, platform
from installs.release_faults import CHART, upgraded

from hookrace import Release

BUDGET = document(
    "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: gate, namespace: acme}, "
    "spec: {minAvailable: 1, selector: {matchLabels: {app: gate}}}}"
)
_DROPS_A_VERSION = upgraded("stored-version-dropped")
ONE_CANNOT_UPGRADE = Repository(
    {"policy.yaml": gate("policy", "app"), "old.yaml": _DROPS_A_VERSION.earlier, "new.yaml": _DROPS_A_VERSION},
    releases=(Release("policy", "policy.yaml"), Release("gate", "new.yaml", from_=["old.yaml"])),
)
RUNS = {
    **runs_of(MORE),
    "turns": Run(
        platform(policy=gate("policy", "mesh", "default", kind="Mutating"), mesh=gate("mesh", "default")),
        "outage,upgrade,uninstall,restore,interrupted",
    ),
    "one-cannot-upgrade": Run(ONE_CANNOT_UPGRADE, "upgrade"),
    "cordons": Run(SOUND.edited(TWO, APART, BUDGET), "drain,restart", nodes=2),
    "no-node-to-spare": Run(SOUND.edited(TWO, BUDGET), "drain", nodes=1),
    "proved": Run(MUTUAL, "outage", prove=True),
    "proved-drift": Run(PLACEHOLDER.given(tool="argocd"), "cold-start", prove=True),
    "argocd": Run(CAREFUL.given(tool="argocd"), "restore,upgrade,uninstall,interrupted,enforcer"),
    "flux": Run(CAREFUL.given(tool="flux"), "restore,upgrade,uninstall,interrupted,enforcer"),
    "argocd-chart": Run(CHART.given(tool="argocd"), "cold-start,upgrade,uninstall"),
    "flux-chart": Run(CHART.given(tool="flux"), "cold-start,upgrade,uninstall"),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "platforms")


@pytest.mark.parametrize("name", MORE)
def test_following_the_advice_clears_it(checked, name):
    MORE[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])


def test_only_the_release_whose_turn_it_is_is_stopped_or_removed(checked):
    turns = [each for each in checked["turns"].variants if each.params["release"] != "all"]
    stopped = {
        (each.params["release"], event.namespace)
        for each in turns
        for event in each.timeline
        if event.kind == "pod-terminating" and event.lane == "webhook"
    }
    assert (len(turns), stopped) == (6, {("policy", "policy"), ("mesh", "mesh")})
    assert checked["turns"].at_least("error") == []


def test_a_release_is_upgraded_from_its_own_earlier_one(checked):
    (found,) = checked["one-cannot-upgrade"].at_least("error")
    assert (found.id, found.release, found.variant.endswith("release:gate")) == ("upgrade-fails", "gate", True)


def test_a_drain_cordons_each_worker_and_is_blocked_only_with_none_to_spare(checked):
    drain, _ = checked["cordons"].variants
    assert sum(each.text.endswith("is cordoned") for each in drain.timeline) == 2
    assert checked["cordons"].ids("warning") == set()
    crowded = checked["no-node-to-spare"]
    assert evidence_of(crowded.the("drain-blocked"), crowded.variants[0])[0].data["has_no_room"]


@pytest.mark.parametrize(("name", "finding"), [("proved", "deadlock"), ("proved-drift", "drift-fight")])
def test_its_patch_is_proved(checked, name, finding):
    assert checked[name].the(finding).proved, checked[name].the(finding).proof


@pytest.mark.parametrize("name", ["argocd", "flux", "argocd-chart", "flux-chart"])
def test_a_sound_install_passes_under_each_tool(checked, name):
    assert (checked[name].at_least("error"), all(each.exercised for each in checked[name].webhooks)) == ([], True)
