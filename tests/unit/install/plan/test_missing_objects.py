"""What an install lacks. Each case has a control, which differs only in that it lacks nothing."""

import base64
import shutil
from pathlib import Path

import pytest
from unit.install.plan.parts import TLS_MOUNT, TLS_VOLUME, fault_names, may, toy_in
from unit.samples import configuration, crd, obj, read, service, text_of, webhook, workload

from hookrace import Release, Subject
from hookrace.install.plan import plan_for
from hookrace.stand_ins.pki import Authority

FAULTS = Path(__file__).parents[3] / "faults"
CALLS = {"service": {"name": "guard", "namespace": "guard"}}
TRUSTING = configuration(webhook(clientConfig=CALLS | {"caBundle": base64.b64encode(Authority().pem).decode()}))
SETTINGS = obj("v1", "ConfigMap", "settings", "guard", data={"level": "1"})
INJECTS = may("validatingwebhookconfigurations", "admissionregistration.k8s.io", "get", "update")
CREATES_SECRETS = may("secrets", "", "create")
SELF_SIGNED = obj("cert-manager.io/v1", "Issuer", "ca", "guard", spec={"selfSigned": {}})
PASSWORD = {"jks": {"create": True, "passwordSecretRef": {"name": "password", "key": "k"}}}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def plan_of(*objects, namespace="default", **options):
    """Later objects replace those of an install that lacks nothing."""
    return plan_for(read(text_of(service(), workload(), TRUSTING, *objects), namespace=namespace), **options)


def missing(*objects, **options):
    return [lacking.title for lacking in plan_of(*objects, **options).missing_objects]


def other(container=None, **pod):
    """A workload that serves no webhook, and so is never waited for."""
    return workload("other", container=container, pod=pod)


def reading(kind, name, key, **more):
    return {"env": [{"name": "A", "valueFrom": {f"{kind}KeyRef": {"name": name, "key": key, **more}}}]}


def mounting(secret):
    mounts = {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}
    return other(mounts, volumes=[{"name": "v", "secret": {"secretName": secret}}])


def certificate(**issuer):
    return obj("cert-manager.io/v1", "Certificate", "c", "guard", spec={"secretName": "issued", "issuerRef": issuer})


def on_nodes(*values_of_each_term):
    expressions = [{"key": "kubernetes.io/arch", "operator": "In", "values": values} for values in values_of_each_term]
    terms = [{"matchExpressions": [expression]} for expression in expressions]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return other(affinity={"nodeAffinity": required})


def probing(port, probe="readinessProbe"):
    return other({"ports": [{"name": "health", "containerPort": 81}], probe: {"httpGet": {"port": port}}})


@pytest.mark.parametrize(
    ("name", "title", "nearest"),
    [
        ("sa", "ServiceAccount sa/gate-controler", "ServiceAccount sa/gate-controller"),
        ("claim", "PersistentVolumeClaim claim/gate-dta", "PersistentVolumeClaim claim/gate-data"),
        ("namespace", "Namespace namespace", "Namespace namespace-system"),
        ("kindtypo", "CustomResourceDefinition for Widgt.acme.example", "Widget.acme.example"),
        ("clusterissuer", "ClusterIssuer self-signed", "ClusterIssuer selfsigned"),
        ("selector", "Node with the label kubernetes.io/os=Linux", "kubernetes.io/os=linux"),
        ("probeport", "port healthz of container server in Deployment probeport/probeport", "health"),
        ("control", None, None),
    ],
)
def test_a_typo_is_reported_once_with_the_name_that_was_meant(name, title, nearest):
    plan = Subject.read(FAULTS / f"broken-but-green/{name}.yaml").install.plan
    assert [(lacking.title, lacking.nearest_name) for lacking in plan.missing_objects] == (
        [(title, nearest)] if title else []
    )


