import dataclasses

import pytest
from unit.install.sample_installs import PLAIN_OBJECTS, read_objects, read_plain, write
from unit.samples import configuration, crd, obj, service, workload

from hookrace import Release, Subject
from hookrace.core.errors import InputError
from hookrace.core.scenario_spec.parameters import NEEDS

MOUNTS_A_SECRET = workload(
    container={"volumeMounts": [{"name": "tls", "mountPath": "/tls"}]},
    pod={"volumes": [{"name": "tls", "secret": {"secretName": "serving"}}]},
)
CERT_MANAGER_OBJECTS = [
    obj("cert-manager.io/v1", "Issuer", "self", "guard", spec={"selfSigned": {}}),
    obj(
        "cert-manager.io/v1",
        "Certificate",
        "serving",
        "guard",
        spec={"secretName": "serving", "dnsNames": ["guard.guard.svc"], "issuerRef": {"name": "self"}},
    ),
    configuration(metadata={"annotations": {"cert-manager.io/inject-ca-from": "guard/serving"}}),
]


def unmet_needs(subject):
    return {need for need in NEEDS if subject.lacks(need)}


def test_a_subject_cannot_be_changed(tmp_path):
    subject = read_plain(tmp_path)
    with pytest.raises(dataclasses.FrozenInstanceError):
        subject.name = "other"
    with pytest.raises(dataclasses.FrozenInstanceError):
        subject.install.documents = []
    subject.documents[0]["spec"].clear()
    assert subject.documents == list(PLAIN_OBJECTS)


def test_overrides_change_what_is_applied_and_not_what_was_read(tmp_path):
    subject = read_plain(tmp_path)
    overridden = subject.with_overrides(failure_policy="Ignore", startup_delay=7)
    assert overridden.documents == subject.documents
    assert "failurePolicy" not in subject.install.configurations[0]["webhooks"][0]
    assert overridden.install.configurations[0]["webhooks"][0]["failurePolicy"] == "Ignore"
    assert overridden.install.without_overrides is subject.install
    assert overridden.with_overrides(failure_policy="as-written") == subject.with_overrides(startup_delay=7)


@pytest.mark.parametrize(("real", "default_delay"), [(False, 5), (True, 0)])
def test_the_startup_delay_reaches_a_stand_in_and_a_real_image(tmp_path, real, default_delay):
    subject = read_plain(tmp_path, real=real)
    assert [server.startup_delay for server in subject.with_overrides(startup_delay=7).install.servers] == [7]
    assert [server.startup_delay for server in subject.install.servers] == [default_delay]


def test_the_toy_has_no_install():
    toy = Subject()
    assert (toy.is_toy, toy.name, toy.releases, toy.documents, toy.substitutions) == (True, "", [], [], [])
    assert toy.earlier is toy
    assert unmet_needs(toy) == {"earlier-release", "last-hooks", "nodes"}
    with pytest.raises(InputError, match=r"Subject\.read"):
        _ = toy.install


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Subject().with_overrides(failure_policy="fail"), "failure_policy cannot be 'fail'"),
        (lambda: Subject().lacks("sleep"), "no need called 'sleep'"),
        (lambda: Subject().at("gate"), "no release 'gate'"),
        (Subject.read, "at least one path"),
        (lambda: Subject.read("a.yaml", releases=[Release("a", "a.yaml")]), "either paths or .*release.* tables"),
    ],
)
def test_a_wrong_argument_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


ALWAYS_UNMET = {"toy", "chart", "last-hooks", "earlier-release", "nodes", "readiness-probe"}


@pytest.mark.parametrize(
    ("objects", "real", "also_unmet"),
    [
        ([MOUNTS_A_SECRET, *CERT_MANAGER_OBJECTS], False, set()),
        ([MOUNTS_A_SECRET], False, {"self-signed"}),
        ([], False, {"self-signed", "renewal"}),
        ([], True, {"self-signed", "issuer", "mounted-certificate"}),
    ],
    ids=[
        "cert-manager",
        "a secret from outside",
        "a stand-in with no secret",
        "a real server with its own certificate",
    ],
)
def test_the_needs_that_are_met_follow_from_the_certificate(tmp_path, objects, real, also_unmet):
    assert unmet_needs(read_plain(tmp_path, *objects, real=real)) == ALWAYS_UNMET | also_unmet


def test_a_daemon_set_cannot_be_evicted(tmp_path):
    assert read_objects(tmp_path, service(), workload(kind="DaemonSet"), configuration()).lacks("evictable-server")


def test_crds_alone_have_an_earlier_release_and_no_webhook(tmp_path):
    subject = read_objects(tmp_path, crd(), from_=[write(tmp_path / "old.yaml", crd())])
    assert subject.lacks("earlier-release") is None
    assert {"webhook", "admission-webhook", "shipped-webhook"} <= unmet_needs(subject)


def test_the_earlier_release_is_the_subject_itself_unless_one_is_given(tmp_path):
    subject = read_plain(tmp_path)
    assert subject.earlier == subject
    old_server = workload(container={"image": "example.com/team/guard:0"})
    upgraded = read_plain(tmp_path, from_=[write(tmp_path / "old.yaml", service(), old_server, configuration())])
    assert upgraded.earlier.documents[1] == old_server
    assert (upgraded.earlier.install.is_earlier_version, upgraded.install.is_earlier_version) == (True, False)


def test_both_sides_of_an_upgrade_know_which_servers_change(tmp_path):
    old = write(tmp_path / "old.yaml", service(), workload(container={"args": ["--old"]}), configuration())
    subject = read_plain(tmp_path, from_=[old])
    for side in (subject.earlier, subject.rendered_for_upgrade(None)):
        assert side.overrides.servers_limited_to_own_paths == {"guard/guard"}
