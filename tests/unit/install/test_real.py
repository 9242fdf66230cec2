"""Installs whose images run for real: what they are left to do themselves, and what is learnt from them."""

import pytest
from unit.samples import configuration, crd, empty_image, obj, rule, service, text_of, webhook, workload

from hookrace import Subject
from hookrace.core.errors import InputError
from hookrace.install.runtime_webhooks import is_the_servers_work

MOUNT = {"volumeMounts": [{"name": "tls", "mountPath": "/certs"}]}
SERVER = workload(container=MOUNT, pod={"volumes": [{"name": "tls", "secret": {"secretName": "guard-tls"}}]})


def role(group, resource):
    rules = [{"apiGroups": [group], "resources": [resource], "verbs": ["patch"]}]
    return obj("rbac.authorization.k8s.io/v1", "ClusterRole", resource, rules=rules)


REGISTRAR = role("admissionregistration.k8s.io", "validatingwebhookconfigurations")


@pytest.fixture
def read(tmp_path):
    def run(*objects, **options):
        (file := tmp_path / "install.yaml").write_text(text_of(*objects))
        return Subject.read(file, **({"images": [empty_image(tmp_path, "example.com/team/guard:1")]} | options))

    return run


def registering(subject, *objects):
    return Subject(subject.files.having_registered(objects, subject.files))


def test_only_a_real_image_that_may_register_is_asked(read):
    assert read(service(), SERVER).files.must_be_asked
    assert read(service(), SERVER, REGISTRAR, configuration()).files.must_be_asked
    assert not read(service(), SERVER, configuration()).files.must_be_asked
    assert not read(service(), SERVER, REGISTRAR, configuration(), images=[]).files.must_be_asked
    with pytest.raises(InputError, match="with --pull or --image"):
        read(service(), SERVER, REGISTRAR, images=[])


def test_what_it_registers_is_probed_and_never_written(read):
    before = read(SERVER, REGISTRAR)
    subject = registering(before, configuration(), service())
    assert (before.installable.webhooks, subject.files.must_be_asked) == ([], False)
    install = subject.installable
    assert [each.key for each in install.servers] == ["guard/guard"]
    assert {key for each in install.probes.probes for key in each.aimed_at} == {"validating/guard/guard.example.com"}
    assert {"Service", "ValidatingWebhookConfiguration"} & {each.obj["kind"] for each in install.shipped} == set()
    assert [each["kind"] for each in subject.documents] == ["Deployment", "ClusterRole"]


def test_a_configuration_that_its_server_completes_is_written_as_it_was_shipped(read):
    subject = registering(read(service(), SERVER, REGISTRAR, configuration(webhook(rules=[]))), configuration())
    install = subject.installable
    assert [each.obj["webhooks"][0]["rules"] for each in install.batches[0].documents if "webhooks" in each.obj] == [[]]
    assert install.probes.probes and not install.probes.unreachable


def test_a_registered_webhook_whose_server_is_not_in_the_input_is_refused(read):
    with pytest.raises(InputError, match=r"registers guard\.example\.com .* --registered FILE"):
        registering(read(SERVER), configuration(webhook(clientConfig={"url": "https://far.invalid"})))


def test_defaults_and_a_ca_bundle_are_not_the_servers_work():
    filled = webhook(rules=[rule() | {"scope": "*"}], failurePolicy="Fail", objectSelector={})
    filled["clientConfig"]["caBundle"] = "eA=="
    assert not is_the_servers_work(configuration(filled), configuration())
    assert is_the_servers_work(configuration(webhook(rules=[rule("secrets")])), configuration())


def granted(*roles):
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": "guard"}]
    names = [each["metadata"]["name"] for each in roles]
    refs = [{"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": each} for each in names]
    kind = ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding")
    return [*roles, *(obj(*kind, each["name"], roleRef=each, subjects=subjects) for each in refs)]


@pytest.mark.parametrize(
    ("others", "source"),
    [
        ([*granted(REGISTRAR, role("", "secrets")), obj("v1", "Secret", "guard-tls", "guard")], "own"),
        ([], "supplied"),
    ],
)
def test_a_real_server_that_may_make_its_certificate_is_left_to(read, others, source):
    plan = read(service(), SERVER, configuration(), *others).installable.plan
    assert (plan.servers[0].sources, bool(plan.supplied.secrets)) == ({source}, source != "own")


def test_its_own_cert_manager_displaces_the_stand_in_only_if_it_runs(read):
    definition = crd(group="cert-manager.io", names={"kind": "Certificate", "plural": "certificates"})
    definition["metadata"]["name"] = "certificates.cert-manager.io"
    whole = [definition, service(), SERVER, configuration()]
    assert read(*whole).installable.plan.brings_issuer
    assert not read(*whole, workload("controller")).installable.plan.brings_issuer


@pytest.mark.parametrize("name", ["IMAGE", "--quiet", "dir:/etc", "a b"])
def test_what_is_no_images_name_is_never_handed_to_the_engine(read, name, monkeypatch):
    monkeypatch.setenv("HOOKRACE_ENGINE", "none-at-all")
    with pytest.raises(InputError, match=r"install\.yaml:\d+: --pull cannot get .*not the name of an image"):
        read(service(), workload(container={"image": name}), configuration(), images=[], pull=True)
