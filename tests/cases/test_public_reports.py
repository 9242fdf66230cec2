"""Faults from public bug reports, rebuilt as small installs. The expected findings are model-labelled."""

from dataclasses import replace
from typing import NamedTuple

import pytest
import yaml
from e2e.check_command import check_all
from e2e.outcome_queries import reused_the_install
from installs import faults, release_faults, stand_in_faults
from installs.faults import CONFIGURATION_START, HARDENED_INSTALL, SKIP_API_SERVER_CONDITION, faulty_case, runs_of
from installs.inputs import INSTALLS, THEN_SEPARATOR, Install, Run


class Expected(NamedTuple):
    situation: str
    severity: str
    finding: str
    report: str = ""  # the public bug report


CASES = {
    "cert-wrong-dnsnames": Expected("cold-start", "error", "wrong-certificate", "zilliztech/milvus-operator#513"),
    "targetport-wrong": Expected("cold-start", "warning", "wrong-service", "TykTechnologies/tyk-operator#682"),
    "selector-too-wide": Expected(
        "cold-start", "warning", "wrong-service", "open-telemetry/opentelemetry-operator#652"
    ),
    "service-lacks-port": Expected("cold-start", "error", "wrong-service"),
    "selector-typo": Expected("cold-start", "error", "wrong-service"),
    "no-rules": Expected("cold-start", "error", "not-exercised", "Tekton's install"),
    "no-readiness-probe": Expected("rollout", "warning", "ready-too-early", "banzaicloud/banzai-charts#890"),
    "no-shutdown-delay": Expected("rollout", "warning", "rollout-gap", "open-policy-agent/gatekeeper#3776"),
    "networkpolicy-port": Expected(
        "cold-start", "warning", "blocked-by-network-policy", "apache/apisix-ingress-controller#2812"
    ),
    "bystander-services": Expected(
        "outage", "warning", "blocks-bystanders", "kubernetes-sigs/aws-load-balancer-controller#4140"
    ),
    "system-services": Expected("outage", "warning", "blocks-system"),
    "ignore-no-sidecar": Expected("outage", "warning", "silent-skip", "linkerd/linkerd2#13702"),
    "release-admits-itself": Expected("cold-start", "error", "install-race", "helm/helm#8560"),
    "gates-own-pod": Expected("outage", "error", "self-deadlock", "kubernetes-sigs/kubebuilder#3052"),
    "pods-binding": Expected("outage", "error", "self-deadlock", "SlinkyProject/slurm-operator#189"),
    "guards-own-tls-secret": Expected("cold-start", "error", "self-deadlock", "bank-vaults/bank-vaults#1906"),
    "ignore-timeout-leases": Expected("hang", "warning", "hang-blocks", "open-policy-agent/gatekeeper#870"),
    "pdb-blocks-drain": Expected("drain", "warning", "drain-blocked", "tektoncd/pipeline#3654"),
    "new-ca-each-upgrade": Expected("upgrade", "warning", "upgrade-gap", "aws/eks-charts#562"),
    "upgrade-renames-service": Expected("upgrade", "warning", "orphaned-webhook", "istio/istio#36526"),
    "stored-version-dropped": Expected("upgrade", "error", "upgrade-fails", "kubernetes-sigs/cluster-api#6691"),
    "rule-tightened": Expected("upgrade", "warning", "schema-tightened", "openshift/hypershift#8721"),
    "hook-config-left-behind": Expected("uninstall", "warning", "orphaned-webhook", "senthilrch/kube-fledged#127"),
    "ca-never-injected": Expected("cold-start", "error", "wrong-certificate", "openkube-hub/KubeUser#13"),
    "label-on-pod-not-namespace": Expected("outage", "error", "self-deadlock", "kserve/kserve#480"),
    "conversion-service-placeholder": Expected(
        "cold-start", "error", "wrong-service", "Azure/azure-service-operator#1531"
    ),
    "self-registered": Expected("uninstall", "warning", "orphaned-webhook", "kyverno/kyverno#5942"),
}
FINDINGS_WITH_PATCHES = {
    *("self-deadlock", "blocks-system", "wrong-certificate", "wrong-service"),
    *("ready-too-early", "rollout-gap", "hang-blocks", "drain-blocked"),
}
EXTRA_FAULTS = faults.EXTRA_FAULTS | release_faults.EXTRA_FAULTS | stand_in_faults.EXTRA_FAULTS
SYSTEM_RESOURCES = ["certificatesigningrequests", "subjectaccessreviews", "tokenreviews"]
SKIP_SYSTEM_CONDITION = (
    f'      - {{name: spare-the-system, expression: "!(request.resource.resource in {SYSTEM_RESOURCES})"}}\n'
)
CATCH_ALL = Install("manifests/catch-all.yaml")


