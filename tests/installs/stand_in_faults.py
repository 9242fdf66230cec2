"""Faults that show only when the install runs as written, each beside the same install without the fault."""

from installs.faults import SOUND, Fault, document
from installs.inputs import Install
from installs.release_faults import chart, helm_3


def sides(case, situation, severity, finding, **options):
    """A case with a `bad` and a `good`: files, or with options, charts."""
    bad, good = (
        chart(case, each, **options) if options else Install(f"cases/{case}/{each}.yaml") for each in ("bad", "good")
    )
    return Fault(finding, severity, situation, bad, good)


TWO_CONTAINERS = Install("cases/two-webhook-containers/good.yaml")
MAKES_ITS_OWN = Install("cases/placeholder-applied-again/good.yaml")
CERTGEN = chart("hook-sets-fail", "good", namespace="acme")
UNHOOKS = chart("uninstall-gates-own-delete", "good", namespace="acme", helm_bin=helm_3)
WITH_A_TTL = Install("cases/job-with-ttl/good.yaml").over(Install("cases/job-with-ttl/old.yaml"))
_BY_URL = ("service: {name: gate, namespace: acme, path: /check}", "url: 'https://far.invalid/check'")
_NO_TTL = ("  ttlSecondsAfterFinished: 0\n", "")
_HOOK = 'image: "example.invalid/kubectl:1", args: [delete, validatingwebhookconfiguration, gate, --ignore-not-found]'
UNHOOKS_BY_SCRIPT = UNHOOKS.edited((_HOOK, 'image: "example.invalid/tools:1", command: [/unhook.sh]'))
_RESTRICTED = (
    "metadata: {name: acme}",
    "metadata: {name: acme, labels: {pod-security.kubernetes.io/enforce: baseline}}",
)
_SIBLING = """apiVersion: apps/v1
kind: Deployment
metadata: {name: metrics, namespace: acme}
spec:
  selector: {matchLabels: {app: metrics}}
  template:
    metadata: {labels: {app: metrics}}
    spec:
      hostPID: true
      containers: [{name: it, image: example.invalid/metrics:1, readinessProbe: {exec: {command: [/check]}}}]"""
WITH_A_SIBLING = SOUND.edited(document(_SIBLING))
WITH_AN_API = SOUND.edited(
    document(
        "apiVersion: apiregistration.k8s.io/v1\nkind: APIService\n"
        "metadata: {name: v1.metrics.acme.example, annotations: {cert-manager.io/inject-ca-from: acme/gate}}\n"
        "spec: {group: metrics.acme.example, version: v1, groupPriorityMinimum: 100, versionPriority: 100, "
        "service: {name: gate, namespace: acme}}"
    )
)

# One for each kind of stand-in.
FIRST = {
    "toy": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        TWO_CONTAINERS.edited(("dnsNames: [b.acme.svc]", "dnsNames: [a.acme.svc]")),
        TWO_CONTAINERS,
    ),
    "maker": sides("placeholder-applied-again", "upgrade", "warning", "upgrade-gap"),
    "makers-rbac": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        MAKES_ITS_OWN.edited(("[validatingwebhookconfigurations]", "[mutatingwebhookconfigurations]")),
        MAKES_ITS_OWN,
    ),
    "certgen": sides("hook-sets-fail", "outage", "error", "self-deadlock", namespace="acme"),
    "kubectl": sides(
        "uninstall-gates-own-delete",
        "uninstall",
        "error",
        "stuck-uninstall",
        namespace="acme",
        helm_bin=helm_3,
    ),
    "job": Fault(
        "upgrade-fails",
        "error",
        "upgrade",
        WITH_A_TTL.edited(_NO_TTL).over(WITH_A_TTL.earlier.edited(_NO_TTL)),
        WITH_A_TTL,
    ),
    "idler": Fault(
        "install-fails",
        "error",
        "cold-start",
        WITH_A_SIBLING.edited(_RESTRICTED),
        WITH_A_SIBLING,
    ),
}

MORE = {
    "one-service-missing": sides("one-service-missing", "cold-start", "error", "wrong-service"),
    "expired-ca": sides("expired-ca", "cold-start", "error", "wrong-certificate"),
    "expired-ca-of-a-url": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        Install("cases/expired-ca/bad.yaml").edited(_BY_URL),
        Install("cases/expired-ca/good.yaml").edited(_BY_URL),
    ),
    "placeholder-conflicts": sides("placeholder-conflicts", "upgrade", "error", "upgrade-fails", namespace="acme"),
    "kept-secret-new-ca": sides("kept-secret-new-ca", "upgrade", "error", "upgrade-gap", namespace="acme"),
    "certgen-is-forbidden": Fault(
        "install-fails",
        "error",
        "cold-start",
        CERTGEN.edited(("verbs: [get, update, patch]", "verbs: [get, patch]")),
        CERTGEN,
    ),
}