# The title, the objects that lack it, and the objects that then make it complete.
CASES = {
    "ConfigMap guard/settings": ([other({"envFrom": [{"configMapRef": {"name": "settings"}}]})], [SETTINGS]),
    "key levle of ConfigMap guard/settings": (
        [SETTINGS, other(reading("configMap", "settings", "levle"))],
        [other(reading("configMap", "settings", "level"))],
    ),
    "key tls.cert of Secret guard/issued": (
        [certificate(name="ca"), SELF_SIGNED, other(reading("secret", "issued", "tls.cert"))],
        [other(reading("secret", "issued", "tls.crt"))],
    ),
    "Secret guard/required": (
        [other(reading("secret", "required", "k"))],
        [other(reading("secret", "required", "k", optional=True))],
    ),
    "Secret guard/from-a-program": ([mounting("from-a-program")], CREATES_SECRETS),
    "Secret guard/sealed": ([mounting("sealed")], [obj("bitnami.com/v1alpha1", "SealedSecret", "sealed", "guard")]),
    "Secret guard/target": (
        [mounting("target"), obj("a.example/v1", "ExternalSecret", "target", "guard", spec={"target": {"name": "b"}})],
        [obj("a.example/v1", "ExternalSecret", "c", "guard", spec={"target": {"name": "target"}})],
    ),
    "Secret guard/other": (
        [mounting("other"), obj("a.example/v1", "Scaler", "other", "guard", spec={"targetRef": {"name": "other"}})],
        [obj("a.example/v1", "Database", "d", "guard", spec={"writeConnectionSecretToRef": {"name": "other"}})],
    ),
    "Secret guard/tokne": (
        [*CREATES_SECRETS, obj("v1", "Secret", "token", "guard"), mounting("tokne")],
        [mounting("made-at-run-time")],
    ),
    "PriorityClass high": ([other(priorityClassName="high")], [other(priorityClassName="system-node-critical")]),
    "RuntimeClass gvisor": (
        [other(runtimeClassName="gvisor")],
        [obj("node.k8s.io/v1", "RuntimeClass", "gvisor", handler="runsc")],
    ),
    "scheduler gang": ([other(schedulerName="gang")], [workload("s", container={"args": ["--scheduler-name=gang"]})]),
    "PersistentVolumeClaim guard/data": (
        [other(volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}])],
        [obj("v1", "PersistentVolumeClaim", "data", "guard", spec=CLAIM)],
    ),
    "Node with the label kubernetes.io/arch=x86_64": ([on_nodes(["x86_64"])], [on_nodes(["x86_64"], ["arm64"])]),
    "port helth of container main in Deployment guard/other": (
        [probing("helth")],
        [probing("helth", "livenessProbe")],
    ),
    "Issuer guard/ca": (
        [certificate(name="ca")],
        [SELF_SIGNED],
    ),
    "Secret guard/password": (
        [
            SELF_SIGNED,
            obj(
                "cert-manager.io/v1",
                "Certificate",
                "c",
                "guard",
                spec={"secretName": "s", "issuerRef": {"name": "ca"}, "keystores": PASSWORD},
            ),
        ],
        [obj("v1", "Secret", "password", "guard", stringData={"k": "changeit"})],
    ),
    "Secret guard/root": (
        [obj("cert-manager.io/v1", "Issuer", "ca", "guard", spec={"ca": {"secretName": "root"}})],
        [obj("v1", "Secret", "root", "guard")],
    ),
    "caBundle of ValidatingWebhookConfiguration guard": (
        [configuration(webhook(clientConfig=CALLS | {"caBundle": "Cg=="}))],
        INJECTS,
    ),
    "Secret guard/serving": (
        [configuration(), workload(container=TLS_MOUNT, pod=TLS_VOLUME), *INJECTS, *CREATES_SECRETS],
        [workload("maker", "Job", pod={"restartPolicy": "Never"})],
    ),
    "certificate in Secret guard/serving": (
        [workload(container=TLS_MOUNT, pod=TLS_VOLUME), obj("v1", "Secret", "serving", "guard")],
        may("secrets", "", "update"),
    ),
}


@pytest.mark.parametrize("title", CASES)
def test_an_object_is_missing_until_the_input_provides_it(title):
    lacking, completion = CASES[title]
    assert (missing(*lacking), missing(*lacking, *completion)) == ([title], [])


@pytest.mark.parametrize(
    ("api_version", "kind", "titles"),
    [
        ("example.com/v1", "Widget", []),
        ("monitoring.example/v1", "Monitor", []),
        ("example.com/v1", "Gadget", ["CustomResourceDefinition for Gadget.example.com"]),
        ("exmaple.com/v1", "Widget", ["CustomResourceDefinition for Widget.exmaple.com"]),
    ],
)
def test_only_the_kinds_of_a_foreign_group_are_taken_to_be_there(api_version, kind, titles):
    assert missing(crd(), obj(api_version, kind, "one", "guard")) == titles


def test_only_the_releases_namespace_or_the_only_one_that_is_lacking_is_there():
    stray = obj("v1", "ConfigMap", "stray", "gaurd")
    assert missing() == []
    assert missing(stray, namespace="guard") == ["Namespace gaurd"]
    assert missing(stray) == ["Namespace guard", "Namespace gaurd"]
    assert missing(obj("v1", "Namespace", "guard-system")) == ["Namespace guard"]
    assert missing(obj("v1", "Namespace", "guard-system"), namespace="guard") == []


