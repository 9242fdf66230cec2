"""Which probes are planned for a webhook, and which values are generated for a schema."""

import jsonschema
import pytest
from unit.samples import configuration, crd, manifest_of, obj, rule, webhook

from hookrace.core.kube import dig, labels_of, name_of, namespace_of
from hookrace.install.probes import GIVE_A_PROBE, build_probes
from hookrace.install.probes.built_in_objects import PROBED_KINDS
from hookrace.install.probes.schema_examples import example
from hookrace.install.probes.subresource_requests import REVIEW_KINDS
from hookrace.manifests.kinds import BUILT_IN
from hookrace.manifests.manifest import Document

REPLICATED = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")
WITH_PODS = (*REPLICATED, "Pod", "PodTemplate", "DaemonSet", "Job", "CronJob")
TEXT = {"type": "string"}
WIDGETS = rule("widgets", "example.com", version="*")


def plan_for(*objects, **fields):
    return build_probes(manifest_of(*objects, configuration(webhook(**fields))))


def pod_specs_in(value):
    if isinstance(value, dict):
        if "containers" in value:
            yield value
        for child in value.values():
            yield from pod_specs_in(child)


def summary(plan):
    return [(probe.obj["kind"], namespace_of(probe.obj), probe.audience) for probe in plan.probes]


def test_a_catch_all_gets_system_and_bystander_probes():
    planned = summary(plan_for(rules=[rule("*", "*", ["*"], "*")]))
    assert [(kind, namespace) for kind, namespace, audience in planned if audience == "system"] == [
        ("Pod", "kube-system"),
        *((kind, "kube-system") for kind in ("Lease", "Service", "EndpointSlice", "ServiceAccount")),
        ("Lease", "kube-node-lease"),
        *((kind, "") for kind in ("Node", "CertificateSigningRequest", "TokenReview", "SubjectAccessReview")),
        ("Namespace", ""),
        *((kind, "kube-system") for kind in ("ConfigMap", "Role", "RoleBinding")),
        *((kind, "default") for kind in ("Endpoints", "EndpointSlice")),
        *((kind, "") for kind in ("ClusterRole", "ClusterRoleBinding")),
    ]
    assert {("Pod", "hookrace-probe", "bystander"), ("Namespace", "", "bystander")} <= set(planned)


def test_the_namespace_kube_system_is_updated_by_an_addon_manager_and_not_by_the_api_server():
    not_the_api_server = {"name": "spare", "expression": "request.userInfo.username != 'system:apiserver'"}
    plan = plan_for(rules=[rule("namespaces", "", ["UPDATE"])], matchConditions=[not_the_api_server])
    (probe,) = [probe for probe in plan.probes if probe.audience == "system"]
    assert (name_of(probe.obj), probe.impersonated_user.username) == ("kube-system", "system:addon-manager")


def test_an_excluded_namespace_is_not_probed():
    exclusion = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]}
    plan = plan_for(namespaceSelector={"matchExpressions": [exclusion]})
    assert summary(plan) == [("Pod", "hookrace-probe", "bystander")]


def test_opting_in_makes_a_probe_the_webhooks_own():
    plan = plan_for(namespaceSelector={"matchLabels": {"a": "1"}}, objectSelector={"matchLabels": {"b": "2"}})
    (probe,) = plan.probes
    assert (probe.audience, labels_of(probe.obj)) == ("own", {"b": "2"})
    assert {name_of(supplied): labels_of(supplied) for supplied in plan.setup_objects}[namespace_of(probe.obj)] == {
        "a": "1"
    }


@pytest.mark.parametrize(("name", "created"), [("guard", False), ("other", True)])
def test_a_namespace_chosen_by_name_is_created_only_if_the_file_does_not(name, created):
    selector = {"matchLabels": {"kubernetes.io/metadata.name": name}}
    plan = plan_for(obj("v1", "Namespace", "guard"), namespaceSelector=selector)
    assert summary(plan) == [("Pod", name, "own")]
    assert (name in map(name_of, plan.setup_objects)) == created


