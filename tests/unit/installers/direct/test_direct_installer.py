"""Writing objects straight through the API."""

from unit.fakes.api import call_failure
from unit.installers.bench import NAMESPACE, TIMEOUT, config_map, documents_of
from unit.samples import configuration, obj

from hookrace.core import events
from hookrace.installers.direct.installer import DirectInstaller
from hookrace.manifests.deploy_tool import SELF_REGISTRATION_TOOL


def direct_installer(bench, *objects):
    documents = documents_of(*objects)
    return DirectInstaller.for_documents(documents, bench.context_for(documents))


def test_a_refused_write_is_repeated_while_the_rest_goes_in(bench):
    bench.server.fail("apply", "ConfigMap", call_failure(), name="a", times=2)
    bench.install(direct_installer(bench, config_map("a"), config_map("b")))
    assert [request.name for request in bench.server.requests_for("apply", "ConfigMap")] == ["a", "b", "a", "a"]


def test_an_object_is_not_sent_before_its_namespace(bench):
    bench.install(direct_installer(bench, config_map("a"), obj("v1", "Namespace", NAMESPACE)))
    assert [request.kind for request in bench.server.requests_for("apply")] == ["Namespace", "ConfigMap"]


def test_what_a_server_side_apply_rejects_is_created_instead(bench):
    bench.server.fail("apply", "ConfigMap", code=400, message="field not declared in schema")
    bench.install(direct_installer(bench, config_map("a")))
    assert (bench.server.names("ConfigMap"), bench.events(events.ObjectRejected)) == (["a"], [])


def test_a_forbidden_write_is_repeated_for_a_while_and_then_left_out(bench):
    bench.server.fail("write", "ConfigMap", code=403, message="exceeded quota")
    bench.install(direct_installer(bench, config_map("a")))
    assert [rejected.error for rejected in bench.events(events.ObjectRejected)] == ["exceeded quota"]
    assert 15 <= bench.clock.elapsed < 18


def test_an_uninstall_goes_on_after_a_refused_deletion(bench):
    installer = direct_installer(bench, config_map("a"), config_map("b"))
    bench.install(installer)
    bench.server.fail("delete", "ConfigMap", call_failure(), name="a")
    installer.uninstall(TIMEOUT)
    assert (bench.server.names("ConfigMap"), len(bench.events(events.DeleteRefused))) == (["a"], 1)


def test_a_dumped_configuration_gets_its_owner_on_this_cluster_and_is_never_uninstalled(bench):
    bench.add(obj("v1", "Namespace", "operator"))
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": "operator", "uid": "of-another-cluster"}
    dumped = documents_of(
        configuration(), tool=SELF_REGISTRATION_TOOL, is_from_registered_dump=True, owner_reference=owner
    )
    installer = bench.installer(SELF_REGISTRATION_TOOL, *dumped)
    bench.install(installer)
    installer.uninstall(TIMEOUT)
    (reference,) = bench.server.find("ValidatingWebhookConfiguration", "guard")["metadata"]["ownerReferences"]
    assert reference == owner | {"uid": bench.server.find("Namespace", "operator")["metadata"]["uid"]}
    assert installer.removed_documents == []


def test_a_server_that_really_runs_is_left_to_register_its_own_configuration(bench):
    live = documents_of(configuration(), tool=SELF_REGISTRATION_TOOL, was_seen_on_cluster=True)
    assert bench.installer(SELF_REGISTRATION_TOOL, *live).upgrade([], TIMEOUT) == []
    assert bench.server.names("ValidatingWebhookConfiguration") == []
