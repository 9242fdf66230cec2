"""An install of several releases, given as tables, as Python objects, or as GitOps declarations."""

import subprocess
from pathlib import Path

import pytest
from unit.installers.declarations import GATE, SETTINGS_CHART, application, helm_release, settings
from unit.samples import crd, empty_image, obj, text_of, workload

from hookrace import Release, Subject
from hookrace.checks.loaded_check import load_check
from hookrace.core.config import load_check_configs
from hookrace.core.errors import InputError

ROOT = Path(__file__).parents[3]
TABLE = '[[release]]\nname = "gate"\nmanifests = "gate.yaml"\n'
CA_INJECTION = ", annotations: {cert-manager.io/inject-ca-from: acme/gate}"


@pytest.fixture
def gate_with_certificate():
    """Return a sound install whose certificate comes from cert-manager."""
    return (ROOT / "tests/installs/cases/pdb-blocks-drain/good.yaml").read_text()


@pytest.fixture
def read_releases(write_files):
    """Return a function that reads one release for each text that it is given."""

    def read(**texts):
        write_files({f"{name}.yaml": text for name, text in texts.items()})
        return Subject.read(releases=[Release(name, f"{name}.yaml") for name in texts])

    return read


def batches_of(subject):
    return [(batch.release.name, batch.deploy_tool.name, batch.stage) for batch in subject.install.batches]


def objects_of_kind(subject, kind):
    return [document for document in subject.documents if document["kind"] == kind]


def test_each_release_has_its_own_namespace_values_and_tool(write_files):
    write_files(SETTINGS_CHART | {"gate.yaml": GATE, "v.yaml": "a: file"})
    subject = Subject.read(
        releases=[
            Release("gate", "gate.yaml", tool="kubectl-server-side"),
            Release("one", "chart", namespace="first", values=["v.yaml"]),
            Release("two", "chart", namespace="second", helm_set=["a=set"], tool="argocd"),
        ]
    )
    one, two = objects_of_kind(subject, "ConfigMap")
    assert (one["metadata"]["namespace"], '"a":"file"' in one["data"]["values"]) == ("first", True)
    assert (two["metadata"]["namespace"], '"a":"set"' in two["data"]["values"]) == ("second", True)
    assert batches_of(subject) == [("gate", "kubectl-server-side", 0), ("one", "helm", 2), ("two", "argocd", 4)]
    upgraded = objects_of_kind(subject.rendered_for_upgrade(None), "ConfigMap")
    assert [rendered["data"]["upgrade"] for rendered in upgraded] == ["true", "false"]


def test_a_kind_that_an_earlier_release_defines_as_cluster_scoped_gets_no_namespace(read_releases):
    widget = text_of(obj("example.com/v1", "Widget", "first"))
    subject = read_releases(gate=f"{GATE}---\n{text_of(crd(scope='Cluster'))}", app=widget)
    assert objects_of_kind(subject, "Widget")[0]["metadata"] == {"name": "first"}


def test_each_tool_gets_its_own_version_of_a_namespace_that_releases_share(read_releases):
    plain = obj("v1", "Namespace", "guard")
    labelled = obj("v1", "Namespace", "guard", metadata={"labels": {"team": "a"}})
    subject = read_releases(gate=f"{text_of(plain)}---\n{GATE}", app=text_of(labelled))
    assert [batch.documents[0].obj for batch in subject.install.batches] == [plain, labelled]


def test_what_another_release_may_write_hides_no_missing_bundle(read_releases, gate_with_certificate):
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}
    role = text_of(obj("rbac.authorization.k8s.io/v1", "ClusterRole", "mighty", rules=[rule]))
    without_bundle = gate_with_certificate.replace(CA_INJECTION, "")
    assert len(read_releases(gate=without_bundle, other=role).install.plan.misconfigurations) == 1
    assert not read_releases(gate=f"{without_bundle}---\n{role}").install.plan.misconfigurations


