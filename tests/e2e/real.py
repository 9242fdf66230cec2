"""Faults that only a real image can show, each beside an image or an install without it."""

from e2e import images
from e2e.faults import Fault, bad
from e2e.together import Install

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
        "never-answers", "error", "cold-start", TAGGER.running(images.crashing), "its log", PROBED.running(images.sound)
    ),
    "crashing-once": Fault(
        "restarts-while-starting",
        "warning",
        "cold-start",
        PROBED.running(images.crashing_once),
        "instead of exiting",
        PROBED.running(images.sound),
    ),
}

MORE = {
    "deaf": Fault(
        "never-answers", "error", "cold-start", TAGGER.running(images.deaf), "its log", PROBED.running(images.sound)
    ),
    "wrong-listener": Fault(
        "ready-too-early",
        "warning",
        "rollout",
        bad("probe-wrong-listener").running(images.slow_to_listen),
        "Point its readinessProbe",
        Install("cases/probe-wrong-listener/good.yaml").running(images.slow_to_listen),
    ),
    "unregisters": Fault(
        "never-answers",
        "error",
        "rollout",
        REGISTERING.edited(("value: for-good", "value: while-it-runs")).running(images.kopf),
        "leave the configuration alone",
        (("while-it-runs", "for-good"),),
    ),
}
