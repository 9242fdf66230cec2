"""Faults that only a real server image can show. Each control is another image or a corrected install."""

from functools import partial

from installs import images
from installs.faults import (
    BASE_INSTALL,
    CONVERSION_ONLY,
    EXCLUDE_NAMESPACES,
    WITH_CONVERSION,
    Fault,
    add_document,
    add_webhook_field,
    faulty_case,
    match_resource,
)
from installs.inputs import INSTALLS, Install

TAGGER = Install("cases/crashing-image/bad.yaml")
TAGGER_WITH_READINESS_PROBE = TAGGER.edited(
    ("        args:", "        readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}\n        args:")
)
TAGGER_THAT_FAILS_CLOSED = TAGGER_WITH_READINESS_PROBE.edited(
    ("  failurePolicy: Ignore\n", "  failurePolicy: Fail\n  timeoutSeconds: 2\n")
)
SELF_REGISTERING_KOPF = Install("manifests/kopf-registering.yaml")
CAREFUL_OPERATOR = Install("manifests/operator.yaml")
_, _separator, _configurations = (
    (INSTALLS / CAREFUL_OPERATOR.path).read_text().partition("---\napiVersion: admissionregistration")
)
# For the flag -registers. The startupProbe allows hours, and so would any wait that is not cut short.
OPERATOR_WITHOUT_CONFIGURATIONS = CAREFUL_OPERATOR.edited(
    (_separator + _configurations, ""),
    (
        "        readinessProbe:",
        "        startupProbe: {tcpSocket: {port: 8081}, periodSeconds: 1, failureThreshold: 9000}\n"
        "        readinessProbe:",
    ),
)
ISSUER_DEPLOYMENT = """apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: issuer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: tagger}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: issuer, namespace: tagger}
spec:
  selector: {matchLabels: {app: issuer}}
  template: {metadata: {labels: {app: issuer}}, spec: {containers: [{name: it, image: example.invalid/issuer:1}]}}"""

# The unit tests replay the recorded timelines of these faults. One healthy image is the control for both.
BASIC_FAULTS = {
    "crashing": Fault(
        "never-answers",
        "error",
        "cold-start",
        TAGGER.with_images(images.crashing),
        TAGGER_WITH_READINESS_PROBE.with_images(images.healthy),
    ),
    "crashing-once": Fault(
        "restarts-while-starting",
        "warning",
        "cold-start",
        TAGGER_WITH_READINESS_PROBE.with_images(images.crashing_once),
        TAGGER_WITH_READINESS_PROBE.with_images(images.healthy),
    ),
}

EXTRA_FAULTS = {
    "deaf": Fault(
        "never-answers",
        "error",
        "cold-start",
        TAGGER.with_images(images.never_listening),
        TAGGER_WITH_READINESS_PROBE.with_images(images.healthy),
    ),
    "wrong-listener": Fault(
        "ready-too-early",
        "warning",
        "rollout",
        faulty_case("probe-wrong-listener").with_images(images.slow_to_listen),
        Install("cases/probe-wrong-listener/good.yaml").with_images(images.slow_to_listen),
    ),
    "unregisters": Fault(
        "never-answers",
        "error",
        "rollout",
        SELF_REGISTERING_KOPF.edited(("value: for-good", "value: while-it-runs")).with_images(images.kopf),
        (("while-it-runs", "for-good"),),
    ),
}


def with_go_server(install, *flags):
    """Return the install with the test operator as its server, started with these flags."""
    return install.with_images(partial(images.go_server, *flags))


def grant_permission(verbs, resources, groups="''"):
    """Return the edit that lets the server's service account use these verbs on these resources."""
    return add_document(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: gate}\n"
        f"rules: [{{apiGroups: [{groups}], resources: [{resources}], verbs: [{verbs}]}}]\n---\n"
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {name: gate}\n"
        "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate}\n"
        "subjects: [{kind: ServiceAccount, name: default, namespace: acme}]"
    )


def insert_before_deployment(edit):
    """Turn an edit that appends a document into an edit that inserts it before the server's Deployment."""
    return "---\napiVersion: apps/v1\n", f"{edit[1]}---\napiVersion: apps/v1\n"


_ADD_SETTINGS = insert_before_deployment(
    add_document("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: acme, labels: {ours: x}}}")
)
_READS_ITS_SETTINGS = with_go_server(
    BASE_INSTALL.edited(_ADD_SETTINGS, insert_before_deployment(grant_permission("list", "configmaps"))),
    "-needs-map=settings",
)
_REMOVE_PRE_STOP_HOOK = ("        lifecycle: {preStop: {sleep: {seconds: 5}}}\n", "")
_NO_PRE_STOP_HOOK = BASE_INSTALL.edited(_REMOVE_PRE_STOP_HOOK)
_EACH_REPLICA_MAKES_A_CA = CAREFUL_OPERATOR.edited(
    ("--leader-elect, --secret=gate-tls", "--injects-after=0s, --injects-once"),
    ("        volumeMounts: [{name: tls, mountPath: /tls, readOnly: true}]\n", ""),
    ("      volumes: [{name: tls, secret: {secretName: gate-tls}}]\n", ""),
)


def _shutdown_fault(stop_mode, severity="warning"):
    return Fault(
        "rollout-gap",
        severity,
        "rollout",
        with_go_server(_NO_PRE_STOP_HOOK, f"-stop={stop_mode}"),
        with_go_server(_NO_PRE_STOP_HOOK),
    )


