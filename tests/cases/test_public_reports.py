"""Faults that were reported in public, rebuilt as small installs. What each should get is model-labelled."""

from dataclasses import replace
from typing import NamedTuple

import pytest
import yaml
from e2e.check_command import check_all
from e2e.outcome_queries import reused_the_install
from installs import faults, release_faults, stand_in_faults
from installs.faults import CAREFUL, CONFIGURATION, SPARES_THE_API_SERVER, bad, runs_of
from installs.inputs import INSTALLS, LATER, Install, Run


class Row(NamedTuple):
    situation: str
    severity: str
    finding: str
    after: str = ""  # the public report


ROWS = {
    "cert-wrong-dnsnames": Row("cold-start", "error", "wrong-certificate", "zilliztech/milvus-operator#513"),
    "targetport-wrong": Row("cold-start", "warning", "wrong-service", "TykTechnologies/tyk-operator#682"),
    "selector-too-wide": Row("cold-start", "warning", "wrong-service", "open-telemetry/opentelemetry-operator#652"),
    "service-lacks-port": Row("cold-start", "error", "wrong-service"),
    "selector-typo": Row("cold-start", "error", "wrong-service"),
    "no-rules": Row("cold-start", "error", "not-exercised", "Tekton's install"),
    "no-readiness-probe": Row("rollout", "warning", "ready-too-early", "banzaicloud/banzai-charts#890"),
    "no-shutdown-delay": Row("rollout", "warning", "rollout-gap", "open-policy-agent/gatekeeper#3776"),
    "networkpolicy-port": Row(
        "cold-start", "warning", "blocked-by-network-policy", "apache/apisix-ingress-controller#2812"
    ),
    "bystander-services": Row(
        "outage", "warning", "blocks-bystanders", "kubernetes-sigs/aws-load-balancer-controller#4140"
    ),
    "system-services": Row("outage", "warning", "blocks-system"),
    "ignore-no-sidecar": Row("outage", "warning", "silent-skip", "linkerd/linkerd2#13702"),
    "release-admits-itself": Row("cold-start", "error", "install-race", "helm/helm#8560"),
    "gates-own-pod": Row("outage", "error", "self-deadlock", "kubernetes-sigs/kubebuilder#3052"),
    "pods-binding": Row("outage", "error", "self-deadlock", "SlinkyProject/slurm-operator#189"),
    "guards-own-tls-secret": Row("cold-start", "error", "self-deadlock", "bank-vaults/bank-vaults#1906"),
    "ignore-timeout-leases": Row("hang", "warning", "hang-blocks", "open-policy-agent/gatekeeper#870"),
    "pdb-blocks-drain": Row("drain", "warning", "drain-blocked", "tektoncd/pipeline#3654"),
    "new-ca-each-upgrade": Row("upgrade", "warning", "upgrade-gap", "aws/eks-charts#562"),
    "upgrade-renames-service": Row("upgrade", "warning", "orphaned-webhook", "istio/istio#36526"),
    "stored-version-dropped": Row("upgrade", "error", "upgrade-fails", "kubernetes-sigs/cluster-api#6691"),
    "rule-tightened": Row("upgrade", "warning", "schema-tightened", "openshift/hypershift#8721"),
    "hook-config-left-behind": Row("uninstall", "warning", "orphaned-webhook", "senthilrch/kube-fledged#127"),
    "ca-never-injected": Row("cold-start", "error", "wrong-certificate", "openkube-hub/KubeUser#13"),
    "label-on-pod-not-namespace": Row("outage", "error", "self-deadlock", "kserve/kserve#480"),
    "conversion-service-placeholder": Row("cold-start", "error", "wrong-service", "Azure/azure-service-operator#1531"),
    "self-registered": Row("uninstall", "warning", "orphaned-webhook", "kyverno/kyverno#5942"),
}
PATCHED = {
    *("self-deadlock", "blocks-system", "wrong-certificate", "wrong-service"),
    *("ready-too-early", "rollout-gap", "hang-blocks", "drain-blocked"),
}
MORE = faults.MORE | release_faults.MORE | stand_in_faults.MORE
SPARED = ["certificatesigningrequests", "subjectaccessreviews", "tokenreviews"]
SPARING = f'      - {{name: spare-the-system, expression: "!(request.resource.resource in {SPARED})"}}\n'
CATCH_ALL = Install("manifests/catch-all.yaml")


_ELSEWHERE = faults.SOUND.edited(("service: {name: gate, namespace: acme, path: /check}", "url: 'https://far.invalid'"))


def sides(case):
    """`bad` and `good`, as far as the case has them."""
    found = {each.stem: Install(f"cases/{case}/{each.name}") for each in (INSTALLS / "cases" / case).iterdir()}
    if "old" in found:
        return {"bad": found["new"].over(found["old"]), "good": found["good"].over(found["old"])}
    if "runtime-dump" in found:
        found["bad"] = replace(found["bad"], registered=found.pop("runtime-dump"))
    return found


