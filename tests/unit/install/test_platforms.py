"""Several releases, as tables, as Python objects, and as Argo CD's and Flux's objects."""

import shlex
import subprocess

import pytest
from e2e.faults import SOUND
from e2e.platforms import WIDGET, application, gate, helm_release, kustomization, platform
from e2e.releases import CHART
from e2e.together import HERE, Repository
from unit.samples import empty_image, obj, text_of, workload

from hookrace import Release, Subject
from hookrace.checks import Request
from hookrace.checks.check_request import releases_in
from hookrace.core.config import SettingsFile
from hookrace.core.errors import InputError

GATE = (HERE / SOUND.path).read_text()
SETTINGS_CHART = {
    "chart/Chart.yaml": "{apiVersion: v2, name: settings, version: 0.1.0}",
    "chart/values.yaml": "{a: chart, b: chart, c: chart, d: chart}",
    "chart/templates/all.yaml": (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '{{ .Release.Name }}'}\n"
        "data: {values: '{{ toJson .Values }}', upgrade: '{{ .Release.IsUpgrade }}'}\n"
    ),
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(tmp_path, files, *paths, **options):
    Repository(files).write(tmp_path)
    return Subject.read(*paths or ["apps.yaml"], **options)


def batches_of(subject):
    return [(each.release.name, each.tool, each.stage) for each in subject.installable.batches]


def the(subject, kind):
    (found,) = [each for each in subject.documents if each["kind"] == kind]
    return found


def test_each_release_has_its_own_namespace_values_and_tool(tmp_path):
    Repository({**SETTINGS_CHART, "gate.yaml": GATE, "v.yaml": "a: file"}).write(tmp_path)
    subject = Subject.read(
        releases=[
            Release("gate", "gate.yaml", tool="kubectl-server-side"),
            Release("one", "chart", namespace="first", values=["v.yaml"]),
            Release("two", "chart", namespace="second", helm_set=["a=set"], tool="argocd"),
        ]
    )
    maps = [each for each in subject.documents if each["kind"] == "ConfigMap"]
    assert [(*each["metadata"].values(), each["data"]["values"][:11]) for each in maps] == [
        ("one", "first", '{"a":"file"'),
        ("two", "second", '{"a":"set",'),
    ]
    assert batches_of(subject) == [("gate", "kubectl-server-side", 0), ("one", "helm", 2), ("two", "argocd", 4)]
    upgraded = subject.as_an_upgrade(None).documents
    assert [each["data"]["upgrade"] for each in upgraded if each["kind"] == "ConfigMap"] == ["true", "false"]


def test_only_the_release_in_focus_is_at_its_earlier_one(tmp_path):
    files = {f"{name}-{at}.yaml": gate(name, "app").replace(":1\n", f":{at}\n") for name in ("a", "b") for at in (1, 2)}
    Repository(files).write(tmp_path)
    subject = Subject.read(releases=[Release(each, f"{each}-2.yaml", from_=[f"{each}-1.yaml"]) for each in "ab"])

    def images(one):
        return [
            each["spec"]["template"]["spec"]["containers"][0]["image"][-3:]
            for each in one.documents
            if each["kind"] == "Deployment"
        ]

    assert [images(each.earlier) for each in (subject.at("a"), subject.at("b"), subject)] == [
        ["a:1", "b:2"],
        ["a:2", "b:1"],
        ["a:1", "b:1"],
    ]
    with pytest.raises(InputError, match=r"no release 'c'\. Accepted: a, b"):
        subject.at("c")


def test_a_kind_that_an_earlier_release_defines_as_cluster_scoped_gets_no_namespace(tmp_path):
    subject = platform(gate=GATE.replace("Namespaced", "Cluster"), app=WIDGET.replace(", namespace: acme", "")).read(
        tmp_path
    )
    assert the(subject, "Widget")["metadata"] == {"name": "first"}


def test_each_tool_gets_a_namespace_that_releases_share_and_other_differences_are_refused(tmp_path):
    labelled = "{apiVersion: v1, kind: Namespace, metadata: {name: acme, labels: {team: a}}}"
    subject = platform(gate=GATE, app=labelled).read(tmp_path)
    written = [
        each.obj["metadata"]
        for batch in subject.installable.batches
        for each in batch.documents
        if each.obj["kind"] == "Namespace"
    ]
    assert written == [{"name": "acme"}, {"name": "acme", "labels": {"team": "a"}}]
    with pytest.raises(InputError, match="the releases gate and other both have Deployment/gate"):
        platform(gate=GATE, other=GATE.replace("replicas: 1", "replicas: 2")).read(tmp_path)


