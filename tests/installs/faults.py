"""Small installs with one fault each, and their controls: the same installs with the finding's advice applied."""

from dataclasses import dataclass

from installs.inputs import THEN_SEPARATOR, Install, Run


@dataclass(frozen=True)
class Fault:
    """An install that gets one finding in one situation, and its control, which does not."""

    finding: str
    severity: str
    situation: str
    install: Install
    control: tuple | Install  # edits that apply the finding's advice, or another install
    platform: str = ""
    nodes: int = 0

    def runs(self, name):
        """Return the faulty install's run under `name`, and the control's run under NAME-fixed."""
        fixed = self.install.edited(*self.control) if isinstance(self.control, tuple) else self.control
        return {
            name: Run(self.install, self.situation, platform=self.platform, nodes=self.nodes),
            f"{name}-fixed": Run(fixed, self.situation, platform=self.platform, nodes=self.nodes),
        }

    def assert_found_and_cleared(self, faulty, fixed):
        """Assert that the faulty install has this finding and no other error, and that the control has neither."""
        finding = faulty.only_finding(self.finding)
        assert finding.severity == self.severity, finding
        assert [error for error in faulty.findings_at_least("error") if error is not finding] == []
        assert self.finding not in fixed.ids("info" if self.severity == "info" else "warning"), fixed.findings
        assert fixed.findings_at_least("error") == []
        assert all(webhook.exercised for webhook in fixed.webhooks)


def runs_of(faults):
    """Return the run of each fault under its name, and the run of its control under NAME-fixed."""
    runs = {}
    for name, fault in faults.items():
        runs |= fault.runs(name)
    return runs


def faulty_case(case):
    return Install(f"cases/{case}/bad.yaml")


def add_webhook_field(field):
    """Return the edit that adds a line of YAML to each webhook."""
    return "  sideEffects: None\n", f"  sideEffects: None\n  {field}\n"


def add_document(manifest):
    """Return the edit that appends a YAML document."""
    return "", f"---\n{manifest}\n"


def match_resource(resource, operation="CREATE"):
    """Return the edit that makes the webhook match a core resource in place of widgets."""
    return WIDGET_RULE, f"{{apiGroups: [''], apiVersions: [v1], operations: [{operation}], resources: [{resource}]}}"


def reverse_edits(*edits):
    return tuple((new, old) for old, new in reversed(edits))


def cold_start_fault(finding, *edits, severity="error"):
    """Return a fault that these edits of BASE_INSTALL cause, and that the first install already shows."""
    return Fault(finding, severity, "cold-start", BASE_INSTALL.edited(*edits), reverse_edits(*edits))


# One replica with a readiness probe and a preStop hook, a SelfSigned Issuer, and a webhook on its own kind.
BASE_INSTALL = Install("cases/pdb-blocks-drain/good.yaml")
# This install follows all of hookrace's advice.
HARDENED_INSTALL = Install("cases/careful/good.yaml")
WIDGET_RULE = "{apiGroups: [acme.example], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [widgets]}"
EXCLUDE_NAMESPACES = (
    "namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [%s]}]}"
)
CONFIGURATION_START = "---\napiVersion: admissionregistration.k8s.io/v1\n"
SKIP_API_SERVER_CONDITION = (
    """{name: spare-the-api-server, expression: "request.userInfo.username != 'system:apiserver'"}"""
)
WITH_CONVERSION = Install("cases/convert-not-served/install.yaml")
CONVERSION_ONLY = Install("cases/only-conversion/good.yaml")
UNGUARDED_LABEL_TEST = "object.metadata.labels['inject'] == 'true'"
HAS_LABEL_GUARD = "has(object.metadata.labels) && 'inject' in object.metadata.labels && "

