"""Which tool a release gets, and that the tool gets the input as it is."""

import pytest
import yaml
from e2e import releases
from e2e.together import HERE
from unit.samples import configuration, crd, obj, rule, service, text_of, webhook, workload

from hookrace import Subject
from hookrace.core.errors import InputError
from hookrace.core.kube import describe
from hookrace.manifests.manifest import ToolName

INSTALL = (service(), workload(), configuration())


def subject_of(folder, *objects, **options):
    (folder / "install.yaml").write_text(text_of(*objects))
    return Subject.read(folder / "install.yaml", **options)


def tools_of(subject):
    return [each.tool for each in subject.installable.batches]


def test_files_go_to_kubectl_unless_another_tool_is_named(tmp_path):
    assert tools_of(subject_of(tmp_path, *INSTALL)) == [ToolName.KUBECTL]
    assert tools_of(subject_of(tmp_path, *INSTALL, tool=" Kubectl-Server-Side")) == [ToolName.SERVER_SIDE]
    with pytest.raises(InputError, match=r"--tool cannot be 'make'\. Accepted: kubectl, "):
        subject_of(tmp_path, *INSTALL, tool="make")


def test_an_object_too_large_for_an_annotation_is_applied_server_side_and_that_is_said(tmp_path):
    subject = subject_of(tmp_path, *INSTALL, crd({"type": "object", "description": "a " * 70_000}))
    assert tools_of(subject) == [ToolName.SERVER_SIDE]
    assert any("--server-side" in each for each in subject.source.notes)


def test_helm_gets_the_chart_itself_unless_kubectl_is_named(tmp_path):
    (release,) = releases.CHART.read(tmp_path).installable.batches
    assert (release.tool, release.chart) == (ToolName.HELM, HERE / releases.CHART.path)
    assert tools_of(Subject.read(HERE / releases.CHART.path, tool="kubectl")) == [ToolName.KUBECTL]


def test_hook_annotations_mean_nothing_in_plain_files(tmp_path):
    hooks = [
        obj("v1", "ConfigMap", each, "guard", metadata={"annotations": {"helm.sh/hook": each}})
        for each in ("test", "pre-install")
    ]
    (release,) = subject_of(tmp_path, *INSTALL, *hooks).installable.batches
    assert [describe(each.obj) for each in release.documents] == list(map(describe, (*INSTALL, *hooks)))


def chart_in(folder, files):
    files |= {"Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}", "templates/all.yaml": text_of(*INSTALL)}
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_a_source_comment_does_not_move_a_crd_out_of_its_folder(tmp_path):
    chart = chart_in(tmp_path, {"crds/a.yaml": f"---\n# Source: other/templates/a.yaml\n{text_of(crd())}"})
    (definition,) = Subject.read(chart).source.manifest.of_kind("CustomResourceDefinition")
    assert definition.origin.in_crds


@pytest.mark.parametrize("version", ["1.29", "1.35"])
def test_a_chart_is_rendered_for_the_version_that_will_run(tmp_path, version):
    asks = "v{{ .Capabilities.KubeVersion.Minor }}-{{ .Capabilities.APIVersions.Has `policy/v1beta1` }}"
    chart = chart_in(tmp_path, {"templates/a.yaml": f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {asks}\n"})
    (asked,) = Subject.read(chart, kubernetes=version).source.manifest.of_kind("ConfigMap")
    assert asked.obj["metadata"]["name"].startswith(f"v{version[2:]}-")


def bundle(folder, modes, **definition):
    served = {key: each for key, each in webhook().items() if key not in ("name", "clientConfig")}
    served |= {"type": "ValidatingAdmissionWebhook", "generateName": "a.example.com", "deploymentName": "guard"}
    spec = {
        "installModes": [{"type": each, "supported": True} for each in modes],
        "install": {"strategy": "deployment", "spec": {"deployments": [{"name": "guard", "spec": workload()["spec"]}]}},
        "webhookdefinitions": [served, *([served | definition] if definition else [])],
    }
    csv = obj("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "guard.v1", spec=spec)
    return subject_of(folder, crd(), csv, namespace="acme").source.manifest


def test_olm_keeps_an_own_namespace_operator_to_its_namespace(tmp_path):
    own, everywhere = (bundle(tmp_path, [each]).webhooks[0].spec for each in ("OwnNamespace", "AllNamespaces"))
    assert own["namespaceSelector"] == {"matchLabels": {"kubernetes.io/metadata.name": "acme"}}
    assert "namespaceSelector" not in everywhere


CONVERTS = {"type": "ConversionWebhook", "conversionCRDs": ["widgets.example.com"]}


@pytest.mark.parametrize(
    ("modes", "definition", "why"),
    [
        (["AllNamespaces"], {}, ""),
        (["AllNamespaces"], {"rules": [rule("*", "*")]}, "the group *"),
        (["AllNamespaces"], {"rules": [rule("subscriptions", "operators.coreos.com")]}, "operators.coreos.com"),
        (["AllNamespaces"], CONVERTS, ""),
        (["AllNamespaces", "OwnNamespace"], CONVERTS, "conversion webhook only if"),
    ],
)
def test_olm_refuses_what_the_real_one_does(tmp_path, modes, definition, why):
    refusals = [each.origin.refused for each in bundle(tmp_path, modes, **definition).documents if each.origin.refused]
    assert [why in each for each in refusals] == ([True] if why else [])


def test_olm_mounts_the_certificate_in_both_places(tmp_path):
    (server,) = bundle(tmp_path, ["AllNamespaces"]).of_kind("Deployment")
    assert "/apiserver.local.config/certificates" in yaml.safe_dump(server.obj)
    assert "/tmp/k8s-webhook-server/serving-certs" in yaml.safe_dump(server.obj)
