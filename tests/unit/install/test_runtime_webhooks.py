"""Installs whose real servers register webhooks, and workloads that would if they ran."""

import pytest
from unit.install.sample_installs import read_objects, read_plain
from unit.samples import configuration, crd, obj, rule, service, webhook, workload

from hookrace.core.errors import InputError
from hookrace.install.derived import with_registered_webhooks
from hookrace.install.runtime_webhooks import (
    changes_what_it_intercepts,
    is_likely_to_register_webhooks,
    may_register_webhooks,
)
from hookrace.install.unstarted_servers import unstarted_servers

RBAC = "rbac.authorization.k8s.io/v1"
SERVER = workload(
    container={"volumeMounts": [{"name": "tls", "mountPath": "/certs"}]},
    pod={"volumes": [{"name": "tls", "secret": {"secretName": "guard-tls"}}]},
)


def role(group, resource, verb="patch"):
    return obj(RBAC, "ClusterRole", resource, rules=[{"apiGroups": [group], "resources": [resource], "verbs": [verb]}])


def registrar(verb="patch"):
    return role("admissionregistration.k8s.io", "validatingwebhookconfigurations", verb)


def granted(cluster_role, account="default"):
    name = cluster_role["metadata"]["name"]
    binding = obj(
        RBAC,
        "ClusterRoleBinding",
        name,
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
        subjects=[{"kind": "ServiceAccount", "name": account, "namespace": "guard"}],
    )
    return [cluster_role, binding]


@pytest.fixture
def load(tmp_path):
    return lambda *objects, real=True: read_objects(tmp_path, *objects, real=real).install


def test_only_a_real_image_with_the_permission_or_with_nothing_else_to_test_may_register(load):
    assert may_register_webhooks(load(service(), SERVER))
    assert may_register_webhooks(load(service(), SERVER, registrar(), configuration()))
    assert not may_register_webhooks(load(service(), SERVER, configuration()))
    assert not may_register_webhooks(load(service(), SERVER, registrar(), configuration(), real=False))
    with pytest.raises(InputError, match="with --pull or --image"):
        load(service(), SERVER, registrar(), real=False)


@pytest.mark.parametrize(
    ("configurations", "is_likely"),
    [
        ([], True),
        ([configuration()], False),
        ([configuration(webhook(rules=[]))], True),
        ([configuration(), obj("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "empty")], True),
    ],
)
def test_a_server_is_likely_to_register_only_what_the_input_lacks(load, configurations, is_likely):
    assert is_likely_to_register_webhooks(load(service(), SERVER, registrar(), *configurations)) == is_likely


def test_what_a_server_registers_is_probed_and_never_written(load):
    before = load(SERVER, registrar())
    install = with_registered_webhooks(before, [configuration(), service()])
    assert (list(before.webhooks), may_register_webhooks(install)) == ([], False)
    assert [server.key for server in install.servers] == ["guard/guard"]
    assert {key for probe in install.probe_plan.probes for key in probe.target_webhook_keys} == {
        "validating/guard/guard.example.com"
    }
    assert [document.obj["kind"] for document in install.input_documents] == ["Deployment", "ClusterRole"]


def test_a_configuration_that_its_server_completes_is_written_as_it_was_shipped(load):
    shipped = configuration(webhook(rules=[]))
    install = with_registered_webhooks(load(service(), SERVER, registrar(), shipped), [configuration()])
    assert install.batches[0].documents[-1].obj == shipped
    assert install.probe_plan.probes and not install.probe_plan.obstacle_by_webhook


def test_a_registered_webhook_whose_server_is_not_in_the_input_is_refused(load):
    with pytest.raises(InputError, match=r"registers the webhook guard\.example\.com .* --registered FILE"):
        with_registered_webhooks(load(SERVER), [configuration(webhook(clientConfig={"url": "https://far.invalid"}))])


def test_defaults_and_a_ca_bundle_do_not_change_what_a_webhook_intercepts():
    filled = webhook(rules=[rule() | {"scope": "*"}], failurePolicy="Fail", objectSelector={})
    filled["clientConfig"]["caBundle"] = "eA=="
    assert not changes_what_it_intercepts(configuration(filled), configuration())
    with_blanks = webhook(objectSelector={"matchLabels": {}}, namespaceSelector=None)
    assert not changes_what_it_intercepts(configuration(filled), configuration(with_blanks))
    assert changes_what_it_intercepts(configuration(webhook(rules=[rule("secrets")])), configuration())


@pytest.mark.parametrize(
    ("others", "source"),
    [
        ([*granted(registrar()), *granted(role("", "secrets")), obj("v1", "Secret", "guard-tls", "guard")], "own"),
        ([], "supplied"),
    ],
)
def test_a_real_server_that_may_write_its_certificate_is_not_given_one(load, others, source):
    plan = load(service(), SERVER, configuration(), *others).plan
    assert (plan.servers[0].certificate_sources, bool(plan.writes_by_hookrace.secrets)) == ({source}, source != "own")


def test_its_own_cert_manager_displaces_the_stand_in_only_if_it_runs(load):
    definition = crd(group="cert-manager.io", names={"kind": "Certificate", "plural": "certificates"})
    definition["metadata"]["name"] = "certificates.cert-manager.io"
    objects = [definition, service(), SERVER, configuration()]
    assert load(*objects).plan.runs_own_cert_manager
    assert not load(*objects, workload("controller")).plan.runs_own_cert_manager


EMPTY_CONFIGURATION = obj("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "empty")


@pytest.mark.parametrize(
    ("others", "is_a_server"),
    [
        ([], False),
        (granted(registrar("create"), "second"), True),
        (granted(registrar("patch"), "second"), False),  # it may only inject a caBundle
        ([*granted(registrar("patch"), "second"), EMPTY_CONFIGURATION], True),
    ],
)
def test_a_workload_that_may_register_webhooks_is_an_unstarted_server(tmp_path, others, is_a_server):
    second = workload("second", pod={"serviceAccountName": "second"})
    its_service = obj(
        "v1", "Service", "second", "guard", spec={"selector": {"app": "second"}, "ports": [{"port": 443}]}
    )
    install = read_plain(tmp_path, second, its_service, *others).install
    assert [server.workload.obj for server in unstarted_servers(install)] == ([second] if is_a_server else [])


def test_a_workload_that_is_called_by_url_is_an_unstarted_server(tmp_path):
    by_url = configuration(webhook(clientConfig={"url": "https://guard.guard.svc:443/validate"}))
    (server,) = unstarted_servers(read_plain(tmp_path, by_url).install)
    assert server.workload.obj == workload()
