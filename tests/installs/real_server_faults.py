"""Faults that only a real image can show, each beside an image or an install without it."""

from functools import partial

from installs import images
from installs.faults import CONVERTING, NOT_ITS_OWN, ONLY_CONVERTING, SOUND, Fault, bad, document, on_the_webhook, rules
from installs.inputs import INSTALLS, Install

TAGGER = Install("cases/crashing-image/bad.yaml")
PROBED = TAGGER.edited(
    ("        args:", "        readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}\n        args:")
)
REGISTERING = Install("manifests/kopf-registering.yaml")
ISSUER = """apiVersion: rbac.authorization.k8s.io/v1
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

# The unit tests replay these too. One sound image is the control for both.
FIRST = {
    "crashing": Fault(
        "never-answers", "error", "cold-start", TAGGER.running(images.crashing), PROBED.running(images.sound)
    ),
    "crashing-once": Fault(
        "restarts-while-starting",
        "warning",
        "cold-start",
        PROBED.running(images.crashing_once),
        PROBED.running(images.sound),
    ),
}

MORE = {
    "deaf": Fault("never-answers", "error", "cold-start", TAGGER.running(images.deaf), PROBED.running(images.sound)),
    "wrong-listener": Fault(
        "ready-too-early",
        "warning",
        "rollout",
        bad("probe-wrong-listener").running(images.slow_to_listen),
        Install("cases/probe-wrong-listener/good.yaml").running(images.slow_to_listen),
    ),
    "unregisters": Fault(
        "never-answers",
        "error",
        "rollout",
        REGISTERING.edited(("value: for-good", "value: while-it-runs")).running(images.kopf),
        (("while-it-runs", "for-good"),),
    ),
}


def gate(install, *flags):
    """With the server in Go, and these flags."""
    return install.running(partial(images.gate, *flags))


def may(verbs, resources, groups="''"):
    return document(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: gate}\n"
        f"rules: [{{apiGroups: [{groups}], resources: [{resources}], verbs: [{verbs}]}}]\n---\n"
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {name: gate}\n"
        "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate}\n"
        "subjects: [{kind: ServiceAccount, name: default, namespace: acme}]"
    )


def before_the_server(edit):
    return "---\napiVersion: apps/v1\n", f"{edit[1]}---\napiVersion: apps/v1\n"


_SETTINGS = before_the_server(
    document("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: acme, labels: {ours: x}}}")
)
_READS_ITS_SETTINGS = gate(SOUND.edited(_SETTINGS, before_the_server(may("list", "configmaps"))), "-needs-map=settings")
_NO_HOOK = SOUND.edited(("        lifecycle: {preStop: {sleep: {seconds: 5}}}\n", ""))


def _stopping(how):
    return Fault("rollout-gap", "warning", "rollout", gate(_NO_HOOK, f"-stop={how}"), gate(_NO_HOOK))


# The unit tests replay these too.
IN_GO = {
    "listener-moved": Fault(
        "wrong-service",
        "error",
        "cold-start",
        gate(bad("listener-moved")),
        gate(Install("cases/listener-moved/good.yaml")),
    ),
    "on-loopback": Fault("wrong-service", "error", "cold-start", gate(SOUND, "-listen=127.0.0.1:9443"), gate(SOUND)),
    "convert-not-served": Fault(
        "conversion-fails", "error", "cold-start", gate(CONVERTING, "-convert=none"), gate(CONVERTING)
    ),
    "convert-loses": Fault(
        "conversion-fails",
        "error",
        "cold-start",
        gate(ONLY_CONVERTING, "-convert=size"),
        gate(ONLY_CONVERTING),
    ),
    "reads-its-settings": Fault(
        "self-deadlock",
        "warning",
        "restore",
        _READS_ITS_SETTINGS.edited(rules("configmaps"), on_the_webhook("objectSelector: {matchLabels: {ours: x}}")),
        (on_the_webhook(NOT_ITS_OWN % "acme"),),
    ),
    "forbidden": Fault(
        "never-answers",
        "error",
        "cold-start",
        _READS_ITS_SETTINGS.edited(("verbs: [list]", "verbs: [get]")),
        _READS_ITS_SETTINGS,
    ),
    "stops-at-once": _stopping("at-once"),
    "drops-connections": _stopping("drop"),
    "closes-idle": _stopping("close-idle"),
}


def _reported(case, situation, severity, finding, flags, fixed_by=()):
    """A public report that only the server's program shows. `fixed_by` has the flags of a corrected program."""
    chart = {"namespace": "acme"} if (INSTALLS / "cases" / case / "bad").is_dir() else {}
    faulty, fixed = (
        Install(f"cases/{case}/{side}{'' if chart else '.yaml'}", options=chart)
        for side in ("bad", "bad" if fixed_by else "good")
    )
    return Fault(finding, severity, situation, gate(faulty, *flags), gate(fixed, *flags, *fixed_by))


_USUAL_FOLDER = "-certs=/tmp/k8s-webhook-server/serving-certs"
REPORTED = {
    # spidernet-io/spiderpool#773
    "cert-named-after-secret": _reported(
        "cert-named-after-secret",
        "cold-start",
        "error",
        "wrong-certificate",
        ["-listen=:5722", "-injects-after=0s", "-name=gate-server-certs.acme.svc"],
        ["-name=gate.acme.svc"],
    ),
    # rancher/rancher#34319
    "self-registered-left-behind": _reported(
        "self-registered-left-behind",
        "uninstall",
        "error",
        "orphaned-webhook",
        ["-injects-after=5s", "-registers"],
    ),
    # vertica/vertica-kubernetes#30
    "ready-before-listening": _reported(
        "ready-before-listening",
        "rollout",
        "warning",
        "ready-too-early",
        [_USUAL_FOLDER, "-opens-after=25s", "-ready-early"],
        ["-ready-early=false"],
    ),
    # sigstore/policy-controller#1571
    "answer-slower-than-timeout": _reported(
        "answer-slower-than-timeout",
        "cold-start",
        "error",
        "never-answers",
        ["-listen=:8443", "-latency=11s"],
    ),
    # goharbor/harbor-operator#2
    "path-from-old-group": _reported(
        "path-from-old-group",
        "cold-start",
        "error",
        "wrong-service",
        [_USUAL_FOLDER, "-path=/mutate-acme-example-v1-widget"],
    ),
}
