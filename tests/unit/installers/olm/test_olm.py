"""What the stand-in for OLM makes of a bundle, and how it installs that."""

import json
from pathlib import Path

import pytest
import yaml
from unit.cli.commands import invoke
from unit.installers.bench import TIMEOUT, config_map, documents_of
from unit.samples import configuration, crd, obj, rule, service, text_of, webhook, workload

from hookrace.core import events
from hookrace.core.errors import InputError, NotInstallable
from hookrace.install.plan import plan_for
from hookrace.installers.olm.tool import OLM
from hookrace.installers.reading.reader import read_release
from hookrace.installers.release_spec import ReleaseSpec

ADMISSION = {key: value for key, value in webhook().items() if key not in ("name", "clientConfig")} | {
    "type": "ValidatingAdmissionWebhook",
    "generateName": "a.example.com",
    "deploymentName": "guard",
}
CONVERSION = {"type": "ConversionWebhook", "conversionCRDs": ["widgets.example.com"]}
OWNED_CRD = {"name": "widgets.example.com", "version": "v1"}
API_SERVICE = {"group": "metrics.example.com", "version": "v1", "deploymentName": "guard", "containerPort": 8443}
OLM_PATH = "/tmp/k8s-webhook-server/serving-certs"
EXAMPLE = obj("example.com/v1", "Widget", "sample")