@pytest.mark.parametrize(("namespace", "titles"), [("apps", []), ("default", ["Namespace apps"])])
def test_each_release_has_the_namespace_of_its_table(tmp_path, namespace, titles):
    (tmp_path / "guard.yaml").write_text(text_of(obj("v1", "Namespace", "guard"), service(), workload(), TRUSTING))
    (tmp_path / "apps.yaml").write_text(text_of(obj("v1", "ConfigMap", "one", "apps")))
    releases = [Release("guard", tmp_path / "guard.yaml"), Release("apps", tmp_path / "apps.yaml", namespace)]
    assert [lacking.title for lacking in Subject.read(releases=releases).install.plan.missing_objects] == titles


def test_a_real_program_that_may_create_a_secret_finds_no_placeholder_in_its_way():
    objects = mounting("token"), *CREATES_SECRETS
    with_stand_ins, real = plan_of(*objects), plan_of(*objects, real_images={"example.com/team/guard:1": "loaded"})
    assert [
        "Secret" in [supplied["kind"] for supplied in plan.prerequisite_objects] for plan in (with_stand_ins, real)
    ] == [
        True,
        False,
    ]


@pytest.mark.parametrize(("scheme", "fails"), [("HTTP", True), ("HTTPS", False)])
def test_a_probe_of_the_tls_port_keeps_its_scheme(scheme, fails):
    plan = plan_of(workload(container={"readinessProbe": {"httpGet": {"port": 8443, "scheme": scheme}}}))
    assert toy_in(plan).container_fields["readinessProbe"] == {"httpGet": {"port": 8443, "scheme": scheme}}
    assert (bool(plan.failing_probes), plan.servers[0].cannot_get_ready) == (fails, fails)


@pytest.mark.parametrize(
    ("port", "container", "is_served"),
    [
        (8434, {}, False),
        (8018, {"ports": [{"name": "health", "containerPort": 8081}]}, False),
        (8082, {"livenessProbe": {"httpGet": {"port": 8081}}, "args": ["--health=:8081"]}, False),
        (8434, {"args": ["--health=:8434"]}, True),
        (8434, {"livenessProbe": {"tcpSocket": {"port": 8434}}}, True),
        (8081, {"ports": [{"name": "metrics", "containerPort": 8080}]}, True),
        (8081, {}, True),
    ],
)
def test_a_port_that_only_one_probe_names_is_not_opened_if_it_just_misses_a_known_one(port, container, is_served):
    plan = plan_of(workload(container=container | {"readinessProbe": {"tcpSocket": {"port": port}}}))
    assert (f"--health-port={port}" in toy_in(plan).flags, not plan.failing_probes) == (is_served, is_served)


@pytest.mark.parametrize(
    ("objects", "fault"),
    [
        ([service(selector={"app": "nobody"}), workload("server"), configuration()], "selects-nothing"),
        ([workload(), configuration(), *may("services", "", "create")], "service-missing"),
    ],
)
def test_no_stand_in_answers_for_a_service_in_a_namespace_with_a_workload(objects, fault):
    plan = plan_for(read(text_of(*objects)))
    assert (plan.servers, fault_names(plan)) == ((), [fault])


@pytest.mark.parametrize(("weight", "faults"), [("0", []), ("-2", ["may-not-inject"])])
def test_a_pre_install_job_fills_the_ca_bundle_of_an_earlier_hook(tmp_path, weight, faults):
    chart = shutil.copytree(FAULTS / "pre-install-job-injects/chart", tmp_path / "chart")
    template = chart / "templates/all.yaml"
    template.write_text(template.read_text().replace('hook-weight: "0"', f'hook-weight: "{weight}"'))
    plan = Subject.read(chart, namespace="demo").install.plan
    assert (fault_names(plan), plan.missing_objects) == (faults, ())


@pytest.mark.parametrize(("serves_old_version", "count"), [(False, 0), (True, 1)])
def test_a_conversion_webhook_needs_a_ca_bundle_only_if_there_is_a_version_to_convert(serves_old_version, count):
    webhook_settings = {"clientConfig": CALLS, "conversionReviewVersions": ["v1"]}
    converted = crd(conversion={"strategy": "Webhook", "webhook": webhook_settings})
    converted["spec"]["versions"][0]["served"] = serves_old_version
    assert len(missing(converted)) == count


@pytest.mark.parametrize(("verb", "count"), [("update", 0), ("get", 1)])
def test_a_ca_is_injected_from_an_empty_secret_only_if_a_program_may_fill_it(verb, count):
    holder = configuration()
    holder["metadata"]["annotations"] = {"cert-manager.io/inject-ca-from-secret": "default/ca"}
    objects = [holder, service(), workload(), obj("v1", "Secret", "ca"), *may("secrets", "", verb)]
    assert len(missing(*objects)) == count
