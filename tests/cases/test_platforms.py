"""The platform faults that take too long for `make test`, and checks of several releases together."""

import pytest
from e2e.check_command import check_all
from e2e.outcome_queries import evidence_of
from installs.faults import BASE_INSTALL, HARDENED_INSTALL, add_document, runs_of
from installs.inputs import Repository, Run
from installs.platform_faults import (
    EXTRA_FAULTS,
    MUTUAL_DEADLOCK,
    PLACEHOLDER_CA_BUNDLE,
    TWO_REPLICAS,
    ZONE_ANTI_AFFINITY,
    pod_webhook_release,
    repository_of_releases,
)
from installs.release_faults import CHART, upgrade_case

from hookrace import Release

ADD_DISRUPTION_BUDGET = add_document(
    "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: gate, namespace: acme}, "
    "spec: {minAvailable: 1, selector: {matchLabels: {app: gate}}}}"
)
_DROPS_A_VERSION = upgrade_case("stored-version-dropped")
ONE_CANNOT_UPGRADE = Repository(
    {
        "policy.yaml": pod_webhook_release("policy", "app"),
        "old.yaml": _DROPS_A_VERSION.earlier,
        "new.yaml": _DROPS_A_VERSION,
    },
    releases=(Release("policy", "policy.yaml"), Release("gate", "new.yaml", from_=["old.yaml"])),
)
RUNS = {
    **runs_of(EXTRA_FAULTS),
    "turns": Run(
        repository_of_releases(
            policy=pod_webhook_release("policy", "mesh", "default", kind="Mutating"),
            mesh=pod_webhook_release("mesh", "default"),
        ),
        "outage,upgrade,uninstall,restore,interrupted",
    ),
    "one-cannot-upgrade": Run(ONE_CANNOT_UPGRADE, "upgrade"),
    "cordons": Run(
        BASE_INSTALL.edited(TWO_REPLICAS, ZONE_ANTI_AFFINITY, ADD_DISRUPTION_BUDGET), "drain,restart", nodes=2
    ),
    "no-node-to-spare": Run(BASE_INSTALL.edited(TWO_REPLICAS, ADD_DISRUPTION_BUDGET), "drain", nodes=1),
    "proved": Run(MUTUAL_DEADLOCK, "outage", prove=True),
    "proved-leases": Run(EXTRA_FAULTS["gates-leases"].install, "restart", prove=True),
    "proved-drift": Run(PLACEHOLDER_CA_BUNDLE.with_options(tool="argocd"), "cold-start", prove=True),
    "argocd": Run(HARDENED_INSTALL.with_options(tool="argocd"), "restore,upgrade,uninstall,interrupted,enforcer"),
    "flux": Run(HARDENED_INSTALL.with_options(tool="flux"), "restore,upgrade,uninstall,interrupted,enforcer"),
    "argocd-chart": Run(CHART.with_options(tool="argocd"), "cold-start,upgrade,uninstall"),
    "flux-chart": Run(CHART.with_options(tool="flux"), "cold-start,upgrade,uninstall"),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "platforms")


@pytest.mark.parametrize("name", EXTRA_FAULTS)
def test_the_fault_is_found_and_the_advice_fixes_it(checked, name):
    EXTRA_FAULTS[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])


def test_only_the_release_under_test_is_stopped_or_removed(checked):
    single_release_outcomes = [outcome for outcome in checked["turns"].variants if outcome.params["release"] != "all"]
    stopped = {
        (outcome.params["release"], event.namespace)
        for outcome in single_release_outcomes
        for event in outcome.timeline
        if event.kind == "pod-terminating" and event.lane == "webhook"
    }
    assert (len(single_release_outcomes), stopped) == (6, {("policy", "policy"), ("mesh", "mesh")})
    assert checked["turns"].findings_at_least("error") == []


def test_a_release_is_upgraded_from_its_own_earlier_version(checked):
    (found,) = checked["one-cannot-upgrade"].findings_at_least("error")
    assert (found.id, found.release, found.variant.endswith("release:gate")) == ("upgrade-fails", "gate", True)


def test_a_drain_cordons_each_worker_and_is_blocked_only_without_a_spare_node(checked):
    drain, _ = checked["cordons"].variants
    assert sum(event.text.endswith("is cordoned") for event in drain.timeline) == 2
    assert checked["cordons"].ids("warning") == set()
    crowded = checked["no-node-to-spare"]
    assert evidence_of(crowded.only_finding("drain-blocked"), crowded.variants[0])[0].data["has_no_room"]


@pytest.mark.parametrize(
    ("name", "finding"), [("proved", "deadlock"), ("proved-leases", "deadlock"), ("proved-drift", "drift-fight")]
)
def test_the_findings_patch_is_proved(checked, name, finding):
    assert checked[name].only_finding(finding).proved, checked[name].only_finding(finding).proof


@pytest.mark.parametrize("name", ["argocd", "flux", "argocd-chart", "flux-chart"])
def test_a_healthy_install_passes_under_each_tool(checked, name):
    assert (checked[name].findings_at_least("error"), all(webhook.exercised for webhook in checked[name].webhooks)) == (
        [],
        True,
    )