@pytest.mark.parametrize(
    "kind",
    [kind for kind in BUILT_IN.values() if kind.kind in PROBED_KINDS and kind.kind not in REVIEW_KINDS],
    ids=lambda kind: kind.kind,
)
def test_built_in_objects_are_harmless_when_really_created(kind):
    probe = plan_for(rules=[rule(kind.plural, kind.group, ["DELETE"])]).probes[0]
    assert (probe.operation, probe.obj["kind"]) == ("DELETE", kind.kind)
    pods = list(pod_specs_in(probe.obj))
    assert len(pods) == (kind.kind in WITH_PODS)
    assert [pod.get("nodeSelector") for pod in pods] == [{"hookrace.dev/nobody": "true"} for _ in pods]
    if kind.kind in REPLICATED:
        assert probe.obj["spec"]["replicas"] == 0  # leaving it out means 1
    if kind.kind in ("Job", "CronJob"):
        assert probe.obj["spec"]["suspend"]


@pytest.mark.parametrize(
    ("resource", "group", "operation"),
    [
        ("pods/eviction", "", "CREATE"),
        ("pods/binding", "", "CREATE"),
        ("pods/exec", "", "CONNECT"),
        ("serviceaccounts/token", "", "CREATE"),
        ("namespaces/finalize", "", "UPDATE"),
        ("deployments/scale", "apps", "UPDATE"),
        ("nodes/status", "", "UPDATE"),
    ],
)
def test_a_subresource_is_probed_with_its_own_operation(resource, group, operation):
    probe = plan_for(rules=[rule(resource, group, ["*"])]).probes[0]
    assert (probe.operation, probe.subresource) == (operation, resource.split("/")[1])


def test_a_custom_kind_uses_its_storage_version_and_the_files_example():
    plan = plan_for(crd(), obj("example.com/v1", "Widget", "mine", spec={"size": 7}), rules=[WIDGETS])
    (probe,) = plan.probes
    assert (probe.obj["apiVersion"], probe.audience) == ("example.com/v1", "own")
    assert (probe.obj["spec"], probe.alternative_objects[0]["spec"]) == ({"size": 7}, {})


def test_a_resource_that_nobody_defines_gets_a_crd():
    plan = plan_for(rules=[WIDGETS])
    assert name_of(plan.setup_objects[-1]) == "widgets.example.com"
    assert plan.setup_objects[-1]["spec"]["names"]["kind"] == plan.probes[0].obj["kind"]


@pytest.mark.parametrize(
    ("expression", "path", "value"),
    [
        ("object.metadata.annotations['a/b'] == 'on'", ("metadata", "annotations", "a/b"), "on"),
        ("has(object.metadata.labels) && 'a' in object.metadata.labels", ("metadata", "labels", "a"), "true"),
        ("object.metadata.name.startsWith('db-')", ("metadata", "name"), "db-probe"),
        ("request.namespace == 'team'", ("metadata", "namespace"), "team"),
        ("request.namespace != 'kube-system'", ("metadata", "namespace"), "hookrace-probe"),
    ],
)
def test_simple_match_conditions_are_met(expression, path, value):
    plan = plan_for(matchConditions=[{"name": "c", "expression": expression}])
    assert dig(plan.probes[0].obj, *path) == value
    assert namespace_of(plan.probes[0].obj) in map(name_of, plan.setup_objects)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"rules": []}, "no rules"),
        ({"rules": [rule("nodes/proxy", operations=["CONNECT"])]}, "cannot generate a request"),
        ({"matchConditions": [{"name": "c", "expression": "!request.dryRun"}]}, "matchConditions"),
        (
            {
                "objectSelector": {
                    "matchLabels": {"a": "b"},
                    "matchExpressions": [{"key": "a", "operator": "DoesNotExist"}],
                }
            },
            "contradicts",
        ),
    ],
)
def test_unreachable_webhooks_say_why(fields, reason):
    plan = plan_for(**fields)
    assert plan.probes == ()
    assert reason in plan.obstacle_by_webhook["validating/guard/guard.example.com"].why


