"""Several releases, their earlier versions, and the installs that are derived from a loaded one."""

import io
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from unit.install.sample_installs import INSTALLS, PLAIN_OBJECTS, object_of_kind, read_plain, write
from unit.samples import configuration, crd, obj, service, text_of, webhook, workload

from hookrace import Release, Subject
from hookrace.core.errors import InputError
from hookrace.core.kube import labels_of, name_of
from hookrace.install import derived
from hookrace.install.fingerprint import fingerprint
from hookrace.install.replay_arguments import replay_arguments, replay_config
from hookrace.install.scenario_objects import install_of_objects
from hookrace.install.upgrades import upgrade_samples
from hookrace.manifests.strategic_merge import patch_for


def settings(version):
    return obj("v1", "ConfigMap", "settings", "guard", data={"version": version})


def versions(install):
    """Return the replicas of the first release's server, and the version of the second release's settings."""
    replicas = object_of_kind(install, "Deployment")["spec"].get("replicas")
    return replicas, object_of_kind(install, "ConfigMap")["data"]["version"]


@pytest.fixture(autouse=True)
def private_replays(tmp_path, monkeypatch):
    monkeypatch.setattr("hookrace.machine.cache.saved_inputs_folder", lambda: tmp_path / "replays")


@pytest.fixture
def chart(tmp_path):
    return shutil.copytree(INSTALLS / "cases/helm-uninstall-order/good", tmp_path / "chart")


@pytest.fixture
def platform(tmp_path):
    old_gate = write(tmp_path / "old-gate.yaml", service(), workload(replicas=1), configuration())
    gate = write(tmp_path / "gate.yaml", service(), workload(replicas=2), configuration())
    old_app, app = write(tmp_path / "old-app.yaml", settings("old")), write(tmp_path / "app.yaml", settings("new"))
    return Subject.read(releases=[Release("gate", gate, from_=[old_gate]), Release("app", app, from_=[old_app])])


def test_each_release_can_be_upgraded_alone_or_with_the_others(platform):
    assert platform.releases == ["gate", "app"]
    assert versions(platform.install) == (2, "new")
    assert versions(platform.at("gate").earlier.install) == (1, "new")
    assert versions(platform.at("app").earlier.install) == (2, "old")
    assert versions(platform.earlier.install) == (1, "old")


def test_a_later_release_is_in_a_later_stage(platform):
    *of_gate, of_app = platform.install.documents
    assert {document.origin.release for document in of_gate} == {"gate"}
    assert all(document.stage < of_app.stage for document in of_gate)


def test_releases_may_share_an_equal_object_or_a_namespace_and_nothing_else(tmp_path):
    def read(first, second):
        files = write(tmp_path / "a.yaml", *PLAIN_OBJECTS, first), write(tmp_path / "b.yaml", second)
        return Subject.read(releases=[Release("a", files[0]), Release("b", files[1])]).install

    labelled = [obj("v1", "Namespace", "guard", metadata={"labels": {key: "1"}}) for key in "ab"]
    assert labels_of(object_of_kind(read(*labelled), "Namespace")) == {"a": "1", "b": "1"}
    assert [len(batch.documents) for batch in read(settings("1"), settings("1")).batches] == [4, 1]
    with pytest.raises(InputError, match="the releases a and b both define ConfigMap/settings"):
        read(settings("1"), settings("2"))


@pytest.mark.parametrize(
    ("releases", "options", "message"),
    [
        ([Release("a", "x"), Release("a", "y")], {}, "two releases are named 'a'"),
        ([Release("a", [])], {}, "in the release a: `manifests` is empty"),
        ([Release("a", "missing.yaml")], {}, "in the release a: missing.yaml"),
        ([Release("a", "x")], {"then": ["later.yaml"]}, "--then does not say which release"),
    ],
)
def test_a_fault_in_the_releases_is_named(releases, options, message):
    with pytest.raises(InputError, match=message):
        Subject.read(releases=releases, **options)


@pytest.mark.parametrize(("options", "flag"), [({"helm_set": ["a=b"]}, "--helm-set"), ({"release": "a"}, "--release")])
def test_a_flag_for_helm_is_refused_without_a_chart(tmp_path, options, flag):
    with pytest.raises(InputError, match=f"{flag} applies only to a Helm chart"):
        read_plain(tmp_path, **options)


def test_a_fault_in_the_earlier_release_says_that_it_is_there(tmp_path):
    with pytest.raises(InputError, match=r"(?s)in the earlier version, --from .*no webhook"):
        read_plain(tmp_path, from_=[write(tmp_path / "old.yaml", service())])