@pytest.fixture
def read_bundle(write_files):
    def read(install_modes=("AllNamespaces",), second_definition=None, *, server=None, shipped=(), **fields):
        second = [ADMISSION | {"generateName": "b.example.com"} | second_definition] if second_definition else []
        strategy = {
            "deployments": [{"name": "guard", "label": {"team": "a"}, "spec": (server or workload())["spec"]}],
            "permissions": [{"serviceAccountName": "operator", "rules": []}],
        }
        spec = {
            "installModes": [{"type": mode, "supported": True} for mode in install_modes],
            "install": {"strategy": "deployment", "spec": strategy},
            "webhookdefinitions": [ADMISSION, *second],
            "customresourcedefinitions": {"owned": [OWNED_CRD]},
        } | fields
        metadata = {"annotations": {"alm-examples": json.dumps([EXAMPLE, "no object"])}}
        csv = obj("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "guard.v1", metadata=metadata, spec=spec)
        other_files = {"bundle/metadata/annotations.yaml": "", "bundle/tests/a.yaml": text_of(config_map("unread"))}
        write_files(other_files | {"bundle/manifests/all.yaml": text_of(csv, crd(), *shipped)})
        return read_release(ReleaseSpec(("bundle",), "acme"))

    return read


def refusals_in(manifest):
    return {
        document.ref.name: document.origin.tool_rejection_reason
        for document in manifest.documents
        if document.origin.tool_rejection_reason
    }


def pod_template_in(manifest):
    (deployment,) = manifest.of_kind("Deployment")
    return deployment.obj["spec"]["template"]


def test_a_bundle_becomes_olms_objects_in_olms_order(read_bundle):
    manifest = read_bundle(second_definition=CONVERSION)
    assert [document.ref.kind for document in manifest.documents] == [
        *("CustomResourceDefinition", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"),
        *(
            "Service",
            "Role",
            "RoleBinding",
            "ClusterRoleBinding",
            "RoleBinding",
            "Deployment",
            "ValidatingWebhookConfiguration",
        ),
    ]
    assert {document.origin.deploy_tool for document in manifest.documents} == {OLM}
    assert {hook.service.name for hook in manifest.every_webhook} == {"guard-service"}
    assert (len(manifest.conversion_webhooks), manifest.samples) == (1, [EXAMPLE])


@pytest.mark.parametrize(
    ("modes", "watched", "role_namespaces"),
    [
        (["OwnNamespace", "AllNamespaces"], [], [""]),
        (["SingleNamespace", "OwnNamespace"], ["acme"], ["acme"]),
        (["SingleNamespace"], ["watched-by-operator"], ["acme", "watched-by-operator"]),
        (
            ["MultiNamespace"],
            ["watched-by-operator", "watched-by-operator-too"],
            ["acme", "watched-by-operator", "watched-by-operator-too"],
        ),
    ],
)
def test_the_install_mode_decides_what_the_operator_watches(read_bundle, modes, watched, role_namespaces):
    manifest = read_bundle(modes)
    selector = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": watched}]}
    assert manifest.webhooks[0].spec.get("namespaceSelector") == (selector if watched else None)
    assert pod_template_in(manifest)["metadata"]["annotations"]["olm.targetNamespaces"] == ",".join(watched)
    assert {namespace.ref.name for namespace in manifest.of_kind("Namespace")} == set(watched) - {"acme"}
    for kinds in (("Role", "ClusterRole"), ("RoleBinding", "ClusterRoleBinding")):
        refs = [document.ref for document in manifest.of_kind(*kinds)]
        assert [ref.namespace for ref in refs if ref.name == "guard-operator"] == role_namespaces


def test_the_deployment_gets_the_labels_annotations_and_variable_that_olm_adds(read_bundle):
    manifest = read_bundle(server=workload(container={"env": [{"name": "OPERATOR_CONDITION_NAME", "value": "own"}]}))
    template = pod_template_in(manifest)
    assert manifest.of_kind("Deployment")[0].obj["metadata"]["labels"] == {"team": "a", "olm.managed": "true"}
    assert template["metadata"]["annotations"]["olm.operatorNamespace"] == "acme"
    assert "alm-examples" in template["metadata"]["annotations"]
    assert template["spec"]["containers"][0]["env"] == [{"name": "OPERATOR_CONDITION_NAME", "value": "guard.v1"}]


@pytest.mark.parametrize(
    ("volume", "path", "expected_path"),
    [("webhook-cert", "/certs", "/certs"), ("own", OLM_PATH, OLM_PATH)],
    ids=["same-name", "same-path"],
)
def test_olms_certificate_replaces_the_one_that_the_bundle_mounts(read_bundle, volume, path, expected_path):
    server = workload(container={"volumeMounts": [{"name": volume, "mountPath": path}]})
    server["spec"]["template"]["spec"]["volumes"] = [{"name": volume, "secret": {"secretName": "from-kustomize"}}]
    pod = pod_template_in(read_bundle(server=server))["spec"]
    secrets = {volume["name"]: volume["secret"]["secretName"] for volume in pod["volumes"]}
    assert {mount["mountPath"]: secrets[mount["name"]] for mount in pod["containers"][0]["volumeMounts"]} == {
        "/apiserver.local.config/certificates": "guard-service-cert",
        expected_path: "guard-service-cert",
    }


def test_olm_provides_the_certificate_even_if_the_operator_may_write_webhook_configurations(read_bundle):
    binding = obj("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "admin") | {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": "acme"}],
    }
    writes = plan_for(read_bundle(shipped=[binding])).writes_by_hookrace
    assert (len(writes.secrets), [bundle.holder["kind"] for bundle in writes.bundles]) == (
        1,
        ["ValidatingWebhookConfiguration"],
    )


def test_an_owned_api_gets_one_api_service_and_a_port(read_bundle):
    manifest = read_bundle(apiservicedefinitions={"owned": [API_SERVICE | {"kind": kind} for kind in "AB"]})
    (api_service,), (generated_service,) = manifest.of_kind("APIService"), manifest.of_kind("Service")
    assert api_service.obj["spec"]["service"] == {"name": "guard-service", "namespace": "acme", "port": 8443}
    assert [port["port"] for port in generated_service.obj["spec"]["ports"]] == [8443, 443]


def test_a_definition_that_lacks_a_field_is_bad_input(read_bundle):
    with pytest.raises(InputError, match="generateName"):
        read_bundle(second_definition={"generateName": None})


