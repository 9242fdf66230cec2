"""How the stand-in for helm-controller differs from plain Helm."""

import sys

import pytest
from unit.installers.bench import ROLLED_OUT, TIMEOUT, HelmRun, config_map, documents_of
from unit.samples import configuration, crd, obj, service, workload

from hookrace.core import events
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.installers.flux.policy import HelmReleasePolicy
from hookrace.installers.flux.resource_specs import HelmAction
from hookrace.installers.flux.tool import FLUX_HELM_RELEASE as FLUX
from hookrace.installers.flux.tool import FLUX_KUSTOMIZATION
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.steps import YieldReason

HOOK = config_map("hook", {"helm.sh/hook": "post-install"})
CLAIM = obj("v1", "PersistentVolumeClaim", "data", "guard")
RETRIES = {"strategy": {"name": "RetryOnFailure"}}


def policy(install=None, upgrade=None, rollback=None, uninstall=None, **fields):
    actions = {"install": install, "upgrade": upgrade, "rollback": rollback, "uninstall": uninstall}
    return HelmReleasePolicy(
        **{verb: HelmAction.model_validate(spec or {}) for verb, spec in actions.items()}, **fields
    )


def refusal(service_name="other"):
    return HelmRun(f'Error: failed calling webhook "a": Post "https://{service_name}.guard.svc:443/": refused')


def verbs(bench):
    return [call.verb for call in bench.helm_calls]


def flags_of(call):
    """Return the flags that the HelmRelease decides."""
    flags = {argument for argument in call.arguments if argument.startswith("--")}
    return {flag for flag in flags if not flag.startswith(("--namespace", "--timeout", "--create", "--ignore"))}


