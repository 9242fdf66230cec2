"""Installs with one fault each, and the same install once the finding's advice has been followed."""

from dataclasses import dataclass

from installs.inputs import LATER, Install, Run


@dataclass(frozen=True)
class Fault:
    """An install that gets one finding in one situation, and its control, which does not."""

    finding: str
    severity: str
    situation: str
    install: Install
    followed: tuple | Install  # the control: edits that follow the finding's advice, or another install
    platform: str = ""
    nodes: int = 0

    def runs(self, name):
        fixed = self.install.edited(*self.followed) if isinstance(self.followed, tuple) else self.followed
        return {
            name: Run(self.install, self.situation, platform=self.platform, nodes=self.nodes),
            f"{name}-fixed": Run(fixed, self.situation, platform=self.platform, nodes=self.nodes),
        }

    def assert_found_and_cleared(self, bad, fixed):
        finding = bad.the(self.finding)
        assert finding.severity == self.severity, finding
        assert [error for error in bad.at_least("error") if error is not finding] == []
        assert self.finding not in fixed.ids("info" if self.severity == "info" else "warning"), fixed.findings
        assert fixed.at_least("error") == []
        assert all(webhook.exercised for webhook in fixed.webhooks)


def runs_of(faults):
    """The run of each fault under its name, and that of its control under NAME-fixed."""
    runs = {}
    for name, fault in faults.items():
        runs |= fault.runs(name)
    return runs


def bad(case):
    return Install(f"cases/{case}/bad.yaml")


def on_the_webhook(text):
    return "  sideEffects: None\n", f"  sideEffects: None\n  {text}\n"


def document(text):
    return "", f"---\n{text}\n"


def rules(resource, operation="CREATE"):
    return WIDGETS, f"{{apiGroups: [''], apiVersions: [v1], operations: [{operation}], resources: [{resource}]}}"


def undone(*edits):
    return tuple((new, old) for old, new in reversed(edits))


def miswired(finding, *edits, severity="error"):
    return Fault(finding, severity, "cold-start", SOUND.edited(*edits), undone(*edits))


# One replica with a readiness probe and a preStop hook, a SelfSigned Issuer, and a webhook on its own kind.
SOUND = Install("cases/pdb-blocks-drain/good.yaml")
CAREFUL = Install("cases/careful/good.yaml")
WIDGETS = "{apiGroups: [acme.example], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [widgets]}"
NOT_ITS_OWN = (
    "namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [%s]}]}"
)
CONFIGURATION = "---\napiVersion: admissionregistration.k8s.io/v1\n"
SPARES_THE_API_SERVER = (
    """{name: spare-the-api-server, expression: "request.userInfo.username != 'system:apiserver'"}"""
)
CONVERTING = Install("cases/convert-not-served/install.yaml")
ONLY_CONVERTING = Install("cases/only-conversion/good.yaml")
LABEL_TEST = "object.metadata.labels['inject'] == 'true'"
HAS_LABEL = "has(object.metadata.labels) && 'inject' in object.metadata.labels && "

