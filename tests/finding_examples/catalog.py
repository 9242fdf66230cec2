"""The example of each finding. Run `make docs` after a change to an example or to the install that it uses."""

from finding_examples import pairs
from finding_examples.example import of_fault, recorded
from installs.faults import EXTRA_FAULTS

_VALIDATING = "ValidatingWebhookConfiguration"
_VALIDATING_SCOPE = (f"{_VALIDATING}.failurePolicy", f"{_VALIDATING}.rules")
_MUTATING_SCOPE = ("MutatingWebhookConfiguration.failurePolicy", "MutatingWebhookConfiguration.rules")

EXAMPLES = {
    "blocked-by-firewall": recorded(
        "firewall",
        "The Service sends webhook calls to a container port that GKE's default firewall rule does not open. "
        "The short timeout only makes the check faster.",
        "The server listens on port 10250.",
    ),
    "blocked-by-network-policy": recorded(
        "network-policy",
        "The NetworkPolicy allows the Service's port, 443. A NetworkPolicy applies to the pod's port, which is 9443.",
        "The NetworkPolicy allows port 9443 from any source.",
        context=("Service.ports", "NetworkPolicy.podSelector"),
    ),
    "blocks-bystanders": of_fault(
        EXTRA_FAULTS["bystanders"],
        "The webhook intercepts Services in every namespace, and its server has one replica.",
        "The server has two replicas and a PodDisruptionBudget, so a node drain does not stop the webhook.",
        context=_MUTATING_SCOPE,
        good_keeps_info=True,
    ),
    "blocks-system": recorded(
        "system-namespace",
        "The webhook intercepts every Namespace, including `kube-system`, which the API server itself creates.",
        "The webhook excludes `kube-system` and the namespace of its own server.",
        context=_VALIDATING_SCOPE,
    ),
    "certificate-not-reloaded": recorded(
        "sub-path",
        "The program in the image watches its certificate, but the kubelet never updates a file that is mounted with "
        "`subPath`. A program that reads its certificate only once gets the same finding.",
        "The same program reads the certificate from a mounted folder.",
        context=("Deployment.volumes",),
    ),
    "condition-error": recorded(
        "condition",
        "The expression reads a label, and fails for every object that does not have the label.",
        "The expression first checks that the label exists.",
        context=(f"{_VALIDATING}.failurePolicy",),
    ),
    "conversion-fails": of_fault(
        pairs.WRONG_CONVERSION_PATH,
        "The server handles conversions at `/convert`, but the CRD names another path.",
        "The CRD names the path that the server handles.",
    ),
    "deadlock": recorded(
        "mutual",
        "The servers run in the namespaces `policy` and `mesh`. Each webhook intercepts the pods of the other server.",
        "The mesh webhook excludes the namespace `policy`, so the policy server can start first.",
        context=(f"{_VALIDATING}.rules", f"{_VALIDATING}.namespaceSelector"),
    ),
    "drain-blocked": recorded(
        "budget",
        "Kubernetes rounds 80% of the replicas up to all of the replicas, so the budget allows no eviction.",
        "The budget always allows one eviction.",
        context=("Deployment.replicas",),
    ),
    "drift-fight": recorded(
        "self-heal",
        "The server replaces the placeholder `caBundle` with its CA, and Argo CD's self-heal restores the placeholder.",
        "Argo CD ignores the `caBundle`.",
        context=(f"{_VALIDATING}.caBundle", "Application.syncPolicy"),
    ),
    "drops-fields": recorded(
        "drops-fields",
        "The program in the image does not know `restartPolicy`, and its patch removes that field.",
        "The manifests are the same. The program's patch only adds its volume.",
        context=_MUTATING_SCOPE,
    ),
    "guards-own-kinds": of_fault(
        pairs.FAILS_CLOSED,
        "The webhook validates only its own custom resource, so an outage of its server blocks only that resource.",
        "With `failurePolicy: Ignore`, nothing is blocked, but Widgets are admitted without validation during an "
        "outage. This is a trade-off, and not a fix.",
        context=_VALIDATING_SCOPE,
    ),
    "hang-blocks": recorded(
        "hang",
        "While the server hangs, each pod creation waits 6 s, although `failurePolicy` is `Ignore`.",
        "The timeout is shorter than 5 s.",
        bad_severity="info",
        context=_VALIDATING_SCOPE,
    ),
    "install-fails": recorded(
        "certificate-in-a-later-wave",
        "Argo CD waits for the Deployment to become healthy before it starts the next sync wave. The Deployment "
        "mounts the Secret of a Certificate in that next wave, so the sync never finishes.",
        "The Certificate is in the same sync wave as the Deployment.",
        context=("Deployment.volumes", "Certificate.secretName"),
    ),
    "install-race": recorded(
        "order",
        "The webhook configuration is applied together with its server, so Services are rejected until the server "
        "answers.",
        "The webhook configuration is applied in a second step, after the server is ready.",
        context=(*_MUTATING_SCOPE, "Deployment.replicas"),
    ),
    "matches-nothing": of_fault(
        pairs.SINGULAR_RESOURCE,
        "The rule names the resource in the singular, and the API server has no such resource.",
        "The rule uses the plural name from the CRD.",
        context=("CustomResourceDefinition.names",),
    ),
    "missing-object": of_fault(
        pairs.MISSING_SERVICE_ACCOUNT,
        "The Deployment names a ServiceAccount that the manifests do not define, so its pods cannot be created.",
        "The manifests define the ServiceAccount.",
        context=("Deployment.serviceAccountName",),
    ),
    "never-answers": recorded(
        "forbidden",
        "The real server lists ConfigMaps when it starts. Its ClusterRole does not allow that, so the server exits.",
        "The ClusterRole allows the request.",
    ),
    "node-loss-gap": recorded(
        "one-replica",
        "The webhook intercepts pods, and its server has one replica.",
        "The server has two replicas in different zones. Calls still fail until Kubernetes marks the node as "
        "unreachable.",
        context=_VALIDATING_SCOPE,
        good_keeps_info=True,
    ),
    "not-exercised": of_fault(
        pairs.NO_GENERATED_OBJECT_MATCHES,
        "hookrace cannot generate a Widget that satisfies the webhook's match condition.",
        "`--probe` supplies a Widget that satisfies the condition.",
        context=(f"{_VALIDATING}.matchConditions",),
    ),
    "not-idempotent": recorded(
        "injects-twice",
        "The program in the image adds its volume to every pod.",
        "The manifests are the same. The program first looks whether the pod has that volume.",
        context=_MUTATING_SCOPE,
    ),
    "orphaned-webhook": recorded(
        "owner",
        "The server creates its webhook configuration at run time, so `kubectl delete` does not remove the "
        "configuration.",
        "The server makes its Namespace the owner of the configuration, so the garbage collector removes the "
        "configuration. A real server must fill in the Namespace's `uid`.",
    ),
    "ready-too-early": recorded(
        "readiness",
        "The container has no readiness probe, so its pod is Ready as soon as the container starts.",
        "The readiness probe checks the port that serves the webhook.",
        context=("Deployment.ports",),
    ),
    "restarts-while-starting": recorded(
        "crashing-once",
        "The program in the image exits on its first start, and works after the kubelet restarts the container.",
        "The manifests are the same. The program in this image does not exit while it starts.",
        control="sound",
        context=("Deployment.image", "Deployment.readinessProbe"),
    ),
    "rollout-gap": recorded(
        "shutdown",
        "The server stops as soon as its pod is deleted, while the API server still sends calls to the pod.",
        "A `preStop` hook keeps the server running until the pod has been removed from the Service's endpoints.",
    ),
    "rollout-stuck": recorded(
        "anti-affinity",
        "Two replicas occupy both zones. The default strategy starts a third pod first, and that pod fits on no node.",
        "The rollout stops an old pod before it starts a new pod.",
        context=("Deployment.replicas", "Deployment.affinity"),
    ),
    "rotation-gap": recorded(
        "self-signed",
        "A SelfSigned Issuer signs the serving certificate, so each renewal also replaces the CA.",
        "A CA Issuer signs the serving certificate, so the CA stays the same when the certificate is renewed.",
        bad_severity="info",
        context=("Issuer.selfSigned",),
    ),
    "schema-tightened": recorded(
        "new-rule",
        "The new version adds a validation rule that rejects objects which the earlier version accepted.",
        "The new version only adds an enum value and an optional field.",
    ),
    "selector-conflict": of_fault(
        EXTRA_FAULTS["enforcer"],
        "The manifest sets a `namespaceSelector`, which the AKS admissions enforcer also edits.",
        "The annotation tells the enforcer to leave this configuration unchanged.",
        context=(f"{_VALIDATING}.namespaceSelector",),
    ),
    "self-deadlock": recorded(
        "binding",
        "The webhook intercepts the binding of every pod to a node, including the pods of its own server in `acme`.",
        "The webhook excludes the namespace of its server.",
        context=_MUTATING_SCOPE,
    ),
    "silent-skip": of_fault(
        EXTRA_FAULTS["ignore"],
        "While the server is down, Widgets are stored without the webhook's mutation.",
        "While the server is down, requests for Widgets are rejected, so the client can retry them.",
        context=_MUTATING_SCOPE,
    ),
    "slow-to-answer": recorded(
        "lease-left-behind",
        "Only the operator's leader fills in the `caBundle`. With this flag, the operator keeps a Lease of 50 s in "
        "`kube-system`, and never releases it. After a reinstall, the new pods wait until the Lease has expired.",
        "The operator keeps its Lease in its own namespace, which is deleted with the install.",
    ),
    "stuck-uninstall": recorded(
        "hook-needs-configuration",
        "A Helm hook deletes the webhook configuration. After an interrupted install, the configuration does not "
        "exist, so the hook fails and Helm cannot uninstall the release.",
        "The hook succeeds whether or not the configuration exists.",
        context=("Job.annotations",),
    ),
    "unreachable-from-control-plane": recorded(
        "mesh",
        "The namespace is in a mesh with strict mutual TLS, and the sidecar captures the webhook's port.",
        "The sidecar leaves that port alone.",
        context=("PeerAuthentication.mtls",),
    ),
    "upgrade-fails": recorded(
        "stored-version",
        "The new CRD removes a version that is still listed in the CRD's `status.storedVersions`.",
        "The new CRD keeps the stored version, and only stops serving it. Clients of that version can no longer "
        "use it, so the check reports [`schema-tightened`](schema-tightened.md).",
    ),
    "upgrade-gap": recorded(
        "new-path",
        "The new webhook configuration calls a path that the old pods do not serve. Calls fail until the rollout has "
        "replaced the old pods.",
        "The new version keeps the path that the old pods serve.",
    ),
    "wrong-certificate": recorded(
        "dns-name",
        "The API server calls `rel-gate.acme.svc`, and the certificate does not have that name.",
        "The Certificate lists the DNS name of the Service.",
        context=(f"{_VALIDATING}.service",),
    ),
    "wrong-service": recorded(
        "target-port",
        "The Service's `targetPort` is not the port of the container.",
        "The Service targets the port of the container.",
        bad_severity="warning",
        context=("Deployment.ports",),
    ),
}
