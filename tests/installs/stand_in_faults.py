"""Faults that show only if the stand-ins act as the real programs do. Each has a control."""

from installs.faults import BASE_INSTALL, Fault, add_document
from installs.inputs import Install
from installs.release_faults import chart, helm_3


def fault_from_case(case, situation, severity, finding, **options):
    """Return the fault of a case that has a `bad` and a `good` install. They are charts if options are given."""
    bad, good = (
        chart(case, side, **options) if options else Install(f"cases/{case}/{side}.yaml") for side in ("bad", "good")
    )
    return Fault(finding, severity, situation, bad, good)


TWO_CONTAINERS = Install("cases/two-webhook-containers/good.yaml")
GENERATES_OWN_CERTIFICATE = Install("cases/placeholder-applied-again/good.yaml")
CERTGEN = chart("hook-sets-fail", "good", namespace="acme")
HOOK_DELETES_CONFIGURATION = chart("uninstall-gates-own-delete", "good", namespace="acme", helm_bin=helm_3)
JOB_WITH_TTL = Install("cases/job-with-ttl/good.yaml").upgraded_from(Install("cases/job-with-ttl/old.yaml"))
_CALL_BY_URL = ("service: {name: gate, namespace: acme, path: /check}", "url: 'https://far.invalid/check'")
_NO_TTL = ("  ttlSecondsAfterFinished: 0\n", "")
_KUBECTL_HOOK_CONTAINER = (
    'image: "example.invalid/kubectl:1", args: [delete, validatingwebhookconfiguration, gate, --ignore-not-found]'
)
SCRIPT_DELETES_CONFIGURATION = HOOK_DELETES_CONFIGURATION.edited(
    (_KUBECTL_HOOK_CONTAINER, 'image: "example.invalid/tools:1", command: [/unhook.sh]')
)
_ENFORCE_POD_SECURITY = (
    "metadata: {name: acme}",
    "metadata: {name: acme, labels: {pod-security.kubernetes.io/enforce: baseline}}",
)
_METRICS_DEPLOYMENT = """apiVersion: apps/v1
kind: Deployment
metadata: {name: metrics, namespace: acme}
spec:
  selector: {matchLabels: {app: metrics}}
  template:
    metadata: {labels: {app: metrics}}
    spec:
      hostPID: true
      containers: [{name: it, image: example.invalid/metrics:1, readinessProbe: {exec: {command: [/check]}}}]"""
WITH_METRICS_DEPLOYMENT = BASE_INSTALL.edited(add_document(_METRICS_DEPLOYMENT))
WITH_API_SERVICE = BASE_INSTALL.edited(
    add_document(
        "apiVersion: apiregistration.k8s.io/v1\nkind: APIService\n"
        "metadata: {name: v1.metrics.acme.example, annotations: {cert-manager.io/inject-ca-from: acme/gate}}\n"
        "spec: {group: metrics.acme.example, version: v1, groupPriorityMinimum: 100, versionPriority: 100, "
        "service: {name: gate, namespace: acme}}"
    )
)

# One fault for each kind of stand-in.
BASIC_FAULTS = {
    "toy": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        TWO_CONTAINERS.edited(("dnsNames: [b.acme.svc]", "dnsNames: [a.acme.svc]")),
        TWO_CONTAINERS,
    ),
    "maker": fault_from_case("placeholder-applied-again", "upgrade", "warning", "upgrade-gap"),
    "makers-rbac": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        GENERATES_OWN_CERTIFICATE.edited(("[validatingwebhookconfigurations]", "[mutatingwebhookconfigurations]")),
        GENERATES_OWN_CERTIFICATE,
    ),
    "certgen": fault_from_case("hook-sets-fail", "outage", "error", "self-deadlock", namespace="acme"),
    "kubectl": fault_from_case(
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
        JOB_WITH_TTL.edited(_NO_TTL).upgraded_from(JOB_WITH_TTL.earlier.edited(_NO_TTL)),
        JOB_WITH_TTL,
    ),
    "idler": Fault(
        "install-fails",
        "error",
        "cold-start",
        WITH_METRICS_DEPLOYMENT.edited(_ENFORCE_POD_SECURITY),
        WITH_METRICS_DEPLOYMENT,
    ),
}

EXTRA_FAULTS = {
    "one-service-missing": fault_from_case("one-service-missing", "cold-start", "error", "wrong-service"),
    "expired-ca": fault_from_case("expired-ca", "cold-start", "error", "wrong-certificate"),
    "expired-ca-of-a-url": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        Install("cases/expired-ca/bad.yaml").edited(_CALL_BY_URL),
        Install("cases/expired-ca/good.yaml").edited(_CALL_BY_URL),
    ),
    "placeholder-conflicts": fault_from_case(
        "placeholder-conflicts", "upgrade", "error", "upgrade-fails", namespace="acme"
    ),
    "kept-secret-new-ca": fault_from_case("kept-secret-new-ca", "upgrade", "error", "upgrade-gap", namespace="acme"),
    "certgen-is-forbidden": Fault(
        "install-fails",
        "error",
        "cold-start",
        CERTGEN.edited(("verbs: [get, update, patch]", "verbs: [get, patch]")),
        CERTGEN,
    ),
}
