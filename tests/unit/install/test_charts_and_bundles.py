"""Reading charts, earlier releases, OLM bundles and what a server registers. The charts go through the real Helm."""

import io
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from installs.release_faults import helm_3
from unit.install.sample_installs import INSTALLS
from unit.samples import read_manifests

from hookrace import Subject
from hookrace.core.errors import InputError
from hookrace.machine import helm_binary

CASES = INSTALLS / "cases"
PLAIN = CASES / "pdb-blocks-drain/good.yaml"
CSV = CASES / "olm-bundle/csv.yaml"


@pytest.fixture
def chart(tmp_path):
    return shutil.copytree(CASES / "helm-uninstall-order/good", tmp_path / "chart")


def the(kind, subject):
    (found,) = [document for document in subject.documents if document["kind"] == kind]
    return found


def image_of(subject):
    return the("Deployment", subject)["spec"]["template"]["spec"]["containers"][0]["image"]


@pytest.mark.parametrize("binary", [lambda: None, helm_3], ids=["pinned", "helm-3"])
def test_values_reach_the_chart_in_helms_order(chart, tmp_path, binary):
    (values := tmp_path / "my values.yaml").write_text("image: from-file\n")
    assert image_of(Subject.read(chart, values=[values], helm_bin=binary())) == "from-file"
    assert image_of(Subject.read(chart, values=[values], helm_set=["image=set"], helm_bin=binary())) == "set"


def test_the_release_and_the_namespace_reach_the_chart(chart):
    (chart / "templates/name.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }"
    )
    metadata = the("ConfigMap", Subject.read(chart, release="mine", namespace="ours"))["metadata"]
    assert metadata == {"name": "mine", "namespace": "ours"}


def test_a_webhook_is_placed_in_its_template(chart):
    (webhook,) = read_manifests([str(chart)]).webhooks
    assert Path(webhook.file) == chart / "templates/all.yaml"
    assert Path(webhook.file).read_text().splitlines()[webhook.line - 1] == "- name: demo.example.test"


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("templates/bad.yaml", '{{ required "set the colour" .Values.colour }}', "set the colour"),
        ("templates/bad.yaml", "{{ if }}", "bad.yaml:1"),
        (
            "Chart.yaml",
            "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: cache, version: 1.0.0}]}",
            "(?s)cache.*a repository",
        ),
    ],
)
def test_a_chart_that_does_not_render_is_refused_and_left_as_it_was(chart, file, text, cause):
    (chart / file).write_text(text)
    before = sorted(chart.rglob("*"))
    with pytest.raises(InputError, match=cause):
        Subject.read(chart)
    assert sorted(chart.rglob("*")) == before


@pytest.mark.parametrize("alias", ["", "renamed"])
@pytest.mark.parametrize("packed", [(), ("subchart",), ("subchart", "parent")])
def test_an_object_of_a_subchart_is_located_in_its_template(chart, tmp_path, packed, alias):
    def pack(folder):
        archive = Path(shutil.make_archive(str(folder), "gztar", folder.parent, folder.name))
        shutil.rmtree(folder)
        return archive.rename(folder.with_suffix(".tgz"))

    (expected,) = Subject.read(chart).install.webhooks
    metadata = yaml.safe_load((chart / "Chart.yaml").read_text())
    dependency = {"name": metadata["name"], "version": metadata["version"], "alias": alias}
    subchart = shutil.copytree(chart, tmp_path / "parent/charts" / metadata["name"])
    parent = tmp_path / "parent"
    (parent / "Chart.yaml").write_text(
        yaml.safe_dump({"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [dependency]})
    )
    subchart = pack(subchart) if "subchart" in packed else subchart
    parent = pack(parent) if "parent" in packed else parent
    (webhook,) = Subject.read(parent).install.webhooks
    assert (webhook.file, webhook.line) == (f"{parent}/charts/{subchart.name}/templates/all.yaml", expected.line)


def test_helms_piped_output_is_helms_and_a_plain_file_is_not(chart):
    def tools(text):
        return {
            document.origin.deploy_tool.name for document in read_manifests(["-"], stdin=io.BytesIO(text)).documents
        }

    rendered = subprocess.run([helm_binary.find(None), "template", chart], capture_output=True, check=True).stdout
    assert (tools(rendered), tools(PLAIN.read_bytes())) == ({"helm"}, {"kubectl"})


def test_crds_alone_are_an_input_only_to_an_upgrade():
    before, after = (INSTALLS / f"manifests/schemas-{version}.yaml" for version in ("before", "after"))
    assert Subject.read(after, from_=[before]).lacks("webhook")
    with pytest.raises(InputError, match="only an upgrade of CRDs"):
        Subject.read(after)


def test_a_cluster_service_version_becomes_a_server_and_its_configuration():
    subject = Subject.read(CSV, namespace="operators")
    (webhook,) = subject.install.manifest.webhooks
    assert webhook.spec["clientConfig"]["service"] == {"name": "demo-service", "namespace": "operators", "port": 443}
    assert the("Service", subject)["spec"]["selector"] == {"app": "demo"}
    assert "generateName: demo.example.test" in CSV.read_text().splitlines()[webhook.line - 1]


def test_the_certificate_that_olm_mounts_is_no_sign_of_controller_runtime():
    (server,) = Subject.read(CSV).install.servers
    assert not server.lifecycle.immediate_shutdown_reason


def test_a_definition_without_its_deployment_is_refused(tmp_path):
    (file := tmp_path / "csv.yaml").write_text(CSV.read_text().replace("deploymentName: demo, ", ""))
    with pytest.raises(InputError, match=r"csv.yaml:\d+: .*deploymentName is missing"):
        Subject.read(file)


def test_what_a_server_registers_comes_after_the_install():
    install, dump = CASES / "self-registered/bad.yaml", CASES / "self-registered/runtime-dump.yaml"
    *rest, last = Subject.read(install, registered=dump).install.manifest.documents
    assert (last.origin.deploy_tool.name, last.file) == ("server", str(dump))
    assert all(document.stage < last.stage for document in rest)
    with pytest.raises(InputError, match="contains no webhook configuration"):
        Subject.read(PLAIN, registered=install)