_GUARDS_POD_UPDATES = faults.SOUND.edited(
    (
        faults.WIDGETS,
        f'{faults.WIDGETS}, {{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}}',
    )
)


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    runs = {
        f"{case}-{side}": Run(install, row.situation, prove=side == "bad" and row.finding in PATCHED)
        for case, row in ROWS.items()
        for side, install in sides(case).items()
    }
    runs |= runs_of(MORE)
    runs |= {
        "careful": Run(CAREFUL, ""),
        "careful-then": Run(CAREFUL.edited((CONFIGURATION, LATER + CONFIGURATION)), "cold-start"),
        "slow-rollout": Run(Install("cases/slow-rollout/good.yaml"), ""),
        "probe-wrong-listener": Run(bad("probe-wrong-listener"), "rollout"),
        "crashing-image": Run(bad("crashing-image"), "cold-start"),
        "helm-uninstall-order": Run(release_faults.chart("helm-uninstall-order", "good"), "uninstall"),
        "olm-bundle": Run(Install("cases/olm-bundle/csv.yaml"), "cold-start"),
        "condition-spares-itself": Run(Install("cases/condition-spares-itself/good.yaml"), "outage"),
        "asks-capabilities": Run(release_faults.chart("asks-capabilities", "good", namespace="acme"), "cold-start"),
        "unhooks-by-script": Run(stand_in_faults.UNHOOKS_BY_SCRIPT, "uninstall"),
        "api-service": Run(stand_in_faults.WITH_AN_API, "cold-start,uninstall"),
        "elsewhere-with-injection": Run(_ELSEWHERE, "cold-start"),
        "guards-pod-updates": Run(_GUARDS_POD_UPDATES, "rotation,enforcer"),
        "spares-pod-updates": Run(faults.SOUND, "rotation,enforcer"),
        "catch-all": Run(CATCH_ALL, "outage"),
        "catch-all-fixed": Run(CATCH_ALL.edited(("", f"{SPARING}      - {SPARES_THE_API_SERVER}\n")), "outage"),
    }
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "public-reports")


@pytest.mark.parametrize("case", ROWS)
def test_the_fault_is_caught(checked, case):
    assert ROWS[case].finding in checked[f"{case}-bad"].ids(ROWS[case].severity)


@pytest.mark.parametrize("case", [each for each in ROWS if "good" in sides(each)])
def test_the_fix_raises_no_alarm(checked, case):
    good = checked[f"{case}-good"]
    assert (ROWS[case].finding in good.ids("warning"), good.at_least("error")) == (False, [])
    assert all(each.exercised for each in good.webhooks)


@pytest.mark.parametrize("case", [each for each in ROWS if ROWS[each].finding in PATCHED])
def test_its_patch_is_proved(checked, case):
    finding = checked[f"{case}-bad"].the(ROWS[case].finding)
    assert finding.proved, finding.proof


@pytest.mark.parametrize("name", MORE)
def test_following_the_advice_clears_it(checked, name):
    MORE[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])


def test_a_catch_all_blocks_reviews_until_it_spares_them(checked):
    (patched_webhook,) = checked["catch-all"].the("blocks-system").patch["webhooks"]
    suggested = patched_webhook["matchConditions"]
    assert [yaml.safe_load(SPARING)[0], yaml.safe_load(SPARES_THE_API_SERVER)] == suggested[-2:]
    assert "blocks-system" not in checked["catch-all-fixed"].ids()


def test_a_careful_install_gets_one_warning_and_none_once_it_is_ordered(checked):
    assert (checked["careful"].ids("warning"), checked["careful-then"].ids("warning")) == ({"install-race"}, set())


@pytest.mark.parametrize(
    "case", ["slow-rollout", "condition-spares-itself", "asks-capabilities", "api-service", "elsewhere-with-injection"]
)
def test_an_install_that_works_gets_no_error(checked, case):
    assert (checked[case].at_least("error"), all(each.exercised for each in checked[case].webhooks)) == ([], True)


def test_an_error_names_the_job_that_did_not_run_and_could_have_prevented_it(checked):
    found = checked["unhooks-by-script"].the("stuck-uninstall")
    assert (found.severity, found.basis, "Job/unhook" in found.assumption) == ("error", "stand-in", True)


@pytest.mark.parametrize(
    ("case", "finding"), [("probe-wrong-listener", "ready-too-early"), ("crashing-image", "never-answers")]
)
def test_a_stand_in_claims_nothing_that_only_the_image_can_show(checked, case, finding):
    assert finding not in checked[case].ids("warning")


def test_helm_removes_its_chart_cleanly(checked):
    assert checked["helm-uninstall-order"].at_least("error") == []


def test_a_cluster_service_version_is_an_install(checked):
    assert [each.exercised for each in checked["olm-bundle"].webhooks] == [True]


@pytest.mark.parametrize(("name", "is_deleted"), [("careful", False), ("hook-config-left-behind-bad", True)])
def test_the_probes_namespace_is_deleted_only_if_something_is_left_to_hold_it_up(checked, name, is_deleted):
    (uninstall,) = [each for each in checked[name].variants if each.params["situation"] == "uninstall"]
    deleted = {each.subject for each in uninstall.timeline if each.kind == "namespace-terminating"}
    assert ("Namespace/hookrace-probe" in deleted) == is_deleted


@pytest.mark.parametrize(("name", "is_refused"), [("guards-pod-updates", True), ("spares-pod-updates", False)])
def test_a_cluster_is_handed_on_after_a_rotation_even_if_that_refuses_a_change_to_its_pods(checked, name, is_refused):
    rotation, enforcer = checked[name].variants
    patches = (each.data for each in rotation.timeline if each.kind == "admission" and each.data["verb"] == "patch")
    assert any(each["result"] == "refused" and each["name"].startswith("gate-") for each in patches) == is_refused
    assert reused_the_install(enforcer)