def test_the_cap_drops_spare_probes_but_no_webhook():
    hooks = [webhook(f"w{n}.a.b", rules=[rule("*")], objectSelector={"matchLabels": {"n": str(n)}}) for n in range(30)]
    manifest = manifest_of(configuration(*hooks))
    probes = build_probes(manifest).probes
    assert len({probe.label for probe in probes}) == len(probes) == 40
    assert {key for probe in probes for key in probe.target_webhook_keys} == {hook.key for hook in manifest.webhooks}


def test_a_users_probe_is_aimed_at_both_webhooks_of_one_name():
    manifest = manifest_of(configuration(), configuration(kind="MutatingWebhookConfiguration"))
    mine = obj("v1", "Pod", "mine", "team")
    plan = build_probes(manifest, [Document(mine, "mine.yaml", 1)])
    assert (plan.probes[0].obj, len(set(plan.probes[0].target_webhook_keys))) == (mine, 2)
    assert "team" in map(name_of, plan.setup_objects)


@pytest.mark.parametrize(
    "schema",
    [
        TEXT | {"pattern": r"^arn:[a-z]+:\d{12}/(a|bc)+$"},
        TEXT | {"pattern": "^[A-Z]+$", "minLength": 9},
        TEXT | {"maxLength": 2},
        TEXT | {"format": "ipv4"},
        TEXT | {"enum": [None, "a"]},
        {"type": "integer", "minimum": 10, "exclusiveMinimum": True, "multipleOf": 5},
        {"type": "integer", "maximum": -3},
        {"type": "number", "minimum": 0, "maximum": 1, "exclusiveMinimum": True, "exclusiveMaximum": True},
        {"x-kubernetes-int-or-string": True, "anyOf": [{"type": "integer"}, TEXT]},
        {"type": "array", "minItems": 3, "uniqueItems": True, "items": TEXT},
        {"type": "object", "minProperties": 2, "additionalProperties": TEXT},
        {"type": "object", "properties": {"a": TEXT, "b": TEXT}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        {
            "type": "object",
            "properties": {"a": TEXT},
            "allOf": [{"required": ["a"], "properties": {"a": {"minLength": 7}}}],
        },
    ],
)
@pytest.mark.parametrize("optional", [0, 2])
def test_examples_pass_their_schema(schema, optional):
    validator = jsonschema.Draft4Validator(schema, format_checker=jsonschema.FormatChecker())
    assert list(validator.iter_errors(example(schema, optional))) == []


@pytest.mark.parametrize(
    ("cel_rule", "optional", "value"),
    [
        ("has(self.a) || has(self.b)", 0, {"a": "probe"}),
        ("has(self.a) != has(self.b)", 1, {"b": "probe"}),
        ("has(self.a) && has(self.b)", 0, {"a": "probe", "b": "probe"}),
        ("self.a.startsWith('s3://')", 0, {"a": "s3://probe"}),
        ("unknownFunction(self)", 0, {}),
    ],
)
def test_examples_obey_simple_cel(cel_rule, optional, value):
    schema = {"type": "object", "properties": {"a": TEXT, "b": TEXT}, "x-kubernetes-validations": [{"rule": cel_rule}]}
    assert example(schema, optional) == value


@pytest.mark.parametrize(
    ("resource", "operation", "expression"),
    [
        ("pods", "CREATE", "!has(request.subResource)"),
        ("nodes", "CREATE", "!has(request.namespace)"),
        ("pods/*", "CREATE", "request.kind.kind == 'Eviction'"),
        ("namespaces", "CREATE", "request.namespace == request.name"),
        ("configmaps", "UPDATE", "object != oldObject"),
        ("pods", "CREATE", "request.userInfo.username.startsWith('team:')"),
        ("pods", "CREATE", "request.userInfo.groups.exists(g, g == 'builders')"),
    ],
)
def test_the_request_is_built_as_the_server_does(resource, operation, expression):
    def reached(text):
        return bool(
            plan_for(
                rules=[rule(resource, "", [operation])], matchConditions=[{"name": "c", "expression": text}]
            ).probes
        )

    assert (reached(expression), reached(f"({expression}) && false")) == (True, False)


def test_system_requests_come_from_their_real_callers():
    rules = [rule("nodes"), rule("leases", "coordination.k8s.io")]
    callers = [probe.impersonated_user.username for probe in plan_for(rules=rules).probes if probe.audience == "system"]
    assert [name.split(":")[1] for name in callers] == ["kube-controller-manager", "node", "node"]
    exempting = [{"name": "c", "expression": "!request.userInfo.username.startsWith('system:')"}]
    probes = plan_for(rules=rules, matchConditions=exempting).probes
    assert probes and "system" not in {probe.audience for probe in probes}


def given(*objects, **fields):
    plan = build_probes(
        manifest_of(configuration(webhook(**fields))), [Document(given_object, "p.yaml", 1) for given_object in objects]
    )
    return [(probe.operation, list(probe.target_webhook_keys)) for probe in plan.probes if probe.is_from_user]


def test_a_given_object_is_deleted_for_a_webhook_that_takes_only_that():
    mine = obj("v1", "ConfigMap", "mine", "default")
    assert given(mine, rules=[rule("configmaps", "", ["DELETE"])]) == [
        ("CREATE", []),
        ("DELETE", ["validating/guard/guard.example.com"]),
    ]
    assert [operation for operation, _ in given(mine, rules=[rule("configmaps", "", ["*"])])] == ["CREATE"]


def test_the_server_decides_whether_a_given_object_meets_the_conditions():
    defaulted = [{"name": "c", "expression": "has(object.type)"}]
    (probe,) = given(obj("v1", "Secret", "mine", "default"), rules=[rule("secrets")], matchConditions=defaulted)
    assert probe == ("CREATE", ["validating/guard/guard.example.com"])


@pytest.mark.parametrize(("resource", "a_probe_file_helps"), [("pods", True), ("pods/binding", False)])
def test_probe_files_are_not_advised_where_they_cannot_help(resource, a_probe_file_helps):
    plan = plan_for(rules=[rule(resource)], matchConditions=[{"name": "c", "expression": "false"}])
    (obstacle,) = plan.obstacle_by_webhook.values()
    assert (obstacle.fix == GIVE_A_PROBE) == a_probe_file_helps


@pytest.mark.parametrize(
    ("wrong", "corrected"),
    [
        (rule("Deployment", "apps"), rule("deployments", "apps")),
        (rule("deployments", "apps", version="v1beta1"), rule("deployments", "apps")),
        (rule("pods") | {"scope": "Cluster"}, rule("pods") | {"scope": "*"}),
        (rule("widget", "example.com"), rule("widgets", "example.com")),
        (rule("deploymnets", "apps"), None),
        (rule("pods", operations=["CONNECT"]), None),
        (rule("*", "admissionregistration.k8s.io"), None),
    ],
)
def test_a_rule_that_can_match_nothing_is_corrected_where_the_intent_is_evident(wrong, corrected):
    (obstacle,) = plan_for(crd(), rules=[wrong]).obstacle_by_webhook.values()
    assert obstacle.matches_nothing
    assert obstacle.corrected_rules == ([corrected] if corrected else None)


def test_a_built_in_resource_that_hookrace_cannot_write_may_still_match():
    (obstacle,) = plan_for(rules=[rule("clustertrustbundles", "certificates.k8s.io")]).obstacle_by_webhook.values()
    assert not obstacle.matches_nothing


@pytest.mark.parametrize(
    ("resource", "group"),
    [("tokenreviews", "authentication.k8s.io"), ("subjectaccessreviews", "*"), ("*", "authorization.k8s.io")],
)
def test_a_webhook_on_reviews_alone_matches_nothing_from_kubernetes_1_37(resource, group):
    manifest = manifest_of(configuration(webhook(rules=[rule(resource, group)])))
    assert build_probes(manifest, kubernetes="1.36").obstacle_by_webhook == {}
    (obstacle,) = build_probes(manifest, kubernetes="1.37").obstacle_by_webhook.values()
    assert (obstacle.matches_nothing, "from Kubernetes 1.37" in obstacle.why) == (True, True)