# The unit tests replay the recorded timelines of these.
FIRST = {
    "dns-name": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        bad("cert-wrong-dnsnames"),
        (("dnsNames: [", "dnsNames: [rel-gate.acme.svc, "),),
    ),
    "target-port": Fault(
        "wrong-service",
        "warning",
        "cold-start",
        bad("targetport-wrong"),
        (("targetPort: 9443", "targetPort: 10250"),),
    ),
    "network-policy": Fault(
        "blocked-by-network-policy",
        "warning",
        "cold-start",
        bad("networkpolicy-port"),
        (("ingress: [", "ingress: [{ports: [{port: 9443}]}, "),),
    ),
    "no-rules": miswired("not-exercised", (f"rules: [{WIDGETS}]", "rules: []")),
    "condition": Fault(
        "condition-error",
        "warning",
        "cold-start",
        SOUND.edited(
            rules("configmaps"), on_the_webhook(f'matchConditions: [{{name: opted-in, expression: "{LABEL_TEST}"}}]')
        ),
        ((LABEL_TEST, HAS_LABEL + LABEL_TEST),),
    ),
    "readiness": Fault(
        "ready-too-early",
        "warning",
        "rollout",
        bad("no-readiness-probe"),
        (
            (
                "        lifecycle:",
                "        readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}\n        lifecycle:",
            ),
        ),
    ),
    "hang": Fault(
        "hang-blocks",
        "warning",
        "hang",
        SOUND.edited(rules("pods"), ("failurePolicy: Fail", "failurePolicy: Ignore\n  timeoutSeconds: 6")),
        (("timeoutSeconds: 6", "timeoutSeconds: 4"),),
    ),
    "budget": Fault(
        "drain-blocked",
        "warning",
        "drain",
        bad("pdb-blocks-drain"),
        (("minAvailable: 80%", "maxUnavailable: 1"),),
    ),
    "restored-settings": Fault(
        "self-deadlock",
        "warning",
        "restore",
        SOUND.edited(
            rules("configmaps"),
            ("        lifecycle:", "        envFrom: [{configMapRef: {name: settings}}]\n        lifecycle:"),
            (
                "apiVersion: apps/v1\n",
                "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: acme}}\n"
                "---\napiVersion: apps/v1\n",
            ),
        ),
        (on_the_webhook(NOT_ITS_OWN % "acme"),),
    ),
    "firewall": Fault(
        "blocked-by-firewall",
        "warning",
        "cold-start",
        bad("firewalled-port").edited(("Policy: Fail", "Policy: Fail\n  timeoutSeconds: 2")),
        Install("cases/firewalled-port/good.yaml"),
        platform="gke",
    ),
    "system-namespace": Fault(
        "blocks-system",
        "warning",
        "outage",
        bad("guards-kube-system-namespace"),
        Install("cases/guards-kube-system-namespace/good.yaml"),
    ),
    "binding": Fault(
        "self-deadlock",
        "error",
        "outage",
        bad("pods-binding"),
        (on_the_webhook(NOT_ITS_OWN % "acme"),),
    ),
}

_CA_ISSUER = """apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: ca, namespace: acme}
spec: {ca: {secretName: root}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: root, namespace: acme}
spec: {isCA: true, commonName: root, secretName: root, issuerRef: {name: self}}"""
_SIGNED_BY_THE_CA = ("gate.acme.svc], issuerRef: {name: self}", "gate.acme.svc], issuerRef: {name: ca}")
_FROM_THE_SECRET = ("inject-ca-from: acme/gate", "inject-ca-from-secret: acme/gate-tls")
_CONVERSION = """  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: gate, namespace: acme, port: 8443}}}
---
apiVersion: v1
kind: Namespace
"""
_CONVERTING = SOUND.edited(
    ("---\napiVersion: v1\nkind: Namespace\n", _CONVERSION),
    (
        "{name: widgets.acme.example}",
        "{name: widgets.acme.example, annotations: {cert-manager.io/inject-ca-from: acme/gate}}",
    ),
)
_GUARDS_ACCOUNTS = SOUND.edited(
    rules("serviceaccounts", "DELETE"),
    on_the_webhook("objectSelector: {matchLabels: {precious: 'yes'}}"),
    (
        CONFIGURATION,
        "---\n{apiVersion: v1, kind: ServiceAccount, "
        "metadata: {name: a, namespace: default, labels: {precious: 'yes'}}}\n" + CONFIGURATION,
    ),
)