@pytest.mark.parametrize(
    ("definition", "refused", "named"),
    [
        ({"rules": [rule("*", "*")]}, "b.example.com", "API group *"),
        ({"rules": [rule("subscriptions", "operators.coreos.com")]}, "b.example.com", "operators.coreos.com"),
        ({"rules": [rule("*", "admissionregistration.k8s.io")]}, "b.example.com", "webhook configurations"),
        ({"generateName": "a.example.com", "type": "MutatingAdmissionWebhook"}, "a.example.com-1", "a.example.com"),
        (CONVERSION | {"generateName": "a.example.com"}, "guard", "a.example.com"),
        (CONVERSION | {"conversionCRDs": []}, "guard", "conversionCRDs"),
        (CONVERSION | {"conversionCRDs": ["gadgets.example.com"]}, "guard", "gadgets.example.com"),
    ],
)
def test_olm_refuses_the_webhook_definitions_that_the_real_one_does(read_bundle, definition, refused, named):
    ((name, reason),) = refusals_in(read_bundle(second_definition=definition)).items()
    assert (name, named in reason) == (refused, True)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"install_modes": ["AllNamespaces", "OwnNamespace"], "second_definition": CONVERSION}, "AllNamespaces"),
        ({"install_modes": []}, "installModes"),
        ({"install_modes": ["AllNamespaces"] * 2}, "more than once"),
        ({"install": {"spec": {"deployments": [{"name": "guard", "spec": workload()["spec"]}]}}}, "strategy"),
        ({"second_definition": {"targetPort": 9443}}, "targetPort"),
        ({"minKubeVersion": "1.20"}, "three numbers"),
        ({"minKubeVersion": "1.999.0"}, "1.999.0"),
        ({"customresourcedefinitions": {"owned": [OWNED_CRD | {"version": "v2"}]}}, "version v2"),
        ({"customresourcedefinitions": {"owned": [OWNED_CRD | {"name": "gadgets.example.com"}]}}, "gadgets"),
        ({"apiservicedefinitions": {"owned": [API_SERVICE | {"deploymentName": "other"}]}}, "other"),
        ({"shipped": [workload("second")]}, "Deployment/second"),
        ({"shipped": [configuration()]}, "ValidatingWebhookConfiguration/"),
    ],
)
def test_olm_refuses_the_bundles_that_the_real_one_does(read_bundle, arguments, named):
    ((name, reason),) = refusals_in(read_bundle(**arguments)).items()
    assert (name, named in reason) == ("guard", True)


@pytest.mark.parametrize(("name", "is_refused"), [("a.b", True), ("a" * 56, True), ("a" * 55, False)])
def test_a_deployments_name_must_make_a_valid_name_for_its_service(read_bundle, name, is_refused):
    install = {"strategy": "deployment", "spec": {"deployments": [{"name": name, "spec": workload()["spec"]}]}}
    manifest = read_bundle(install=install, webhookdefinitions=[ADMISSION | {"deploymentName": name}])
    assert list(refusals_in(manifest)) == [name] * is_refused


def test_a_sound_bundle_is_refused_by_neither_version_of_olm(read_bundle):
    manifest = read_bundle(second_definition=CONVERSION, minKubeVersion="v1.20.0-0", shipped=[config_map("settings")])
    assert refusals_in(manifest) == {}
    assert ["OLM v0" in note for note in manifest.notes] == [True]


def test_a_bundle_without_deployments_is_bad_input(read_bundle):
    with pytest.raises(InputError, match=r"spec\.install\.spec\.deployments"):
        read_bundle(install={"strategy": ""})


def test_a_conversion_webhook_reaches_a_crd_that_is_given_by_another_path(read_bundle, write_files):
    read_bundle(second_definition=CONVERSION)
    csv, _ = yaml.safe_load_all(Path("bundle/manifests/all.yaml").read_text())
    write_files({"csv.yaml": text_of(csv), "crd.yaml": text_of(crd())})
    alone, together = (read_release(ReleaseSpec(paths)) for paths in [("csv.yaml",), ("crd.yaml", "csv.yaml")])
    assert (refusals_in(alone), refusals_in(together), len(together.conversion_webhooks)) == ({}, {}, 1)