def test_what_another_release_may_write_hides_no_missing_bundle(tmp_path):
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}
    mighty = text_of(obj("rbac.authorization.k8s.io/v1", "ClusterRole", "mighty", rules=[rule]))
    bare = GATE.replace(", annotations: {cert-manager.io/inject-ca-from: acme/gate}", "")
    subjects = platform(gate=bare, other=mighty), platform(gate=f"{bare}---\n{mighty}")
    assert [len(each.read(tmp_path).installable.plan.contradictions) for each in subjects] == [1, 0]


@pytest.mark.parametrize("is_real", [True, False])
def test_a_cert_manager_release_that_really_runs_takes_the_issuers_place(tmp_path, is_real):
    definitions = (HERE.parents[1] / "fixtures/issuer/crds.yaml").read_text()
    Repository({"gate.yaml": GATE, "cm.yaml": f"{definitions}\n---\n{text_of(workload())}"}).write(tmp_path)
    images = [empty_image(tmp_path, "example.com/team/guard:1")] if is_real else []
    subject = Subject.read(releases=[Release("cm", "cm.yaml", images=images), Release("gate", "gate.yaml")])
    (server,) = subject.installable.servers
    assert (subject.installable.plan.brings_issuer, server.sources, server.real) == (
        is_real,
        {"own" if is_real else "cert-manager"},
        False,
    )


def test_releases_from_python_are_replayed_from_a_saved_file_that_no_report_spells_out(tmp_path):
    Repository({**SETTINGS_CHART, "gate.yaml": GATE}).write(tmp_path)
    subject = Subject.read(releases=[Release("gate", "gate.yaml"), Release("app", "chart", helm_set=['a=s3cret "é"'])])
    paths, (flag, file) = subject.source.for_a_replay
    again = Subject.read(releases=releases_in(SettingsFile.find(file).read()))
    assert (paths, flag, "s3cret" in subject.source.name + repr(subject)) == ([], "--config", False)
    assert again.documents == subject.documents


TABLE = '[[release]]\nname = "gate"\nmanifests = "gate.yaml"\n'


@pytest.mark.parametrize(
    ("settings", "flags", "said"),
    [
        ('[[release]]\nname = "gate"', {}, "release.1.manifests: Field required"),
        (TABLE + "[[release]]\nmanifests = []", {}, "release.2.name: Field required"),
        (TABLE + 'namspace = "a"', {}, "no setting release.1.namspace. Did you mean namespace"),
        (TABLE + "values = 3", {}, "release.1.values: Input should be a valid list"),
        (TABLE.replace("[[release]]", "[release]"), {}, r"Write each release as \[\[release\]\]"),
        ("release = 3", {}, "release: Input should be a valid string"),
        (TABLE * 2, {}, "two releases are named 'gate'"),
        (TABLE.replace('"gate"', '"My Gate"'), {}, "cannot be named 'My Gate'"),
        (TABLE.replace('"gate.yaml"', "[]"), {}, "in the release gate: it has no manifests"),
        (TABLE.replace("gate.yaml", "gone.yaml"), {}, "in the release gate: gone.yaml: No such file"),
        (TABLE + 'tool = "puppet"', {}, "in the release gate: --tool cannot be 'puppet'"),
        (TABLE + 'helm-set = "a=b"', {}, "in the release gate: --helm-set goes with a chart"),
        ('manifests = "gate.yaml"\n' + TABLE, {}, "has both manifests and"),
        (TABLE, {"helm_set": ["a=b"]}, "--helm-set does not say which release"),
        (TABLE, {"release": "a"}, "--release goes with one chart"),
        (TABLE, {"nodes": 0}, "--nodes cannot be 0"),
        (TABLE, {"nodes": 5000}, "--nodes 5000 is more than this machine holds"),
        (TABLE, {"only": ["node-loss"]}, "Add --nodes 2"),
    ],
)
def test_bad_settings_are_refused_before_any_cluster(tmp_path, settings, flags, said):
    Repository({"gate.yaml": GATE, "hookrace.toml": settings}).write(tmp_path)
    with pytest.raises(InputError, match=said):
        Request(SettingsFile.find(None).read().of_profiles(None, **flags))


def test_the_paths_of_a_table_count_from_its_file(tmp_path):
    Repository({"deploy/gate.yaml": GATE, "deploy/hookrace.toml": TABLE}).write(tmp_path)
    options = SettingsFile.find("deploy/hookrace.toml").read()
    assert [each.manifests for each in releases_in(options)] == [["deploy/gate.yaml"]]
    assert releases_in(options.under(manifests=["other.yaml"])) == []


