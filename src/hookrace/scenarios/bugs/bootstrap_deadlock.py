"""Reproduces OCPBUGS-92836: OpenShift's ManagementCPUsOverride plugin rejected annotated pods until a node existed."""

import json
import secrets

from hookrace import Choice, Lab, Node, Object, Seconds, scenario
from hookrace.scenarios.bugs import FIXTURES

# For each value of the `design` parameter, the --mode of the sample webhook (see webhook_server/decisions.py).
_MODES = {"reject": "reject-without-nodes", "allow-unmutated": "skip-without-nodes", "decide-without-nodes": "identity"}


@scenario(
    "bootstrap-deadlock",
    design=Choice(*_MODES),
    join_deadline=Seconds(40, jitter=False),
    workers=1,
    expected_seconds=lambda params: 75 if params["design"] == "reject" else 45,
)
def bootstrap_deadlock(lab: Lab, design: str, join_deadline: float) -> None:
    """The webhook denies pods until a worker joins, but the worker needs one of those pods to approve its CSR."""
    webhook, (control_plane, worker) = lab.webhook(), lab.nodes
    _remove_worker_from_cluster(lab, worker)
    server_pod_spec = webhook.deployment["spec"]["template"]["spec"]
    server_pod_spec["automountServiceAccountToken"] = True
    server_pod_spec["containers"][0]["args"].append(f"--mode={_MODES[design]}")
    lab.install([*lab.load(FIXTURES / "bootstrap-deadlock/permissions.yaml"), *webhook.objects])
    _start_kubelet_with_bootstrap_token(lab, control_plane, worker)
    lab.wait_for("csr-filed")

    joined_before = len(lab.events("node-joined"))
    approver = _management_workload(lab, "approver")
    pod = approver["spec"]["template"]["spec"]
    pod.update(serviceAccountName="approver", automountServiceAccountToken=True)
    pod["containers"] = [lab.container("app", "approver")]
    _record_approval_permission(lab, "approver")
    lab.set_deadline(join_deadline, from_now=True)
    lab.apply(approver)
    lab.wait_until(lambda: len(lab.events("node-joined")) > joined_before, "the worker to join")
    lab.set_deadline(60, from_now=True)
    # A pod that is created after the worker has joined must be admitted and mutated.
    lab.apply(_management_workload(lab, "latecomer"))


def _management_workload(lab: Lab, name: str) -> Object:
    """Return a Deployment whose pods have the annotation that makes the webhook check for worker nodes."""
    (deployment,) = lab.workload(name=name)
    deployment["spec"]["template"]["metadata"]["annotations"] = {"hookrace.dev/management-workload": "true"}
    return deployment


def _remove_worker_from_cluster(lab: Lab, worker: Node) -> None:
    """Remove the worker from the cluster, and disable kubeadm's automatic approval of its next certificate request."""
    lab.record("action", "the worker loses its credentials and its Node, and automatic approval is switched off")
    worker.run("systemctl stop kubelet; rm -r /etc/kubernetes/kubelet.conf /var/lib/kubelet/pki")
    approval = {"name": "kubeadm:node-autoapprove-bootstrap"}
    lab.delete({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": approval})
    lab.delete({"apiVersion": "v1", "kind": "Node", "metadata": {"name": worker.name}})


def _start_kubelet_with_bootstrap_token(lab: Lab, control_plane: Node, worker: Node) -> None:
    """Start the worker's kubelet with a new bootstrap token, so that it files a CertificateSigningRequest (CSR)."""
    token_id, token_secret = secrets.token_hex(3), secrets.token_hex(8)
    fields = {
        "token-id": token_id,
        "token-secret": token_secret,
        "usage-bootstrap-authentication": "true",
        "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
    }
    metadata = {"name": f"bootstrap-token-{token_id}", "namespace": "kube-system"}
    token = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
    lab.apply(token | {"type": "bootstrap.kubernetes.io/token", "stringData": fields})
    server = {
        "server": f"https://{control_plane.name}:6443",
        "certificate-authority": "/etc/kubernetes/pki/ca.crt",
    }
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "join", "cluster": server}],
        "users": [{"name": "join", "user": {"token": f"{token_id}.{token_secret}"}}],
        "contexts": [{"name": "join", "context": {"cluster": "join", "user": "join"}}],
        "current-context": "join",
    }
    lab.record("action", "the worker's kubelet starts with a bootstrap token")
    script = "cat >/etc/kubernetes/bootstrap-kubelet.conf; systemctl start kubelet"
    worker.run(script, stdin=json.dumps(kubeconfig).encode())


def _record_approval_permission(lab: Lab, account: str) -> None:
    """Record an event if the ServiceAccount may approve CSRs. The root-cause analysis identifies the approver by it."""
    action = {"group": "certificates.k8s.io", "resource": "certificatesigningrequests", "subresource": "approval"}
    review_spec = {
        "user": f"system:serviceaccount:{lab.namespace}:{account}",
        "resourceAttributes": action | {"verb": "update"},
    }
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": review_spec}
    if (reviewed := lab.dry_run(review).obj) and reviewed["status"]["allowed"]:
        lab.record(
            "can-approve",
            f"the account {account} may approve signing requests",
            lane="cluster",
            account=f"{lab.namespace}:{account}",
        )
