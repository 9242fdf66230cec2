"""OpenShift's ManagementCPUsOverride refused annotated pods while there were no nodes (OCPBUGS-92836)."""

import json
import secrets

from hookrace import Choice, Lab, Seconds, labels, scenario
from hookrace.cluster.api import reference
from hookrace.kube import Object
from hookrace.lab import toys
from hookrace.lab.lab import rig_of
from hookrace.lab.rig import Rig

_MODES = {"reject": "reject-without-nodes", "allow-unmutated": "skip-without-nodes", "decide-without-nodes": "identity"}


@scenario(
    "bootstrap-deadlock",
    design=Choice(*_MODES),
    join_deadline=Seconds(40, jitter=False),
    workers=1,
    expected_seconds=lambda params: 75 if params["design"] == "reject" else 45,
)
def bootstrap_deadlock(lab: Lab, design: str, join_deadline: float) -> None:
    """Admission waits for a worker, the worker for its certificate, and the approver for admission."""
    rig, webhook = rig_of(lab), lab.webhook()
    _take_the_worker_out(rig)
    server = toys.pod_spec(webhook.deployment)
    server["automountServiceAccountToken"] = True
    server["containers"][0]["args"].append(f"--mode={_MODES[design]}")
    lab.install([*toys.fixture(rig, "bootstrap-deadlock/permissions.yaml"), *webhook.objects])
    _let_the_worker_ask_to_join(rig)
    lab.wait_for("csr-filed")

    joined_before = len(lab.events("node-joined"))
    approver = _management_workload(rig, "approver", "approver")
    toys.pod_spec(approver).update(serviceAccountName="approver", automountServiceAccountToken=True)
    _record_if_it_may_approve(rig, "approver")
    lab.set_deadline(join_deadline, from_now=True)
    lab.apply(approver)
    lab.wait_until(lambda: len(lab.events("node-joined")) > joined_before, "the worker to join")
    lab.set_deadline(60, from_now=True)
    lab.apply(_management_workload(rig, "tolerant", "latecomer"))


def _management_workload(rig: Rig, behaviour: str, name: str) -> Object:
    (deployment,) = toys.workload(rig, behaviour, name, labelled=True)
    deployment["spec"]["template"]["metadata"]["annotations"] = {labels.NEEDS_NODES: "true"}
    return deployment


def _take_the_worker_out(rig: Rig) -> None:
    """kind has joined it already. Undo that, and switch off kubeadm's automatic approval."""
    (worker,) = rig.cluster.workers
    rig.record("action", "the worker loses its credentials and its Node, and automatic approval is switched off")
    rig.cluster.engine.execute(
        worker, "systemctl stop kubelet; rm -r /etc/kubernetes/kubelet.conf /var/lib/kubelet/pki"
    )
    rig.api.delete(
        reference("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "kubeadm:node-autoapprove-bootstrap")
    )
    rig.api.delete(reference("v1", "Node", worker))


def _let_the_worker_ask_to_join(rig: Rig) -> None:
    token_id, token_secret = secrets.token_hex(3), secrets.token_hex(8)
    fields = {
        "token-id": token_id,
        "token-secret": token_secret,
        "usage-bootstrap-authentication": "true",
        "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
    }
    token = reference("v1", "Secret", f"bootstrap-token-{token_id}", "kube-system")
    rig.api.create(token | {"type": "bootstrap.kubernetes.io/token", "stringData": fields})
    server = {
        "server": f"https://{rig.cluster.control_plane}:6443",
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
    rig.record("action", "the worker's kubelet starts with a bootstrap token")
    script = "cat >/etc/kubernetes/bootstrap-kubelet.conf; systemctl start kubelet"
    rig.cluster.engine.execute(rig.cluster.workers[0], script, stdin=json.dumps(kubeconfig).encode())


def _record_if_it_may_approve(rig: Rig, account: str) -> None:
    """The diagnosis needs to know whose job approving is, and only the API server's authorizer can say."""
    action = {"group": "certificates.k8s.io", "resource": "certificatesigningrequests", "subresource": "approval"}
    question = {
        "user": f"system:serviceaccount:{rig.namespace}:{account}",
        "resourceAttributes": action | {"verb": "update"},
    }
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": question}
    if rig.api.create(review).obj["status"]["allowed"]:
        rig.record(
            "can-approve",
            f"the account {account} may approve signing requests",
            "cluster",
            account=f"{rig.namespace}:{account}",
        )