def test_sync_waves_under_another_tool_are_named(tmp_path):
    waves = HERE / "cases/sync-waves/good.yaml"
    notes = [" ".join(Subject.read(waves, tool=tool).source.notes) for tool in (None, "flux", "argocd")]
    assert ["pass --tool argocd" in each for each in notes] == [True, True, False]


def test_applications_go_in_by_their_waves_and_those_of_one_wave_together(tmp_path):
    apps = application("late", "late", wave=2) + application("gate", "gate") + application("beside", "beside")
    files = {"gate/a.yaml": GATE, "late/a.yaml": WIDGET, "beside/a.yaml": WIDGET.replace("first", "second")}
    subject = read(tmp_path, {"root.yaml": application("root", "apps"), "apps/all.yaml": apps, **files}, "root.yaml")
    assert batches_of(subject) == [("gate", "argocd", 0), ("beside", "argocd", 0), ("late", "argocd", 2)]
    assert batches_of(Subject.read(".")) == batches_of(subject)  # which holds the sources too


def test_an_application_takes_only_the_files_that_argo_cd_would(tmp_path):
    files = {"gate/a.yaml": GATE, "gate/b.yml": WIDGET, "gate/below/c.yaml": WIDGET.replace("first", "second")}

    def widgets(directory):
        app = application("gate", f"gate, directory: {directory}")
        return [
            each["metadata"]["name"]
            for each in read(tmp_path, {"apps.yaml": app, **files}).documents
            if each["kind"] == "Widget"
        ]

    assert [widgets(each) for each in ("{}", "{recurse: true}", "{recurse: true, exclude: '{b.yml,none}'}")] == [
        ["first"],
        ["first", "second"],
        ["second"],
    ]


def test_an_applications_values_come_in_argo_cds_order_and_stay_private(tmp_path):
    helm = (
        "chart, helm: {releaseName: mine, valueFiles: [more.yaml], valuesObject: {b: inline-s3cret, c: inline}, "
        "parameters: [{name: c, value: 'x,y'}, {name: d, value: 1, forceString: true}]}"
    )
    apps = application("gate", "gate") + application("app", helm)
    subject = read(
        tmp_path, {"apps.yaml": apps, "gate/a.yaml": GATE, "chart/more.yaml": "{a: file, b: file}", **SETTINGS_CHART}
    )
    found = the(subject, "ConfigMap")
    assert found["metadata"] == {"name": "mine", "namespace": "acme"}
    assert found["data"]["values"] == '{"a":"file","b":"inline-s3cret","c":"x,y","d":"1"}'
    assert "s3cret" not in subject.source.private_values.hide("inline-s3cret") + shlex.join(
        subject.source.for_a_replay[1]
    )


def test_a_helm_release_is_installed_by_helm_after_what_it_depends_on(tmp_path):
    more = (
        "dependsOn: [{name: gate}]\n  targetNamespace: apps\n  values: {b: inline}\n"
        "  valuesFrom: [{kind: ConfigMap, name: v}, {kind: Secret, name: gone, optional: true}]"
    )
    values = text_of(obj("v1", "ConfigMap", "v", "acme", data={"values.yaml": "{a: map, b: map}"}))
    apps = helm_release("app", "./chart", more) + helm_release("gate", "gate") + values
    subject = read(tmp_path, {"apps.yaml": apps, "gate": CHART, **SETTINGS_CHART})
    (rendered,) = [each for each in subject.documents if each["metadata"] == {"name": "apps-app", "namespace": "apps"}]
    assert rendered["data"]["values"].startswith('{"a":"map","b":"inline","c":"chart"')
    assert batches_of(subject) == [("manifests", "kubectl", 0), ("gate", "flux-helm", 0), ("app", "flux-helm", 2)]


@pytest.mark.parametrize(("more", "stage"), [("wait: true", 2), ("healthChecks: [{name: gate}]", 2), ("", 0)])
def test_depends_on_waits_only_for_a_kustomization_that_waits(tmp_path, more, stage):
    apps = kustomization("app", "app", "dependsOn: [{name: gate}]") + kustomization("gate", "./gate", more)
    subject = read(tmp_path, {"apps.yaml": apps, "gate/a.yaml": GATE, "app/a.yaml": WIDGET})
    assert batches_of(subject) == [("gate", "flux", 0), ("app", "flux", stage)]