_CALLED_BY_URL = faults.BASE_INSTALL.edited(
    ("service: {name: gate, namespace: acme, path: /check}", "url: 'https://far.invalid'")
)


def installs_of(case):
    """Return a case's installs by name: `bad`, and `good` if the case has a fix."""
    installs = {path.stem: Install(f"cases/{case}/{path.name}") for path in (INSTALLS / "cases" / case).iterdir()}
    if "old" in installs:
        return {
            "bad": installs["new"].upgraded_from(installs["old"]),
            "good": installs["good"].upgraded_from(installs["old"]),
        }
    if "runtime-dump" in installs:
        installs["bad"] = replace(installs["bad"], registered=installs.pop("runtime-dump"))
    return installs


_INTERCEPTS_POD_UPDATES = faults.BASE_INSTALL.edited(
    (
        faults.WIDGET_RULE,
        f'{faults.WIDGET_RULE}, {{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}}',
    )
)


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    runs = {
        f"{case}-{side}": Run(
            install, expected.situation, prove=side == "bad" and expected.finding in FINDINGS_WITH_PATCHES
        )
        for case, expected in CASES.items()
        for side, install in installs_of(case).items()
    }
    runs |= runs_of(EXTRA_FAULTS)
    runs |= {
        "careful": Run(HARDENED_INSTALL, ""),
        "careful-then": Run(
            HARDENED_INSTALL.edited((CONFIGURATION_START, THEN_SEPARATOR + CONFIGURATION_START)), "cold-start"
        ),
        "slow-rollout": Run(Install("cases/slow-rollout/good.yaml"), ""),
        "probe-wrong-listener": Run(faulty_case("probe-wrong-listener"), "rollout"),
        "crashing-image": Run(faulty_case("crashing-image"), "cold-start"),
        "helm-uninstall-order": Run(release_faults.chart("helm-uninstall-order", "good"), "uninstall"),
        "olm-bundle": Run(Install("cases/olm-bundle/csv.yaml"), "cold-start"),
        "condition-spares-itself": Run(Install("cases/condition-spares-itself/good.yaml"), "outage"),
        "asks-capabilities": Run(release_faults.chart("asks-capabilities", "good", namespace="acme"), "cold-start"),
        "unhooks-by-script": Run(stand_in_faults.SCRIPT_DELETES_CONFIGURATION, "uninstall"),
        "api-service": Run(stand_in_faults.WITH_API_SERVICE, "cold-start,uninstall"),
        "elsewhere-with-injection": Run(_CALLED_BY_URL, "cold-start"),
        "guards-pod-updates": Run(_INTERCEPTS_POD_UPDATES, "rotation,enforcer"),
        "spares-pod-updates": Run(faults.BASE_INSTALL, "rotation,enforcer"),
        "catch-all": Run(CATCH_ALL, "outage"),
        "catch-all-fixed": Run(
            CATCH_ALL.edited(("", f"{SKIP_SYSTEM_CONDITION}      - {SKIP_API_SERVER_CONDITION}\n")), "outage"
        ),
    }
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "public-reports")


@pytest.mark.parametrize("case", CASES)
def test_the_fault_is_caught(checked, case):
    assert CASES[case].finding in checked[f"{case}-bad"].ids(CASES[case].severity)


