"""Reading a chart with the real Helm."""

import io

import pytest
from unit.installers.declarations import GATE
from unit.samples import crd, obj, text_of

from hookrace.core.errors import InputError
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.helm.tool import HELM
from hookrace.installers.kubectl.tool import KUBECTL
from hookrace.installers.reading.reader import read_release
from hookrace.installers.release_spec import ReleaseSpec

CHART = {"chart/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}", "chart/templates/all.yaml": GATE}


def read_chart(tool=None, **helm):
    return read_release(ReleaseSpec(("chart",), tool=tool, helm=HelmOptions(**helm)))


def hook(name, events):
    return obj("v1", "ConfigMap", name, metadata={"annotations": {"helm.sh/hook": events}})


@pytest.mark.parametrize(("option", "tool"), [(None, HELM), ("kubectl", KUBECTL)])
def test_helm_installs_a_chart_unless_another_tool_is_named(write_files, option, tool):
    write_files(CHART)
    manifest = read_chart(option)
    assert {document.origin.deploy_tool for document in manifest.documents} == {tool}
    (webhook,) = manifest.webhooks
    assert webhook.file == "chart/templates/all.yaml"
    assert webhook.name in GATE.splitlines()[webhook.line - 1]


def test_a_source_comment_does_not_move_a_crd_out_of_its_folder(write_files):
    write_files(CHART | {"chart/crds/a.yaml": f"---\n# Source: other/templates/a.yaml\n{text_of(crd())}"})
    in_crds = [document.ref.kind for document in read_chart().documents if document.origin.is_in_crds_folder]
    assert in_crds == ["CustomResourceDefinition"]


def test_a_chart_is_rendered_for_the_cluster_that_will_run(write_files):
    template = (
        "apiVersion: policy/{{ if .Capabilities.APIVersions.Has `v1` }}v1beta1{{ end }}\nkind: PodDisruptionBudget\n"
        "metadata: {name: 'v{{ .Capabilities.KubeVersion.Minor }}'}\nspec: {}\n"
    )
    write_files(CHART | {"chart/templates/a.yaml": template})
    (budget,) = read_chart(kubernetes_version="1.29").of_kind("PodDisruptionBudget")
    assert (budget.ref.name, budget.obj["apiVersion"]) == ("v29", "policy/v1")


def test_a_removed_api_version_is_refused_unless_the_chart_may_have_chosen_it(write_files):
    budget = "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: a}\nspec: {}\n"
    write_files(CHART | {"chart/templates/a.yaml": budget + "# {{ .Capabilities.KubeVersion.Minor }}\n"})
    assert read_chart().of_kind("PodDisruptionBudget")
    write_files({"chart/templates/a.yaml": budget + "# {{ .Values.allowedCapabilities }}\n"})
    with pytest.raises(InputError, match=r"removed in Kubernetes 1\.25"):
        read_chart()


def test_test_hooks_are_dropped_and_copies_of_a_hook_are_joined(write_files):
    hooks = text_of(hook("a", "test"), hook("b", "pre-install"), hook("b", "pre-upgrade"))
    write_files(CHART | {"chart/templates/hooks.yaml": hooks})
    assert [document.hooks for document in read_chart().of_kind("ConfigMap")] == [["pre-install", "pre-upgrade"]]


def test_helms_piped_output_is_installed_by_helm():
    piped = io.BytesIO(f"# Source: a/templates/all.yaml\n{GATE}".encode())
    assert read_release(ReleaseSpec(("-",)), piped).documents[0].origin.deploy_tool == HELM


def test_a_failed_render_shows_no_value(write_files):
    template = '{{ fail (print "bad " .Values.a " " .Values.b " " .Values.c) }}'
    write_files(
        CHART | {"chart/templates/a.yaml": template, "chart/values.yaml": "a: Hunter1x", "v.yaml": "b: Hunter2x"}
    )
    with pytest.raises(InputError, match="bad") as error:
        read_chart(values_files=("v.yaml",), set_arguments=("c=Hunter3x",))
    assert "Hunter" not in str(error.value)


def test_a_missing_dependency_is_named_even_if_a_value_has_the_same_text(write_files):
    chart = "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: quokkadb, version: 1.0.0}]}"
    write_files(CHART | {"chart/Chart.yaml": chart, "chart/values.yaml": "engine: quokkadb"})
    with pytest.raises(InputError, match="quokkadb"):
        read_chart()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"values_files": ("https://a.example/v?token=1",)}, "names a URL"),
        ({"set_arguments": ("a=b", "hunter2")}, "number 2 has no value"),
        ({"release_name": "My Gate"}, "cannot be named"),
    ],
)
def test_a_bad_option_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        HelmOptions(**options)


@pytest.mark.parametrize(
    ("kind", "served_by"),
    [("ValidatingAdmissionPolicy", ["1.35", "1.36"]), ("MutatingAdmissionPolicy", ["1.36"])],
)
def test_a_chart_is_offered_only_the_kinds_that_its_version_of_kubernetes_serves(write_files, kind, served_by):
    condition = f"{{{{ if .Capabilities.APIVersions.Has `admissionregistration.k8s.io/v1/{kind}` }}}}"
    conditional = f"{condition}\n{text_of(obj('v1', 'Secret', 'served'))}\n{{{{ end }}}}"
    write_files(CHART | {"chart/templates/a.yaml": conditional, "chart/templates/b.yaml": text_of(crd())})
    versions = ("1.29", "1.35", "1.36")
    assert [version for version in versions if read_chart(kubernetes_version=version).of_kind("Secret")] == served_by