def test_the_layout_of_fluxs_bootstrap_is_read_once(tmp_path, kustomize):
    files = {
        "clusters/prod/flux-system/sync.yaml": kustomization("flux-system", "./clusters/prod"),
        "clusters/prod/infra.yaml": kustomization("gate", "./infra/prod", "wait: true"),
        "infra/prod/kustomization.yaml": "resources: [../base]",
        "infra/base/kustomization.yaml": "resources: [all.yaml]",
        "infra/base/all.yaml": GATE,
    }
    assert [read(tmp_path, files, each).releases for each in ("clusters/prod", ".")] == [["gate"], ["gate"]]


def test_a_kustomization_is_built_with_its_edits_and_points_at_the_users_file(tmp_path, kustomize):
    more = (
        "patches: [{target: {kind: Deployment}, patch: '- {op: replace, path: /spec/replicas, value: 3}'}]\n"
        "  postBuild: {substitute: {policy: Ignore}}"
    )
    text = GATE.replace("failurePolicy: Fail", "failurePolicy: ${policy}").replace("/check", "'${path:=/other}'")
    before = {"apps.yaml": kustomization("gate", "gate", more), "gate/below/all.yaml": text}
    subject = read(tmp_path, before)
    (webhook,) = subject.installable.webhooks
    assert (the(subject, "Deployment")["spec"]["replicas"], webhook.failure_policy, webhook.file) == (
        3,
        "Ignore",
        "gate/below/all.yaml",
    )
    assert webhook.spec["clientConfig"]["service"]["path"] == "/other"
    assert sorted(str(each.relative_to(tmp_path)) for each in tmp_path.rglob("*.yaml")) == sorted(before)


def git(*arguments):
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *arguments], check=True, capture_output=True
    )


def test_from_a_revision_reads_the_applications_of_then(tmp_path):
    Repository({"apps/a.yaml": application("gate", "old"), "old/a.yaml": GATE}).write(tmp_path)
    for command in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(*command)
    subject = read(
        tmp_path,
        {"apps/a.yaml": application("gate", "new"), "new/a.yaml": GATE.replace("gate:1", "gate:2"), "old/a.yaml": ""},
        "apps",
        from_=["git:HEAD"],
    )
    assert ["gate:1" in str(each.documents) for each in (subject.earlier, subject)] == [True, False]


def test_a_source_is_remote_if_no_remote_has_its_name(tmp_path):
    git("init")
    git("remote", "add", "origin", "git@git.example:a-fork/platform.git")
    assert read(tmp_path, {"apps.yaml": application("gate", "gate"), "gate/a.yaml": GATE}).releases == ["gate"]
    git("remote", "set-url", "origin", "https://git.example/acme/other")
    with pytest.raises(InputError, match="has a remote source"):
        Subject.read("apps.yaml")


@pytest.mark.parametrize(
    ("apps", "said"),
    [
        (
            application("gate", "'', chart: gate"),
            r"apps.yaml:1: Application/gate has a remote source.*\[\[release\]\] table",
        ),
        (application("gate", "elsewhere"), "this repository has no elsewhere"),
        (application("gate", "../../../etc"), "has a remote source"),
        (application("gate", "gate, plugin: {name: x}"), "uses a plugin"),
        (application("gate", "gate", "syncPolicy: {syncOptions: 3}"), "fault in spec.syncPolicy.syncOptions"),
        (application("gate", "gate", "ignoreDifferences: [{kind: a, jqPathExpressions: ['.[']}]"), "is not jq"),
        (application("gate", "gate").replace("kind: Application", "kind: ApplicationSet"), "uses generators"),
        (
            helm_release("gate", "gate").replace("GitRepository", "HelmRepository"),
            "from the HelmRepository flux-system",
        ),
        (helm_release("gate", "gate"), "which is no chart"),
        (
            kustomization("gate", "gate", "postBuild: {substituteFrom: [{kind: Secret, name: s}]}"),
            "Secret/s, which is not in",
        ),
        (
            kustomization("a", "gate", "dependsOn: [{name: b}]") + kustomization("b", "gate", "dependsOn: [{name: a}]"),
            "waits for itself by dependsOn: Kustomization/a -> Kustomization/b -> Kustomization/a",
        ),
    ],
)
def test_what_cannot_be_followed_is_refused_with_its_cause(tmp_path, apps, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, {"apps.yaml": apps, "gate/a.yaml": GATE})


def test_kubectl_only_stores_an_application(tmp_path):
    subject = read(tmp_path, {"apps.yaml": application("gate", "elsewhere") + GATE}, tool="kubectl")
    assert (subject.releases, the(subject, "Application")["metadata"]["name"]) == ([], "gate")
