"""If the user's own deploy tool fails, the check reports an error, and the finding names the real cause."""

import json

import pytest
from e2e.check_command import check_all, check_one
from e2e.outcome_queries import evidence_of
from installs.faults import BASE_INSTALL, add_document
from installs.inputs import INSTALLS, THEN_SEPARATOR, Install, Repository, Run
from installs.platform_faults import WIDGET, application, helm_release
from installs.release_faults import chart

INTERCEPTS_OWN_OBJECTS = chart("release-admits-itself")
NAMESPACE_LAST = Install("../faults/broken-but-green/nslast.yaml")
FAILING_JOB = Install("../faults/failing-job-with-init/init.yaml")
GENERATED_CA = Install("../faults/restore-of-a-generated-ca/good", options={"namespace": "acme"})
PLACEHOLDER_CRD = Install("../faults/hook-object-of-a-new-kind/bad", options={"namespace": "acme"})
RETRY_ON_FAILURE = "{strategy: {name: RetryOnFailure}}"
_NAMESPACE = "apiVersion: v1\nkind: Namespace\nmetadata: {name: nslast}\n"
_GRANT_JOB_PERMISSION = add_document(
    "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: label}, "
    "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, "
    "subjects: [{kind: ServiceAccount, name: default, namespace: acme}]}"
)
_WIDGET_CRD, *_ = (INSTALLS / BASE_INSTALL.path).read_text().split("---\n")


def flux_repository(extra_spec=""):
    return Repository(
        {"apps.yaml": helm_release("gate", "chart", extra_spec), "chart": INTERCEPTS_OWN_OBJECTS}, ("apps.yaml",)
    )


def two_releases(sync_policy):
    """One chart, in the namespace `acme` by Flux and in `argo` by Argo CD. Both webhooks have the same name."""
    guards_its_own_namespace = INTERCEPTS_OWN_OBJECTS.edited(
        ("apiVersion: v1\nkind: Namespace\nmetadata: {name: acme}\n---\n", ""),
        ("namespace: acme", "namespace: {{ .Release.Namespace }} "),
        ("gate.acme.svc", "gate.{{ .Release.Namespace }}.svc"),
        ("{name: gate, annotations: {", "{name: {{ .Release.Name }} , annotations: {"),
        ("acme/gate", "{{ .Release.Namespace }}/gate"),
        (
            "  sideEffects: None\n",
            "  sideEffects: None\n"
            "  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace }} }}\n",
        ),
        ("{name: default, ", "{name: zebra, "),  # Argo CD sorts these kinds by name
    )
    by_argo = application("by-argo", "chart", sync_policy).replace("{namespace: acme}", "{namespace: argo}")
    apps = by_argo + helm_release("by-flux", "chart")
    return Repository({"apps.yaml": apps, "chart": guards_its_own_namespace}, ("apps.yaml",))


def with_large_crds(**options):
    """Plain Helm 4 lost the race for such a chart in 3 of 3 installs without --wait, and in 0 of 2 with it."""
    fields = {f"field{index}": {"type": "object", "properties": {"a": {"type": "string"}}} for index in range(400)}
    schema = {"openAPIV3Schema": {"type": "object", "properties": fields}}
    crds, objects = [], []
    for index in range(15):
        names = {"kind": f"Part{index}", "plural": f"part{index}s"}
        versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
        spec = {"group": "large.example", "scope": "Cluster", "names": names, "versions": versions}
        crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
        crds.append(crd | {"metadata": {"name": f"part{index}s.large.example"}})
        objects.append({"apiVersion": "large.example/v1", "kind": names["kind"], "metadata": {"name": "first"}})
    files = {
        "chart/Chart.yaml": "{apiVersion: v2, name: gate, version: 0.1.0}",
        "chart/crds/all.yaml": "\n---\n".join(map(json.dumps, crds)),
        "chart/templates/parts.yaml": "\n---\n".join(map(json.dumps, objects)),
        "chart/templates/all.yaml": BASE_INSTALL,
    }
    return Repository(files, ("chart",), options=options)


def error_ids(checked):
    return [finding.id for finding in checked.findings_at_least("error")]


@pytest.fixture(scope="module")
def retry_checks(tmp_path_factory):
    new_ca_at_each_render = GENERATED_CA.edited(
        ('(lookup "v1" "Secret" "acme" "gate-tls").data', "dict"),
        add_document(
            "{apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: acme.example/gate}, "
            "metadata: {name: late, annotations: {helm.sh/hook: post-install}}}"
        ),
    )
    runs = {
        "helm": Run(new_ca_at_each_render, "cold-start"),
        "flux": Run(flux_repository("install: {remediation: {retries: 3}}"), "cold-start"),
        "flux-retries": Run(
            flux_repository(f"install: {RETRY_ON_FAILURE}\n  upgrade: {RETRY_ON_FAILURE}"), "cold-start"
        ),
        "argo-automated": Run(two_releases("syncPolicy: {automated: {}}"), "cold-start"),
        "argo-manual": Run(two_releases(""), "cold-start"),
        "large-crds": Run(with_large_crds(), "cold-start"),
        "large-crds-by-flux": Run(with_large_crds(tool="flux"), "cold-start"),
    }
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "retried")


@pytest.mark.parametrize("name", ["helm", "flux"])
def test_a_failure_that_only_hookrace_retries_is_an_error_and_the_rest_is_tested(retry_checks, name):
    assert error_ids(retry_checks[name]) == ["install-race"]
    assert [webhook.exercised for webhook in retry_checks[name].webhooks] == [True]


def test_a_failure_that_flux_retries_is_a_warning(retry_checks):
    assert (
        retry_checks["flux-retries"].only_finding("install-race").severity,
        error_ids(retry_checks["flux-retries"]),
    ) == ("warning", [])