@pytest.mark.parametrize("case", [case for case in CASES if "good" in installs_of(case)])
def test_the_fixed_install_passes(checked, case):
    good = checked[f"{case}-good"]
    assert (CASES[case].finding in good.ids("warning"), good.findings_at_least("error")) == (False, [])
    assert all(webhook.exercised for webhook in good.webhooks)


@pytest.mark.parametrize("case", [case for case in CASES if CASES[case].finding in FINDINGS_WITH_PATCHES])
def test_the_findings_patch_is_proved(checked, case):
    finding = checked[f"{case}-bad"].only_finding(CASES[case].finding)
    assert finding.proved, finding.proof


@pytest.mark.parametrize("name", EXTRA_FAULTS)
def test_the_fault_is_found_and_the_advice_fixes_it(checked, name):
    EXTRA_FAULTS[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])


def test_a_catch_all_webhook_blocks_access_reviews_until_it_excludes_them(checked):
    (patched_webhook,) = checked["catch-all"].only_finding("blocks-system").patch["webhooks"]
    suggested = patched_webhook["matchConditions"]
    assert [yaml.safe_load(SKIP_SYSTEM_CONDITION)[0], yaml.safe_load(SKIP_API_SERVER_CONDITION)] == suggested[-2:]
    assert "blocks-system" not in checked["catch-all-fixed"].ids()


def test_the_hardened_install_gets_no_warning_and_no_race_once_it_is_ordered(checked):
    assert (checked["careful"].ids("warning"), "install-race" in checked["careful-then"].ids()) == (set(), False)


@pytest.mark.parametrize(
    "case", ["slow-rollout", "condition-spares-itself", "asks-capabilities", "api-service", "elsewhere-with-injection"]
)
def test_an_install_that_works_gets_no_error(checked, case):
    assert (checked[case].findings_at_least("error"), all(webhook.exercised for webhook in checked[case].webhooks)) == (
        [],
        True,
    )


def test_an_error_names_the_job_that_did_not_run_and_could_have_prevented_it(checked):
    found = checked["unhooks-by-script"].only_finding("stuck-uninstall")
    assert (found.severity, found.basis, "Job/unhook" in found.assumption) == ("error", "stand-in", True)


@pytest.mark.parametrize(
    ("case", "finding"), [("probe-wrong-listener", "ready-too-early"), ("crashing-image", "never-answers")]
)
def test_a_stand_in_claims_nothing_that_only_the_image_can_show(checked, case, finding):
    assert finding not in checked[case].ids("warning")


def test_helm_removes_its_chart_cleanly(checked):
    assert checked["helm-uninstall-order"].findings_at_least("error") == []


def test_a_cluster_service_version_is_an_install(checked):
    assert [webhook.exercised for webhook in checked["olm-bundle"].webhooks] == [True]


@pytest.mark.parametrize(("name", "is_deleted"), [("careful", False), ("hook-config-left-behind-bad", True)])
def test_the_probe_namespace_is_deleted_only_if_a_leftover_webhook_could_block_it(checked, name, is_deleted):
    (uninstall,) = [outcome for outcome in checked[name].variants if outcome.params["situation"] == "uninstall"]
    deleted = {event.subject for event in uninstall.timeline if event.kind == "namespace-terminating"}
    assert ("Namespace/hookrace-probe" in deleted) == is_deleted


@pytest.mark.parametrize(("name", "is_refused"), [("guards-pod-updates", True), ("spares-pod-updates", False)])
def test_a_cluster_is_reused_after_a_rotation_even_if_pod_updates_were_refused(checked, name, is_refused):
    rotation, enforcer = checked[name].variants
    patches = (event.data for event in rotation.timeline if event.kind == "admission" and event.data["verb"] == "patch")
    assert (
        any(request["result"] == "refused" and request["name"].startswith("gate-") for request in patches) == is_refused
    )
    assert reused_the_install(enforcer)
