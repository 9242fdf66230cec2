"""The sync loop of the stand-in for kustomize-controller."""

import pytest
from unit.fakes.api import call_failure
from unit.installers.bench import NAMESPACE, TIMEOUT, config_map
from unit.samples import configuration, crd, obj, service, webhook

from hookrace.core import events
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.installers.flux.policy import KustomizationPolicy
from hookrace.installers.flux.tool import FLUX_KUSTOMIZATION as FLUX

MARK = "kustomize.toolkit.fluxcd.io/"


def kinds_of_runs(bench):
    return [[name.partition("/")[0] for name in run] for run in bench.kubectl_runs()]


def test_definitions_come_first_and_configurations_come_last(bench):
    objects = [configuration(), obj("example.com/v1", "Widget", "a", NAMESPACE), service(), crd()]
    objects += [obj("scheduling.k8s.io/v1", "PriorityClass", "high"), obj("v1", "Namespace", NAMESPACE)]
    bench.install(bench.installer(FLUX, *objects))
    assert kinds_of_runs(bench) == [
        ["CustomResourceDefinition", "Namespace"],
        ["PriorityClass"],
        ["Service", "Widget", "ValidatingWebhookConfiguration"],
    ]


def test_one_refused_dry_run_holds_up_its_whole_stage(bench):
    bench.server.fail("apply", "ConfigMap", call_failure())
    with pytest.raises(WaitFailed):
        bench.install(bench.installer(FLUX, config_map("a"), service()))
    assert [stalled.subject for stalled in bench.events(events.SyncStalled)] == ["ConfigMap/a"]
    assert (bench.kubectl_runs(), bench.events(events.ToolFailed)) == ([], [])


def test_a_rejected_object_is_left_out_and_the_rest_goes_in_at_once(bench):
    bench.server.fail("apply", "ConfigMap", code=422, message="is invalid")
    bench.install(bench.installer(FLUX, config_map("a"), service()))
    assert (bench.kubectl_runs(), bench.clock.elapsed) == ([["Service/guard"]], 0)


@pytest.mark.parametrize(("force", "mark"), [(False, ""), (True, ""), (False, "Enabled")])
def test_an_object_with_a_changed_immutable_field_is_recreated_only_by_force(bench, force, mark):
    bench.add(config_map("a"))
    immutable = bench.server.fail("apply", "ConfigMap", code=422, message="field is immutable")
    bench.server.after("delete", "ConfigMap", lambda deleted: immutable.cancel())
    installer = bench.installer(
        FLUX, config_map("a", {f"{MARK}force": mark}), sync_policy=KustomizationPolicy(force=force)
    )
    assert bool(installer.upgrade([], TIMEOUT)) == (not force and not mark)
    assert bench.server.names("ConfigMap") == ["a"]


def test_marks_keep_objects_from_being_applied(bench):
    marks = {"ignored": ("ssa", "Ignore"), "off": ("reconcile", "disabled"), "there": ("ssa", "IfNotPresent")}
    marks["new"] = marks["there"]
    bench.add(config_map("there"))
    objects = [config_map(name, {MARK + key: value}) for name, (key, value) in marks.items()]
    bench.install(bench.installer(FLUX, *objects))
    assert bench.kubectl_runs() == [["ConfigMap/new"]]


def test_an_empty_ca_bundle_is_not_sent_but_a_placeholder_is(bench):
    webhooks = [webhook(name, clientConfig={"caBundle": bundle}) for name, bundle in (("a", ""), ("b", "Cg=="))]
    bench.install(bench.installer(FLUX, configuration(*webhooks)))
    live = bench.server.find("ValidatingWebhookConfiguration", "guard")
    assert [entry["clientConfig"] for entry in live["webhooks"]] == [{}, {"caBundle": "Cg=="}]


def test_pruning_and_uninstalling_go_in_reverse_and_heed_the_mark(bench):
    earlier = bench.installer(FLUX, service(), config_map("a"), config_map("kept", {f"{MARK}prune": "disabled"}))
    assert bench.installer(FLUX, config_map("new")).upgrade([earlier], TIMEOUT) == []
    earlier.uninstall(TIMEOUT)
    assert bench.kubectl_runs("delete") == [["Service/guard", "ConfigMap/a"]] * 2


@pytest.mark.parametrize(
    ("live", "message", "is_recreated"),
    [
        (config_map("a", {f"{MARK}force": "enabled"}), 'ConfigMap "a" is invalid: cannot change roleRef', True),
        (config_map("a", {f"{MARK}force": "enabled"}), 'configmaps "a" is forbidden: exceeded quota', False),
        (config_map("a"), 'ConfigMap "a" is invalid: cannot change roleRef', False),
    ],
)
def test_force_recreates_an_object_after_any_invalid_update(bench, live, message, is_recreated):
    bench.add(live)
    rejection = bench.server.fail("apply", "ConfigMap", code=422, message=message)
    bench.server.after("delete", "ConfigMap", lambda deleted: rejection.cancel())
    errors = bench.installer(FLUX, config_map("a")).upgrade([], TIMEOUT)
    assert (not errors, bool(bench.kubectl_runs("delete"))) == (is_recreated, is_recreated)


def test_an_upgrade_fails_if_force_would_delete_a_crd_with_its_objects(bench):
    bench.add(crd())
    bench.server.fail("apply", "CustomResourceDefinition", code=422, message='"a" is invalid: status.storedVersions')
    errors = bench.installer(FLUX, crd(), sync_policy=KustomizationPolicy(force=True)).upgrade([], TIMEOUT)
    assert ([error.document.line for error in errors], bench.kubectl_runs("delete")) == ([1], [])


def serve_schema(bench, path, group, kind, **properties):
    """Serve the OpenAPI schemas of a kind, in the form in which the API server does."""
    text = {"type": "string"}
    metadata = {"properties": {"name": text, "namespace": text, "labels": {"additionalProperties": text}}}
    root = {"apiVersion": text, "kind": text, "metadata": {"allOf": [{"$ref": "#/components/schemas/Meta"}]}}
    identity = {"group": group, "version": "v1", "kind": kind}
    schemas = {"Meta": metadata, kind: {"properties": root | properties, "x-kubernetes-group-version-kind": [identity]}}
    bench.server.pages["/openapi/v3"] = {"paths": {path: {"serverRelativeURL": f"/openapi/v3/{path}?hash={kind}"}}}
    bench.server.pages[f"/openapi/v3/{path}"] = {"components": {"schemas": schemas}}


def test_the_unknown_fields_of_a_built_in_kind_are_dropped_and_are_not_drift(bench):
    ports = {"items": {"properties": {"port": {"type": "integer"}}}}
    serve_schema(bench, "api/v1", "", "Service", spec={"properties": {"ports": ports, "selector": {"type": "object"}}})
    known = {"ports": [{"port": 443}], "selector": {"any": "label"}}
    written = obj("v1", "Service", "a", NAMESPACE, spec=known | {"ports": [{"port": 443, "path": "/"}]}, replicas=2)
    installer = bench.installer(FLUX, written)
    bench.install(installer)
    live = bench.server.find("Service", "a")
    assert (live["spec"], "replicas" in live, installer.find_drift()) == (known, False, [])


def test_a_role_is_sent_with_its_unknown_fields(bench):
    group = "rbac.authorization.k8s.io"
    serve_schema(bench, f"apis/{group}/v1", group, "Role")
    bench.install(bench.installer(FLUX, obj(f"{group}/v1", "Role", "a", NAMESPACE, rule=[1])))
    assert bench.server.find("Role", "a")["rule"] == [1]