# The unit tests replay the recorded timelines of these faults.
BASIC_FAULTS = {
    "dns-name": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        faulty_case("cert-wrong-dnsnames"),
        (("dnsNames: [", "dnsNames: [rel-gate.acme.svc, "),),
    ),
    "target-port": Fault(
        "wrong-service",
        "warning",
        "cold-start",
        faulty_case("targetport-wrong"),
        (("targetPort: 9443", "targetPort: 10250"),),
    ),
    "network-policy": Fault(
        "blocked-by-network-policy",
        "warning",
        "cold-start",
        faulty_case("networkpolicy-port"),
        (("ingress: [", "ingress: [{ports: [{port: 9443}]}, "),),
    ),
    "no-rules": cold_start_fault("not-exercised", (f"rules: [{WIDGET_RULE}]", "rules: []")),
    "condition": Fault(
        "condition-error",
        "warning",
        "cold-start",
        BASE_INSTALL.edited(
            match_resource("configmaps"),
            add_webhook_field(f'matchConditions: [{{name: opted-in, expression: "{UNGUARDED_LABEL_TEST}"}}]'),
        ),
        ((UNGUARDED_LABEL_TEST, HAS_LABEL_GUARD + UNGUARDED_LABEL_TEST),),
    ),
    "readiness": Fault(
        "ready-too-early",
        "warning",
        "rollout",
        faulty_case("no-readiness-probe"),
        (
            (
                "        lifecycle:",
                "        readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}\n        lifecycle:",
            ),
        ),
    ),
    "hang": Fault(
        "hang-blocks",
        "info",
        "hang",
        BASE_INSTALL.edited(
            match_resource("pods"), ("failurePolicy: Fail", "failurePolicy: Ignore\n  timeoutSeconds: 6")
        ),
        (("timeoutSeconds: 6", "timeoutSeconds: 4"),),
    ),
    "budget": Fault(
        "drain-blocked",
        "warning",
        "drain",
        faulty_case("pdb-blocks-drain"),
        (("minAvailable: 80%", "maxUnavailable: 1"),),
    ),
    "restored-settings": Fault(
        "self-deadlock",
        "warning",
        "restore",
        BASE_INSTALL.edited(
            match_resource("configmaps"),
            ("        lifecycle:", "        envFrom: [{configMapRef: {name: settings}}]\n        lifecycle:"),
            (
                "apiVersion: apps/v1\n",
                "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: acme}}\n"
                "---\napiVersion: apps/v1\n",
            ),
        ),
        (add_webhook_field(EXCLUDE_NAMESPACES % "acme"),),
    ),
    "firewall": Fault(
        "blocked-by-firewall",
        "warning",
        "cold-start",
        faulty_case("firewalled-port").edited(("Policy: Fail", "Policy: Fail\n  timeoutSeconds: 2")),
        Install("cases/firewalled-port/good.yaml"),
        platform="gke",
    ),
    "system-namespace": Fault(
        "blocks-system",
        "warning",
        "outage",
        faulty_case("guards-kube-system-namespace"),
        Install("cases/guards-kube-system-namespace/good.yaml"),
    ),
    "binding": Fault(
        "self-deadlock",
        "error",
        "outage",
        faulty_case("pods-binding"),
        (add_webhook_field(EXCLUDE_NAMESPACES % "acme"),),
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
_USE_CA_ISSUER = ("gate.acme.svc], issuerRef: {name: self}", "gate.acme.svc], issuerRef: {name: ca}")
_INJECT_FROM_SECRET = ("inject-ca-from: acme/gate", "inject-ca-from-secret: acme/gate-tls")
_CONVERSION_SPEC = """  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: gate, namespace: acme, port: 8443}}}
---
apiVersion: v1
kind: Namespace
"""
_WRONG_CONVERSION_PORT = BASE_INSTALL.edited(
    ("---\napiVersion: v1\nkind: Namespace\n", _CONVERSION_SPEC),
    (
        "{name: widgets.acme.example}",
        "{name: widgets.acme.example, annotations: {cert-manager.io/inject-ca-from: acme/gate}}",
    ),
)
_INTERCEPTS_ACCOUNT_DELETES = BASE_INSTALL.edited(
    match_resource("serviceaccounts", "DELETE"),
    add_webhook_field("objectSelector: {matchLabels: {precious: 'yes'}}"),
    (
        CONFIGURATION_START,
        "---\n{apiVersion: v1, kind: ServiceAccount, "
        "metadata: {name: a, namespace: default, labels: {precious: 'yes'}}}\n" + CONFIGURATION_START,
    ),
)

# `make cases` runs these faults. Only those that unit/recordings.py names are recorded.
EXTRA_FAULTS = {
    "issuer-name": cold_start_fault("wrong-certificate", ("issuerRef: {name: self}", "issuerRef: {name: selfsigned}")),
    "secret-name": cold_start_fault(
        "wrong-certificate", ("spec: {secretName: gate-tls", "spec: {secretName: gate-cert")
    ),
    "injection-source": cold_start_fault("wrong-certificate", ("ca-from: acme/gate", "ca-from: $(NAMESPACE)/$(NAME)")),
    "no-injection": cold_start_fault("wrong-certificate", ("cert-manager.io/inject-ca-from:", "note:")),
    "another-ca": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        BASE_INSTALL.edited(add_document(_CA_ISSUER), ("ca-from: acme/gate", "ca-from: acme/root")),
        (("ca-from: acme/root", "ca-from: acme/gate"),),
    ),
    "direct-injection": Fault(
        "wrong-certificate",
        "error",
        "cold-start",
        BASE_INSTALL.edited(_INJECT_FROM_SECRET),
        (
            (
                "spec: {secretName:",
                "spec: {secretTemplate: {annotations: {cert-manager.io/allow-direct-injection: 'true'}}, secretName:",
            ),
        ),
    ),
    "service-name": cold_start_fault("wrong-service", ("service: {name: gate,", "service: {name: webhook,")),
    "port-name": Fault(
        "wrong-service",
        "error",
        "cold-start",
        BASE_INSTALL.edited(("targetPort: 9443", "targetPort: webhook")),
        (("name: https", "name: webhook"),),
    ),
    "conversion-port": Fault(
        "wrong-service", "error", "cold-start", _WRONG_CONVERSION_PORT, ((", port: 8443", ", port: 443"),)
    ),
    "pods-only-policy": Fault(
        "blocked-by-network-policy",
        "warning",
        "cold-start",
        faulty_case("networkpolicy-port").edited(("{ports: [{port: 443}]}", "{from: [{podSelector: {}}]}")),
        (("ingress: [", "ingress: [{ports: [{port: 9443}]}, "),),
    ),
    "tls-secret": Fault(
        "self-deadlock",
        "error",
        "cold-start",
        faulty_case("guards-own-tls-secret"),
        (("values: [kube-system", "values: [acme, kube-system"),),
    ),
    "restored-service": Fault(
        "self-deadlock",
        "warning",
        "restore",
        faulty_case("bystander-services"),
        (add_webhook_field(EXCLUDE_NAMESPACES % "acme"),),
    ),
    "restored-namespace": Fault(
        "self-deadlock",
        "warning",
        "restore",
        BASE_INSTALL.edited(match_resource("namespaces")),
        (add_webhook_field(EXCLUDE_NAMESPACES % "acme"),),
    ),
    "order": Fault(
        "install-race",
        "warning",
        "cold-start",
        faulty_case("bystander-services"),
        ((CONFIGURATION_START, THEN_SEPARATOR + CONFIGURATION_START),),
    ),
    "shutdown": Fault(
        "rollout-gap",
        "warning",
        "rollout",
        faulty_case("no-shutdown-delay"),
        (("        volumeMounts:", "        lifecycle: {preStop: {sleep: {seconds: 5}}}\n        volumeMounts:"),),
    ),
    "recreate": Fault(
        "rollout-gap",
        "warning",
        "rollout",
        BASE_INSTALL.edited(("  replicas: 1\n", "  replicas: 1\n  strategy: {type: Recreate}\n")),
        (("{type: Recreate}", "{rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"),),
    ),
    "self-signed": Fault("rotation-gap", "info", "rotation", BASE_INSTALL, (_USE_CA_ISSUER, add_document(_CA_ISSUER))),
    "system": Fault(
        "blocks-system",
        "warning",
        "outage",
        faulty_case("bystander-services"),
        (add_webhook_field(EXCLUDE_NAMESPACES % "kube-system"),),
    ),
    "api-servers-own": Fault(
        "blocks-system",
        "warning",
        "outage",
        BASE_INSTALL.edited(
            match_resource("endpoints", "UPDATE"), add_webhook_field(EXCLUDE_NAMESPACES % "kube-system, acme")
        ),
        (add_webhook_field(f"matchConditions: [{SKIP_API_SERVER_CONDITION}]"),),
    ),
    "bystanders": Fault(
        "blocks-bystanders",
        "warning",
        "outage",
        faulty_case("bystander-services"),
        (
            ("replicas: 1", "replicas: 2"),
            add_document(
                "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: gate, namespace: acme}\n"
                "spec: {maxUnavailable: 1, selector: {matchLabels: {app: gate}}}"
            ),
        ),
    ),
    "ignore": Fault(
        "silent-skip",
        "info",
        "outage",
        BASE_INSTALL.edited(("Policy: Fail", "Policy: Ignore"), ("kind: Validating", "kind: Mutating")),
        (("Policy: Ignore", "Policy: Fail"),),
    ),
    "enforcer": Fault(
        "selector-conflict",
        "warning",
        "enforcer",
        BASE_INSTALL.edited(add_webhook_field(EXCLUDE_NAMESPACES % "acme")),
        (("annotations: {", "annotations: {admissions.enforcer/disabled: 'true', "),),
    ),
    "deletion": Fault(
        "stuck-uninstall",
        "error",
        "uninstall",
        _INTERCEPTS_ACCOUNT_DELETES,
        ((CONFIGURATION_START, THEN_SEPARATOR + CONFIGURATION_START),),  # a later part is deleted first
    ),
}
