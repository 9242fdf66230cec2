"""What the stand-in for OLM makes of a bundle, and how it installs that."""

import json

import pytest
from unit.installers.bench import TIMEOUT, config_map, documents_of
from unit.samples import configuration, crd, obj, rule, service, text_of, webhook, workload

from hookrace.core import events
from hookrace.core.errors import InputError, NotInstallable
from hookrace.installers.olm.tool import OLM
from hookrace.installers.reading.reader import read_release
from hookrace.installers.release_spec import ReleaseSpec

ADMISSION = {key: value for key, value in webhook().items() if key not in ("name", "clientConfig")} | {
    "type": "ValidatingAdmissionWebhook",
    "generateName": "a.example.com",
    "deploymentName": "guard",
}
CONVERSION = {"type": "ConversionWebhook", "conversionCRDs": ["widgets.example.com"]}
EXAMPLE = obj("example.com/v1", "Widget", "sample")


@pytest.fixture
def read_bundle(write_files):
    def read(install_modes=("AllNamespaces",), second_definition=None):
        strategy = {
            "deployments": [{"name": "guard", "spec": workload()["spec"]}],
            "permissions": [{"serviceAccountName": "operator", "rules": []}],
        }
        spec = {
            "installModes": [{"type": mode, "supported": True} for mode in install_modes],
            "install": {"strategy": "deployment", "spec": strategy},
            "webhookdefinitions": [ADMISSION, ADMISSION | second_definition] if second_definition else [ADMISSION],
        }
        metadata = {"annotations": {"alm-examples": json.dumps([EXAMPLE, "no object"])}}
        csv = obj("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "guard.v1", metadata=metadata, spec=spec)
        other_files = {"bundle/metadata/annotations.yaml": "", "bundle/tests/a.yaml": text_of(config_map("unread"))}
        write_files(other_files | {"bundle/manifests/all.yaml": text_of(csv, crd())})
        return read_release(ReleaseSpec(("bundle",), "acme"))

    return read


def test_a_bundle_becomes_olms_objects_in_olms_order(read_bundle):
    manifest = read_bundle(second_definition=CONVERSION)
    assert [document.ref.kind for document in manifest.documents] == [
        *("CustomResourceDefinition", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"),
        *("Service", "Deployment", "ValidatingWebhookConfiguration"),
    ]
    assert {document.origin.deploy_tool for document in manifest.documents} == {OLM}
    assert {hook.service.name for hook in manifest.every_webhook} == {"guard-service"}
    assert (len(manifest.conversion_webhooks), manifest.samples) == (1, [EXAMPLE])


def test_an_operator_for_its_own_namespace_sees_only_that(read_bundle):
    own, everywhere = (read_bundle([mode]).webhooks[0].spec for mode in ("OwnNamespace", "AllNamespaces"))
    assert own["namespaceSelector"] == {"matchLabels": {"kubernetes.io/metadata.name": "acme"}}
    assert "namespaceSelector" not in everywhere


@pytest.mark.parametrize(
    ("mode", "kind", "namespace"), [("OwnNamespace", "Role", "acme"), ("AllNamespaces", "ClusterRole", "")]
)
def test_namespaced_permissions_are_cluster_wide_only_for_all_namespaces(read_bundle, mode, kind, namespace):
    role, binding = read_bundle([mode]).of_kind("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")
    assert (role.ref.kind, role.ref.namespace, binding.ref.namespace) == (kind, namespace, namespace)
    assert (binding.ref.kind, binding.obj["roleRef"]["kind"]) == (f"{kind}Binding", kind)


def test_the_certificate_is_mounted_in_both_places(read_bundle):
    (server,) = read_bundle().of_kind("Deployment")
    (container,) = server.obj["spec"]["template"]["spec"]["containers"]
    assert {mount["mountPath"] for mount in container["volumeMounts"]} == {
        "/apiserver.local.config/certificates",
        "/tmp/k8s-webhook-server/serving-certs",
    }


def test_a_definition_that_lacks_a_field_is_bad_input(read_bundle):
    with pytest.raises(InputError, match="generateName"):
        read_bundle(second_definition={"generateName": None})


@pytest.mark.parametrize(
    ("install_modes", "definition", "refused"),
    [
        (["AllNamespaces"], {"rules": [rule("*", "*")]}, ["a.example.com-1"]),
        (["AllNamespaces"], {"rules": [rule("subscriptions", "operators.coreos.com")]}, ["a.example.com-1"]),
        (["AllNamespaces"], {"rules": [rule("*", "admissionregistration.k8s.io")]}, ["a.example.com-1"]),
        (["AllNamespaces"], CONVERSION, []),
        (["AllNamespaces", "OwnNamespace"], CONVERSION, ["guard"]),
    ],
)
def test_olm_refuses_what_the_real_one_does(read_bundle, install_modes, definition, refused):
    documents = read_bundle(install_modes, definition).documents
    assert [document.ref.name for document in documents if document.origin.tool_rejection_reason] == refused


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
