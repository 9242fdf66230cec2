"""Who sends a request on a real cluster. Webhooks often exempt the system's own users."""

from hookrace.core.kube import Object, name_of, namespace_of
from hookrace.install.probes.probe import Caller
from hookrace.install.probes.targets import Target

# The first lets a probe do what it likes, whoever it says it is.
_GROUPS = ("kubeadm:cluster-admins", "system:authenticated")
ADMIN = Caller("kubernetes-admin", _GROUPS)
API_SERVER = Caller("system:apiserver", (*_GROUPS, "system:masters"))
_CONTROLLERS = {"Pod": "replicaset-controller", "EndpointSlice": "endpointslice-controller"}
_A_NODES = ("Node", "CertificateSigningRequest", "TokenReview", "SubjectAccessReview")


def named(username: str, *groups: str) -> Caller:
    if username.startswith("system:serviceaccount:"):
        groups = (*groups, "system:serviceaccounts", f"system:serviceaccounts:{username.split(':')[2]}")
    return Caller(username, (*_GROUPS, *groups))


def real_caller(target: Target, obj: Object) -> Caller:
    kind, namespace = target.kind.kind, namespace_of(obj)
    if target.custom or target.operation == "DELETE" or target.subresource not in ("", "status", "binding"):
        return ADMIN
    if target.subresource == "binding":
        return named("system:kube-scheduler")
    if kind in _A_NODES or (kind, namespace) == ("Lease", "kube-node-lease"):
        # A node may write only its own Node and Lease, and no CSR's status.
        is_its_own = kind != "CertificateSigningRequest" or target.operation == "CREATE"
        return named(f"system:node:{name_of(obj) or 'hookrace-probe'}", "system:nodes") if is_its_own else ADMIN
    if namespace == "kube-system" and kind in ("Lease", "ServiceAccount"):
        return named("system:kube-controller-manager")
    if namespace == "kube-system" and kind in _CONTROLLERS:
        return named(f"system:serviceaccount:kube-system:{_CONTROLLERS[kind]}")
    return ADMIN