@pytest.mark.parametrize("is_real", [True, False])
def test_a_cert_manager_that_really_runs_replaces_the_stand_in(write_files, tmp_path, gate_with_certificate, is_real):
    crds = (ROOT / "fixtures/issuer/crds.yaml").read_text()
    write_files({"gate.yaml": gate_with_certificate, "cm.yaml": f"{crds}\n---\n{text_of(workload())}"})
    images = [empty_image(tmp_path, "example.com/team/guard:1")] if is_real else []
    subject = Subject.read(releases=[Release("cm", "cm.yaml", images=images), Release("gate", "gate.yaml")])
    assert subject.install.plan.runs_own_cert_manager == is_real


def test_an_object_too_large_for_an_annotation_is_applied_server_side_with_a_note(read_releases):
    subject = read_releases(gate=f"{GATE}---\n{text_of(crd({'type': 'object', 'description': '<' * 25_000}))}")
    assert batches_of(subject) == [("gate", "kubectl-server-side", 0)]
    assert any("--server-side" in note for note in subject.install.notes)


@pytest.mark.parametrize(
    ("settings_text", "flags", "cause"),
    [
        ('[[release]]\nname = "gate"', {}, "release.1.manifests: Field required"),
        (TABLE + "[[release]]\nmanifests = []", {}, "release.2.name: Field required"),
        (TABLE + 'namspace = "a"', {}, "no setting release.1.namspace. Did you mean namespace"),
        (TABLE + "values = 3", {}, "release.1.values: Input should be a valid list"),
        (TABLE.replace("[[release]]", "[release]"), {}, r"Write each release as \[\[release\]\]"),
        ("release = 3", {}, "release: Input should be a valid string"),
        (TABLE * 2, {}, "two releases are named 'gate'"),
        (TABLE.replace('"gate"', '"My Gate"'), {}, "cannot be named 'My Gate'"),
        (TABLE.replace('"gate.yaml"', "[]"), {}, "in the release gate: `manifests` is empty"),
        (TABLE.replace("gate.yaml", "gone.yaml"), {}, "in the release gate: gone.yaml: No such file"),
        (TABLE + 'tool = "puppet"', {}, "in the release gate: --tool cannot be 'puppet'"),
        (TABLE + 'helm-set = "a=b"', {}, "in the release gate: --helm-set applies only to a Helm chart"),
        ('manifests = "gate.yaml"\n' + TABLE, {}, "has both manifests and"),
        (TABLE, {"helm_set": ["a=b"]}, "--helm-set does not say which release"),
        (TABLE, {"release": "a"}, "--release names a single chart"),
        (TABLE, {"nodes": 0}, "--nodes cannot be 0"),
        (TABLE, {"nodes": 5000}, "--nodes 5000 is more than this machine can run"),
        (TABLE, {"only": ["node-loss"]}, "Add --nodes 2"),
    ],
)
def test_bad_settings_are_refused_before_any_cluster(write_files, settings_text, flags, cause):
    write_files({"gate.yaml": GATE, "hookrace.toml": settings_text})
    with pytest.raises(InputError, match=cause):
        load_check(*load_check_configs(**flags))


def test_declared_releases_get_their_controllers_and_a_source_of_declarations_alone_is_no_release(write_files):
    children = helm_release("app", "chart", "dependsOn: [{name: first}]") + helm_release("first", "chart")
    declarations = {"root.yaml": application("gate", "gate") + application("parent", "apps"), "apps/a.yaml": children}
    write_files(SETTINGS_CHART | declarations | {"gate/a.yaml": GATE.replace("- pods", "- configmaps")})
    assert batches_of(Subject.read("root.yaml")) == [
        ("gate", "argocd", 0),
        ("first", "flux-helm", 0),
        ("app", "flux-helm", 2),
    ]


def test_from_a_revision_reads_the_declarations_of_that_revision(write_files):
    write_files({"apps/a.yaml": application("gate", "old"), "old/a.yaml": f"{GATE}---\n{settings('then')}"})
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"]):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)
    write_files({"apps/a.yaml": application("gate", "new"), "new/a.yaml": GATE, "old/a.yaml": ""})
    subject = Subject.read("apps", from_=["git:HEAD"])
    assert [len(objects_of_kind(version, "ConfigMap")) for version in (subject.earlier, subject)] == [1, 0]