@pytest.mark.parametrize(
    ("helm_version", "objects", "install", "flags"),
    [
        ("v4.0.0", [service()], {}, {"--force-conflicts"}),
        ("v3.19.0", [HOOK], {}, {"--wait"}),
        ("v3.19.0", [HOOK, CLAIM], {}, set()),
        ("v3.19.0", [HOOK], {"disableWait": True}, set()),
        ("v3.19.0", [HOOK], {"disableHooks": True}, {"--no-hooks"}),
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
    bench.helm_runs = [refusal(called_service)] * 2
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


SERVER_SIDE = {"--server-side=true", "--force-conflicts"}
UPGRADE_DEFAULTS = {"--take-ownership", "--reset-values"}


@pytest.mark.parametrize(
    ("helm_version", "install", "flags"),
    [
        ("v4.2.0", {}, {*SERVER_SIDE, "--take-ownership"}),
        ("v4.2.0", {"serverSideApply": False, "disableTakeOwnership": True}, {"--server-side=false"}),
        ("v3.17.0", {"disableOpenAPIValidation": True}, {"--take-ownership", "--disable-openapi-validation"}),
        ("v3.16.4", {}, set()),
    ],
)
def test_the_flags_of_an_install(bench, helm_version, install, flags):
    bench.helm_version = helm_version
    bench.install(bench.installer(FLUX, service(), sync_policy=policy(install)))
    assert flags_of(bench.helm_calls[0]) == flags


@pytest.mark.parametrize(
    ("last_method", "upgrade", "flags"),
    [
        ("ssa", {"force": True}, SERVER_SIDE | UPGRADE_DEFAULTS),
        ("csa", {"force": True}, {"--server-side=false", "--force-replace", *UPGRADE_DEFAULTS}),
        ("csa", {"serverSideApply": "enabled"}, SERVER_SIDE | UPGRADE_DEFAULTS),
        ("ssa", {"serverSideApply": "disabled"}, {"--server-side=false", *UPGRADE_DEFAULTS}),
        ("ssa", {"preserveValues": True, "disableTakeOwnership": True}, {*SERVER_SIDE, "--reuse-values"}),
        ("ssa", {"cleanupOnFail": True}, {*SERVER_SIDE, *UPGRADE_DEFAULTS, "--cleanup-on-fail"}),
        ("ssa", {"disableSchemaValidation": True}, {*SERVER_SIDE, *UPGRADE_DEFAULTS, "--skip-schema-validation=true"}),
    ],
)
def test_the_flags_of_an_upgrade(bench, last_method, upgrade, flags):
    bench.apply_methods = [last_method]
    installer = bench.installer(FLUX, service(), sync_policy=policy({}, upgrade))
    assert installer.upgrade([installer], TIMEOUT) == []
    assert flags_of(bench.helm_calls[0]) == flags


def test_an_upgrade_validates_the_values_even_if_the_install_does_not(bench):
    installer = bench.installer(FLUX, service(), helm=HelmOptions(binary=sys.executable, skips_schema_validation=True))
    installer.upgrade([installer], TIMEOUT)
    assert "--skip-schema-validation=false" in bench.helm_calls[0].arguments


@pytest.mark.parametrize(
    ("hook", "uninstall", "flags"),
    [
        ("pre-delete", {"deletionPropagation": "foreground"}, {"--cascade=foreground"}),
        ("post-delete", {}, {"--wait"}),
        ("post-delete", {"disableWait": True}, set()),
        ("post-delete", {"disableHooks": True}, {"--no-hooks"}),
    ],
)
def test_the_flags_of_an_uninstall(bench, hook, uninstall, flags):
    hook_object = config_map("hook", {"helm.sh/hook": hook})
    bench.installer(FLUX, hook_object, sync_policy=policy(uninstall=uninstall)).uninstall(TIMEOUT)
    assert flags_of(bench.helm_calls[0]) == flags


@pytest.mark.parametrize(
    ("upgrade", "expected"),
    [
        ({}, ["upgrade"]),
        ({"remediation": {"remediateLastFailure": True}}, ["rollback"]),
        ({"remediation": {"retries": 3}}, ["rollback"]),
        ({"remediation": {"retries": 3, "strategy": "uninstall"}}, ["uninstall", "install"]),
        ({"remediation": {"retries": 3}, **RETRIES}, ["upgrade"]),
    ],
)
def test_only_the_remediation_of_the_failed_version_rolls_back(bench, upgrade, expected):
    failed = bench.installer(FLUX, service(), sync_policy=policy({}, upgrade))
    assert bench.installer(FLUX, service()).roll_back([failed], TIMEOUT) == []
    assert verbs(bench) == expected


@pytest.mark.parametrize(
    ("apply_methods", "rollback", "flags"),
    [
        (["ssa", "csa"], {}, SERVER_SIDE),
        (
            ["csa", "ssa"],
            {"force": True, "disableHooks": True},
            {"--server-side=false", "--force-replace", "--no-hooks"},
        ),
    ],
)
def test_a_rollback_applies_as_the_revision_that_it_restores(bench, apply_methods, rollback, flags):
    bench.apply_methods = apply_methods
    failed = bench.installer(FLUX, service(), sync_policy=policy({}, {"remediation": {"retries": 1}}, rollback))
    bench.installer(FLUX, service()).roll_back([failed], TIMEOUT)
    assert flags_of(bench.helm_calls[0]) == flags


@pytest.mark.parametrize(
    ("upgrade", "expected", "has_failed"),
    [
        ({}, ["upgrade"], True),
        (RETRIES, ["upgrade"] * 3, False),
        ({"remediation": {"retries": 1}}, ["upgrade", "rollback", "upgrade"], True),
        ({"remediation": {"retries": 2}}, ["upgrade", "rollback", "upgrade", "rollback", "upgrade"], False),
        ({"remediation": {"retries": 2, "strategy": "uninstall"}}, ["upgrade"], True),
    ],
)
def test_two_refusals_fail_an_upgrade_unless_it_is_retried(bench, upgrade, expected, has_failed):
    bench.helm_runs = [refusal(), *([HelmRun()] if "remediation" in upgrade else []), refusal()]
    installer = bench.installer(FLUX, service(), sync_policy=policy({}, upgrade))
    assert bool(installer.upgrade([installer], TIMEOUT)) == has_failed
    assert verbs(bench) == expected


def test_the_retries_of_an_upgrade_end_with_the_timeout_or_with_a_permanent_error(bench):
    installer = bench.installer(FLUX, service(), sync_policy=policy({}, RETRIES))
    bench.helm_runs = [HelmRun("Error: field is immutable"), *[refusal()] * 100]
    assert (len(installer.upgrade([installer], TIMEOUT)), verbs(bench)) == (1, ["upgrade"])
    assert [error.classified.call_failed for error in installer.upgrade([installer], TIMEOUT)] == [True]
    assert TIMEOUT <= bench.clock.elapsed < 2 * TIMEOUT


@pytest.mark.parametrize(
    ("settings", "apply_methods", "retry"),
    [(RETRIES, ["ssa"], "upgrade"), (RETRIES, [], "install"), ({"remediation": {"retries": 1}}, ["ssa"], "install")],
)
def test_retry_on_failure_retries_a_stored_install_as_an_upgrade(bench, settings, apply_methods, retry):
    bench.helm_runs, bench.apply_methods = [refusal()], apply_methods
    bench.install(bench.installer(FLUX, service(), sync_policy=policy(settings, settings)))
    assert verbs(bench) == ["install", retry]


def test_a_helm_release_adopts_the_objects_of_a_kustomization(bench):
    earlier = bench.installer(FLUX_KUSTOMIZATION, service())
    assert bench.installer(FLUX, service()).upgrade([earlier], TIMEOUT) == []
    assert (verbs(bench), "--take-ownership" in flags_of(bench.helm_calls[0])) == (["install"], True)


@pytest.mark.parametrize(("retries", "has_failed"), [(0, True), (1, False)])
def test_a_release_that_an_upgrade_adds_has_the_retries_of_an_install(bench, retries, has_failed):
    bench.helm_runs = [refusal()]
    installer = bench.installer(FLUX, service(), sync_policy=policy({"remediation": {"retries": retries}}))
    assert (bool(installer.upgrade([], TIMEOUT)), verbs(bench)) == (has_failed, ["install"] * (retries + 1))


def test_a_renamed_helm_release_object_upgrades_the_stored_release(bench):
    bench.apply_methods = ["ssa"]
    assert (bench.installer(FLUX, service()).upgrade([], TIMEOUT), verbs(bench)) == ([], ["upgrade"])


def test_a_renamed_release_is_uninstalled_before_the_new_release_is_installed(bench):
    earlier = bench.installer(FLUX, service(), helm=HelmOptions(binary=sys.executable, release_name="old"))
    assert bench.installer(FLUX, service()).upgrade([earlier], TIMEOUT) == []
    assert [call.arguments[:2] for call in bench.helm_calls] == [["uninstall", "old"], ["install", "release"]]