@pytest.mark.parametrize(("name", "argo_severity"), [("argo-automated", "warning"), ("argo-manual", "error")])
def test_each_release_of_one_chart_gets_its_own_finding(retry_checks, name, argo_severity):
    races = {race.release: race for race in retry_checks[name].findings if race.id == "install-race"}
    assert {release: (race.severity, race.server) for release, race in races.items()} == {
        "by-flux": ("error", "Deployment acme/gate"),
        "by-argo": (argo_severity, "Deployment argo/gate"),
    }
    assert "Flux" not in races["by-argo"].summary


def test_helms_race_with_its_crds_is_an_error_and_flux_has_no_such_race(retry_checks):
    by_helm = retry_checks["large-crds"]
    installs = [event for event in by_helm.variants[0].timeline if event.text.startswith("helm install release")]
    lost_the_race = len(installs) > 1  # the API server's speed decides that
    is_helm_race = ["helm-does-not-wait" in error.key for error in by_helm.findings_at_least("error")]
    assert is_helm_race == ([True] if lost_the_race else [])
    assert [webhook.exercised for webhook in by_helm.webhooks] == [True]
    assert error_ids(retry_checks["large-crds-by-flux"]) == []


@pytest.fixture(scope="module")
def order_checks(tmp_path_factory):
    wheel_crd = _WIDGET_CRD.replace("idget", "heel")
    wheel = WIDGET.replace("idget", "heel")
    namespace_first = (("---\n" + _NAMESPACE, ""), ("apiVersion: cert-manager.io/v1\nkind: Issuer", "FIRST"))
    namespace_first += (("FIRST", f"{_NAMESPACE}---\napiVersion: cert-manager.io/v1\nkind: Issuer"),)
    runs = {
        "namespace-last": Run(NAMESPACE_LAST, "drain"),
        "namespace-first": Run(NAMESPACE_LAST.edited(*namespace_first), "drain"),
        "new-kind": Run(
            BASE_INSTALL.edited(add_document(wheel_crd), add_document(wheel)).upgraded_from(BASE_INSTALL), "upgrade"
        ),
        "new-kind-then": Run(
            BASE_INSTALL.edited(add_document(wheel_crd), ("", THEN_SEPARATOR + wheel)).upgraded_from(BASE_INSTALL),
            "upgrade",
        ),
        "crd-in-templates": Run(
            chart("release-admits-itself", "good").edited(add_document(wheel_crd), add_document(wheel)), "drain"
        ),
        "placeholder-crd": Run(PLACEHOLDER_CRD, "cold-start"),
        "no-placeholder": Run(
            Install("../faults/hook-object-of-a-new-kind/good", options={"namespace": "acme"}),
            "cold-start",
        ),
        "failing-job": Run(FAILING_JOB, "drain"),
        "passing-job": Run(FAILING_JOB.edited(_GRANT_JOB_PERMISSION), "drain"),
        "restore": Run(GENERATED_CA, "restore"),
        "restore-wrong-ca": Run(
            GENERATED_CA.edited(
                ('get $data "ca.crt"', '(genCA "other" 1).Cert | b64enc'), ("CREATE, UPDATE", "UPDATE")
            ),
            "restore",
        ),
    }
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "ordered")


@pytest.mark.parametrize("name", ["namespace-first", "new-kind-then", "no-placeholder", "passing-job", "restore"])
def test_a_correct_order_gives_no_error(order_checks, name):
    assert error_ids(order_checks[name]) == []
    assert all(webhook.exercised for webhook in order_checks[name].webhooks)


@pytest.mark.parametrize(
    ("name", "finding", "part_of_key"),
    [
        ("namespace-last", "install-fails", "Namespace/nslast:namespace-comes-later"),
        ("new-kind", "upgrade-fails", "upgrade-fails:"),
        ("crd-in-templates", "install-fails", "crd-in-the-templates"),
        ("placeholder-crd", "install-fails", "crd-has-a-placeholder"),
        ("failing-job", "install-fails", "Job/label-namespace"),
        ("restore-wrong-ca", "wrong-certificate", "signed-by-another-ca"),
    ],
)
def test_a_wrong_order_gives_one_error_with_evidence(order_checks, name, finding, part_of_key):
    (error,) = order_checks[name].findings_at_least("error")
    assert (error.id, part_of_key in error.key, bool(error.evidence)) == (finding, True, True), error


def test_an_upgrade_that_adds_a_crd_and_its_object_quotes_kubectl(order_checks):
    assert "no matches for kind" in order_checks["new-kind"].only_finding("upgrade-fails").summary


def test_a_failing_job_is_blamed_on_its_container(order_checks):
    checked = order_checks["failing-job"]
    (rejection,) = evidence_of(checked.only_finding("install-fails"), checked.variants[0])
    assert rejection.data["by"] == "its own container"


def test_the_patch_removes_a_placeholder_ca_bundle_from_a_crd(order_checks):
    patch = order_checks["placeholder-crd"].only_finding("install-fails").patch
    assert patch["spec"] == {"conversion": {"webhook": {"clientConfig": {"caBundle": None}}}}


def test_an_upgrade_with_an_empty_bundle_passes_once_that_is_left_out(tmp_path):
    install = chart("placeholder-conflicts", namespace="acme").edited(("caBundle: Cg==", 'caBundle: ""'))
    checked = check_one(Run(install, "upgrade", prove=True), tmp_path, "empty-bundle")
    conflict = checked.only_finding("upgrade-fails")
    assert (conflict.patch["webhooks"][0]["clientConfig"], conflict.proved) == ({"caBundle": None}, True), conflict