MORE = {
    "issuer-name": miswired("wrong-certificate", ("issuerRef: {name: self}", "issuerRef: {name: selfsigned}")),
    "secret-name": miswired("wrong-certificate", ("spec: {secretName: gate-tls", "spec: {secretName: gate-cert")),
    "injection-source": miswired("wrong-certificate", ("ca-from: acme/gate", "ca-from: $(NAMESPACE)/$(NAME)")),
    "no-injection": miswired("wrong-certificate", ("cert-manager.io/inject-ca-from:", "note:")),
    "another-ca": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        SOUND.edited(document(_CA_ISSUER), ("ca-from: acme/gate", "ca-from: acme/root")),
        (("ca-from: acme/root", "ca-from: acme/gate"),),
    ),
    "direct-injection": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        SOUND.edited(_FROM_THE_SECRET),
        (
            (
                "spec: {secretName:",
                "spec: {secretTemplate: {annotations: {cert-manager.io/allow-direct-injection: 'true'}}, secretName:",
            ),
        ),
    ),
    "service-name": miswired("wrong-service", ("service: {name: gate,", "service: {name: webhook,")),
    "port-name": Fault(
        "wrong-service",
        "error",
        "cold-start",
        SOUND.edited(("targetPort: 9443", "targetPort: webhook")),
        (("name: https", "name: webhook"),),
    ),
    "conversion-port": Fault("wrong-service", "error", "cold-start", _CONVERTING, ((", port: 8443", ", port: 443"),)),
    "pods-only-policy": Fault(
        "blocked-by-network-policy",
        "warning",
        "cold-start",
        bad("networkpolicy-port").edited(("{ports: [{port: 443}]}", "{from: [{podSelector: {}}]}")),
        (("ingress: [", "ingress: [{ports: [{port: 9443}]}, "),),
    ),
    "tls-secret": Fault(
        "self-deadlock",
        "error",
        "cold-start",
        bad("guards-own-tls-secret"),
        (("values: [kube-system", "values: [acme, kube-system"),),
    ),
    "restored-service": Fault(
        "self-deadlock",
        "warning",
        "restore",
        bad("bystander-services"),
        (on_the_webhook(NOT_ITS_OWN % "acme"),),
    ),
    "restored-namespace": Fault(
        "self-deadlock",
        "warning",
        "restore",
        SOUND.edited(rules("namespaces")),
        (on_the_webhook(NOT_ITS_OWN % "acme"),),
    ),
    "order": Fault(
        "install-race",
        "warning",
        "cold-start",
        bad("bystander-services"),
        ((CONFIGURATION, LATER + CONFIGURATION),),
    ),
    "shutdown": Fault(
        "rollout-gap",
        "warning",
        "rollout",
        bad("no-shutdown-delay"),
        (("        volumeMounts:", "        lifecycle: {preStop: {sleep: {seconds: 5}}}\n        volumeMounts:"),),
    ),
    "recreate": Fault(
        "rollout-gap",
        "warning",
        "rollout",
        SOUND.edited(("  replicas: 1\n", "  replicas: 1\n  strategy: {type: Recreate}\n")),
        (("{type: Recreate}", "{rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"),),
    ),
    "self-signed": Fault("rotation-gap", "info", "rotation", SOUND, (_SIGNED_BY_THE_CA, document(_CA_ISSUER))),
    "system": Fault(
        "blocks-system",
        "warning",
        "outage",
        bad("bystander-services"),
        (on_the_webhook(NOT_ITS_OWN % "kube-system"),),
    ),
    "api-servers-own": Fault(
        "blocks-system",
        "warning",
        "outage",
        SOUND.edited(rules("endpoints", "UPDATE"), on_the_webhook(NOT_ITS_OWN % "kube-system, acme")),
        (on_the_webhook(f"matchConditions: [{SPARES_THE_API_SERVER}]"),),
    ),
    "bystanders": Fault(
        "blocks-bystanders",
        "warning",
        "outage",
        bad("bystander-services"),
        (
            ("replicas: 1", "replicas: 2"),
            document(
                "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: gate, namespace: acme}\n"
                "spec: {maxUnavailable: 1, selector: {matchLabels: {app: gate}}}"
            ),
        ),
    ),
    "ignore": Fault(
        "silent-skip",
        "warning",
        "outage",
        SOUND.edited(("Policy: Fail", "Policy: Ignore"), ("kind: Validating", "kind: Mutating")),
        (("Policy: Ignore", "Policy: Fail"),),
    ),
    "enforcer": Fault(
        "selector-conflict",
        "warning",
        "enforcer",
        SOUND.edited(on_the_webhook(NOT_ITS_OWN % "acme")),
        (("annotations: {", "annotations: {admissions.enforcer/disabled: 'true', "),),
    ),
    "deletion": Fault(
        "stuck-uninstall",
        "error",
        "uninstall",
        _GUARDS_ACCOUNTS,
        ((CONFIGURATION, LATER + CONFIGURATION),),  # a later part is deleted first
    ),
}