def test_patches_change_the_new_install_alone(platform):
    install = platform.install
    patched = derived.with_patches(install, [patch_for(workload(), {"spec": {"replicas": 3}})])
    assert [server.replicas for server in (*patched.servers, *install.servers, *patched.before_upgrade().servers)] == [
        3,
        2,
        1,
    ]
    assert derived.with_patches(install, []) is install


def test_a_copy_replaces_the_current_releases_wherever_they_are_used(platform, tmp_path):
    copy = write(tmp_path / "copy.yaml", settings("copied"))

    def relocate(spec):
        return replace(spec, paths=(str(copy),)) if spec.name == "app" else spec

    install = derived.read_from_copy(platform.install, relocate)
    assert versions(install) == (2, "copied")
    assert versions(install.before_upgrade("gate")) == (1, "copied")
    assert versions(install.before_upgrade("app")) == (2, "old")


def test_an_earlier_install_that_has_two_names_is_derived_once(tmp_path):
    old = write(tmp_path / "old.yaml", *PLAIN_OBJECTS)
    install = Subject.read(releases=[Release("gate", old, from_=[old])]).install
    changed = derived.with_earlier_installs(install, replace)
    assert changed.before_upgrade("gate") is changed.before_upgrade() is not install.before_upgrade()
    assert derived.with_earlier_installs(install, lambda earlier: earlier) is install


def test_a_chart_is_rendered_again_for_an_upgrade_and_a_file_is_not(chart, tmp_path):
    write(chart / "templates/mode.yaml", obj("v1", "ConfigMap", "upgrade-{{ .Release.IsUpgrade }}"))
    subject = Subject.read(chart)
    installs = subject.install, subject.rendered_for_upgrade(None).install
    assert [name_of(object_of_kind(install, "ConfigMap")) for install in installs] == ["upgrade-false", "upgrade-true"]
    plain = read_plain(tmp_path).install
    assert derived.rendered_for_upgrade(plain, None) is plain


def test_samples_are_stored_only_for_the_release_that_is_upgraded(tmp_path):
    gate, kinds = write(tmp_path / "gate.yaml", *PLAIN_OBJECTS), write(tmp_path / "kinds.yaml", crd())
    install = Subject.read(releases=[Release("gate", gate), Release("kinds", kinds)]).install
    assert upgrade_samples(install) == upgrade_samples(install, "kinds") != upgrade_samples(install, "gate")


def test_a_replay_reads_the_same_piped_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text_of(*PLAIN_OBJECTS).encode())))
    subject = Subject.read("-", namespace="team")
    (path,), flags = replay_arguments(subject.install)
    assert flags == ["--namespace", "team"]
    assert Subject.read(path).documents == subject.documents
    assert replay_arguments(subject.install)[0] == [path]


def test_a_replay_has_the_values_of_helm_set_without_showing_them(chart):
    subject = Subject.read(chart, helm_set=["image=mine", "password=s3cret"])
    assert "s3cret" not in f"{replay_arguments(subject.install)} {subject.install.name}"
    assert "s3cret" not in subject.install.private_values.hide("s3cret")
    replayed = Subject.from_config(replay_config(subject.install))
    assert replayed.install.releases[0].helm.set_arguments == ("image=mine", "password=s3cret")
    with pytest.raises(InputError, match="cannot be read on this machine"):
        Subject.read(chart, helm_set=["@gone.helm-set"])


def test_releases_that_were_given_in_python_are_replayed_from_a_settings_file(platform):
    paths, (flag, file) = replay_arguments(platform.install)
    assert (paths, flag, Path(file).read_text().count("[[release]]")) == ([], "--config", 2)


def test_the_fingerprint_follows_a_charts_source_and_not_its_random_output(chart):
    write(chart / "templates/key.yaml", obj("v1", "Secret", "key", stringData={"key": "{{ randAlpha 20 }}"}))
    first = fingerprint([Subject.read(chart).install], "settings")
    (chart / "notes.log").write_text("no part of the chart")
    assert fingerprint([Subject.read(chart).install], "settings") == first
    (chart / "templates/_helpers.tpl").write_text("{{/* changed */}}")
    assert fingerprint([Subject.read(chart).install], "settings") != first


def test_a_scenarios_own_objects_are_probed_in_its_namespace_without_stand_ins():
    objects = [service(), workload(), configuration(webhook()), obj("v1", "ConfigMap", "loose")]
    install = install_of_objects(objects, "app", ["app"])
    assert [server.key for server in install.servers] == ["guard/guard"]
    assert (list(install.plan.stand_ins), install.prerequisites) == ([], [])
    assert {probe.obj["metadata"]["namespace"] for probe in install.probe_plan.probes} == {"app"}
    assert object_of_kind(install, "ConfigMap")["metadata"]["namespace"] == "app"
    assert "namespace" not in objects[-1]["metadata"]
