"""How the stand-in for helm-controller differs from plain Helm."""

import pytest
from unit.installers.bench import ROLLED_OUT, TIMEOUT, HelmRun, config_map, documents_of
from unit.samples import configuration, crd, obj, service, workload

from hookrace.core import events
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.installers.flux.policy import HelmReleasePolicy
from hookrace.installers.flux.resource_specs import HelmAction
from hookrace.installers.flux.tool import FLUX_HELM_RELEASE as FLUX
from hookrace.installers.steps import YieldReason

HOOK = config_map("hook", {"helm.sh/hook": "post-install"})
CLAIM = obj("v1", "PersistentVolumeClaim", "data", "guard")
RETRIES = {"strategy": {"name": "RetryOnFailure"}}


def policy(install=None, upgrade=None, **fields):
    install, upgrade = (HelmAction.model_validate(action or {}) for action in (install, upgrade))
    return HelmReleasePolicy(install=install, upgrade=upgrade, **fields)


@pytest.mark.parametrize(
    ("helm_version", "objects", "install", "flags"),
    [
        ("v4.0.0", [service()], {}, {"--force-conflicts"}),
        ("v3.19.0", [HOOK], {}, {"--wait"}),
        ("v3.19.0", [HOOK, CLAIM], {}, set()),
        ("v3.19.0", [HOOK], {"disableWait": True, "disableHooks": True}, {"--no-hooks"}),
    ],
)
def test_helm_gets_the_flags_that_match_the_controller(bench, helm_version, objects, install, flags):
    bench.helm_version = helm_version
    bench.install(bench.installer(FLUX, *objects, sync_policy=policy(install)))
    assert {"--force-conflicts", "--wait", "--no-hooks"} & set(bench.helm_calls[0].arguments) == flags


def test_the_caller_may_probe_once_while_helm_waits_for_the_server(bench):
    bench.helm_runs = [HelmRun(seconds=50, action=lambda: bench.add(workload(), configuration()))]
    bench.clock.call_later(5, lambda: bench.server.set_status(workload(), **ROLLED_OUT))
    assert bench.install(bench.installer(FLUX, workload(), configuration(), HOOK)) == [
        YieldReason.CONFIGURATIONS_IN_FORCE
    ]


def test_a_server_that_needs_a_post_install_hook_to_get_ready_stalls_the_install(bench):
    bench.helm_runs = [HelmRun(seconds=300, action=lambda: bench.add(workload()))]
    with pytest.raises(WaitFailed):
        bench.install(bench.installer(FLUX, workload(), HOOK))
    assert [(stalled.program, stalled.line) for stalled in bench.events(events.SyncStalled)] == [("Flux", 1)]
    assert bench.clock.elapsed < 40


@pytest.mark.parametrize(
    ("install", "upgrade", "called_service", "has_failed"),
    [
        ({}, {}, "other", True),
        ({"remediation": {"retries": 1}}, {}, "other", True),
        ({"remediation": {"retries": 2}}, {}, "other", False),
        ({"remediation": {"retries": -1}}, {}, "other", False),
        ({"remediation": {"retries": -1}}, {}, "guard", True),
        (RETRIES, {}, "guard", True),
        (RETRIES, RETRIES, "guard", False),
    ],
)
def test_two_refusals_fail_an_install_unless_a_retry_can_help(bench, install, upgrade, called_service, has_failed):
    refused = HelmRun(f'Error: failed calling webhook "a": Post "https://{called_service}.guard.svc:443/": refused')
    bench.helm_runs = [refused, refused]
    bench.install(bench.installer(FLUX, service(), sync_policy=policy(install, upgrade)))
    assert bool(bench.events(events.ToolFailed)) == has_failed


@pytest.mark.parametrize(
    ("crds", "exists", "is_applied"),
    [("", False, True), ("", True, False), ("CreateReplace", True, True), ("Skip", False, False)],
)
def test_an_upgrade_applies_the_crds_folder_as_its_policy_says(bench, crds, exists, is_applied):
    if exists:
        bench.add(crd())
    installer = bench.installer(
        FLUX, *documents_of(crd(), tool=FLUX, is_in_crds_folder=True), sync_policy=policy({}, {"crds": crds})
    )
    assert installer.upgrade([installer], TIMEOUT) == []
    assert (bool(bench.kubectl_runs()), len(bench.helm_calls)) == (is_applied, 1)


def test_drift_is_corrected_as_helm_and_only_with_drift_detection(bench):
    installer = bench.installer(FLUX, service(), sync_policy=policy(corrects_drift=True))
    bench.add(installer.release.with_ownership(service(target=1)))
    assert bench.installer(FLUX, service()).find_drift() == []
    installer.correct_drift(installer.find_drift(), TIMEOUT)
    assert "--field-manager=helm" in bench.kubectl_calls[0].arguments
    assert bench.server.find("Service", "guard")["spec"] == service()["spec"]