# The unit tests replay the recorded timelines of these faults.
GO_SERVER_FAULTS = {
    "listener-moved": Fault(
        "wrong-service",
        "error",
        "cold-start",
        with_go_server(faulty_case("listener-moved")),
        with_go_server(Install("cases/listener-moved/good.yaml")),
    ),
    "on-loopback": Fault(
        "wrong-service",
        "error",
        "cold-start",
        with_go_server(BASE_INSTALL, "-listen=127.0.0.1:9443"),
        with_go_server(BASE_INSTALL),
    ),
    "convert-not-served": Fault(
        "conversion-fails",
        "error",
        "cold-start",
        with_go_server(WITH_CONVERSION, "-convert=none"),
        with_go_server(WITH_CONVERSION),
    ),
    "convert-loses": Fault(
        "conversion-fails",
        "error",
        "cold-start",
        with_go_server(CONVERSION_ONLY, "-convert=size"),
        with_go_server(CONVERSION_ONLY),
    ),
    "reads-its-settings": Fault(
        "self-deadlock",
        "warning",
        "restore",
        _READS_ITS_SETTINGS.edited(
            match_resource("configmaps"), add_webhook_field("objectSelector: {matchLabels: {ours: x}}")
        ),
        (add_webhook_field(EXCLUDE_NAMESPACES % "acme"),),
    ),
    "forbidden": Fault(
        "never-answers",
        "error",
        "cold-start",
        _READS_ITS_SETTINGS.edited(("verbs: [list]", "verbs: [get]")),
        _READS_ITS_SETTINGS,
    ),
    # morvencao/kube-sidecar-injector#44
    "one-ca-per-replica": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        with_go_server(_EACH_REPLICA_MAKES_A_CA, "-replaces-ca"),
        with_go_server(_EACH_REPLICA_MAKES_A_CA),
    ),
    "stops-at-once": _shutdown_fault("at-once"),
    "drops-connections": _shutdown_fault("drop", "info"),
    "closes-idle": _shutdown_fault("close-idle", "info"),
}


_OPERATOR_WITHOUT_PRE_STOP_HOOK = CAREFUL_OPERATOR.edited(_REMOVE_PRE_STOP_HOOK)


def _planted_fault(flag, situation, finding, install=CAREFUL_OPERATOR):
    return Fault(finding, "warning", situation, with_go_server(install, flag), with_go_server(install))


# These were seen in well-known operators. Each control is the same install, with the operator started without the flag.
OPERATOR_FAULTS = {
    "crashes-once": _planted_fault("-crashes-once", "cold-start", "restarts-while-starting"),
    "closes-listener": _planted_fault(
        "-stop=close-listener", "rollout", "rollout-gap", _OPERATOR_WITHOUT_PRE_STOP_HOOK
    ),
}


def _reported_fault(case, situation, severity, finding, flags, fixed_by=()):
    """Return a fault from a public bug report. `fixed_by` has the flags that correct the server's program."""
    chart = {"namespace": "acme"} if (INSTALLS / "cases" / case / "bad").is_dir() else {}
    faulty, fixed = (
        Install(f"cases/{case}/{side}{'' if chart else '.yaml'}", options=chart)
        for side in ("bad", "bad" if fixed_by else "good")
    )
    return Fault(finding, severity, situation, with_go_server(faulty, *flags), with_go_server(fixed, *flags, *fixed_by))


_CONTROLLER_RUNTIME_CERTS = "-certs=/tmp/k8s-webhook-server/serving-certs"
PUBLICLY_REPORTED_FAULTS = {
    # spidernet-io/spiderpool#773
    "cert-named-after-secret": _reported_fault(
        "cert-named-after-secret",
        "cold-start",
        "error",
        "wrong-certificate",
        ["-listen=:5722", "-injects-after=0s", "-service=gate-server-certs"],
        ["-service=gate"],
    ),
    # projectcapsule/capsule#1299
    "service-renamed-program-not-told": _reported_fault(
        "service-renamed-program-not-told",
        "cold-start",
        "error",
        "wrong-certificate",
        ["-secret=gate-tls", "-injects-into=validating", "-service=gate-hooks"],
    ),
    # rancher/rancher#34319
    "self-registered-left-behind": _reported_fault(
        "self-registered-left-behind",
        "uninstall",
        "error",
        "orphaned-webhook",
        ["-injects-after=5s", "-registers", "-mutates-secrets"],
    ),
    # vertica/vertica-kubernetes#30
    "ready-before-listening": _reported_fault(
        "ready-before-listening",
        "rollout",
        "warning",
        "ready-too-early",
        [_CONTROLLER_RUNTIME_CERTS, "-opens-after=25s", "-ready-early"],
        ["-ready-early=false"],
    ),
    # sigstore/policy-controller#1571
    "answer-slower-than-timeout": _reported_fault(
        "answer-slower-than-timeout",
        "cold-start",
        "error",
        "never-answers",
        ["-listen=:8443", "-latency=11s"],
    ),
    # goharbor/harbor-operator#2
    "path-from-old-group": _reported_fault(
        "path-from-old-group",
        "cold-start",
        "error",
        "wrong-service",
        [_CONTROLLER_RUNTIME_CERTS, "-path=/mutate-acme-example-v1-widget"],
    ),
}