@pytest.mark.parametrize("declared", [False, True])
def test_a_crd_remembers_whether_the_bundle_declared_its_conversion_webhook(read_bundle, declared):
    read_bundle(second_definition=CONVERSION)
    file = Path("bundle/manifests/all.yaml")
    csv, _ = yaml.safe_load_all(file.read_text())
    hook = {"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"name": "old", "namespace": "old"}}}
    file.write_text(text_of(csv, crd(conversion={"strategy": "Webhook", "webhook": hook}) if declared else crd()))
    (document,) = read_release(ReleaseSpec(("bundle",))).of_kind("CustomResourceDefinition")
    assert document.origin.tool_adds_conversion_webhook is not declared


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"install_modes": ["OwnNamespace"]}, "AllNamespaces"),
        ({"apiservicedefinitions": {"owned": [API_SERVICE]}}, "v1.metrics.example.com"),
        ({"customresourcedefinitions": {"required": [OWNED_CRD | {"name": "gadgets.example.com"}]}}, "gadgets"),
        ({"second_definition": {"rules": [rule("*", "olm.operatorframework.io")]}}, "olm.operatorframework.io"),
        (
            {"second_definition": {"rules": [rule("mutatingwebhookconfigurations", "admissionregistration.k8s.io")]}},
            "mutatingwebhookconfigurations",
        ),
        ({"second_definition": {"deploymentName": "other"}}, "deploymentName of b.example.com"),
    ],
)
def test_what_only_olm_v1_refuses_is_named_in_a_note(read_bundle, arguments, named):
    manifest = read_bundle(**arguments)
    (note,) = [note for note in manifest.notes if "OLM v1" in note]
    assert (named in note, refusals_in(manifest)) == (True, {})


@pytest.mark.parametrize(("dependencies", "is_noted"), [("[{type: olm.package}]", True), ("[]", False)])
def test_olm_v1_refuses_a_dependency_on_another_package(read_bundle, write_files, dependencies, is_noted):
    write_files({"bundle/metadata/dependencies.yaml": f"dependencies: {dependencies}"})
    assert any("dependencies.yaml" in note for note in read_bundle().notes) == is_noted


@pytest.mark.parametrize(("generate_name", "status"), [("a.example.com", 1), ("b.example.com", 0)])
def test_a_dry_run_fails_for_a_bundle_that_olm_refuses(read_bundle, generate_name, status):
    read_bundle(second_definition={"generateName": generate_name})
    assert invoke("check", "bundle", "--dry-run", "--offline").exit_code == status


def test_nothing_of_a_refused_bundle_is_installed(bench):
    installer = bench.installer(
        OLM, service(), *documents_of(configuration(), tool=OLM, tool_rejection_reason="not allowed")
    )
    with pytest.raises(NotInstallable, match="not allowed"):
        bench.install(installer)
    assert [error.message for error in installer.upgrade([], TIMEOUT)] == ["not allowed"]
    assert ([rejected.by for rejected in bench.events(events.ObjectRejected)], bench.kubectl_calls) == (["OLM"], [])


def test_an_upgrade_removes_what_only_the_earlier_version_had_except_crds(bench):
    earlier = bench.installer(OLM, crd(), config_map("dropped"), config_map("kept"))
    bench.install(earlier)
    assert bench.installer(OLM, config_map("kept")).upgrade([earlier], TIMEOUT) == []
    assert [request.name for request in bench.server.requests_for("delete")] == ["dropped"]


def test_an_uninstall_removes_the_webhooks_first(bench):
    converted = crd(conversion={"strategy": "Webhook", "webhook": {"clientConfig": {}}})
    bench.add(converted, service(), configuration())
    bench.installer(OLM, converted, service(), configuration()).uninstall(TIMEOUT)
    assert bench.server.objects("CustomResourceDefinition")[0]["spec"]["conversion"] == {"strategy": "None"}
    deleted = [request.kind for request in bench.server.requests_for("delete", name="guard")]
    assert deleted == ["ValidatingWebhookConfiguration", "Service"]
