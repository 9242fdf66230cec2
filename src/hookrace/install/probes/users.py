"""Chooses the user that a test request impersonates, because webhooks often exempt Kubernetes' own components."""

from hookrace.core.kube import Object, name_of, namespace_of
from hookrace.install.probes.probe import UserInfo
from hookrace.install.probes.targets import ProbeTarget

# Every impersonated user gets these groups. kubeadm:cluster-admins ensures that RBAC allows the request.
_GROUPS = ("kubeadm:cluster-admins", "system:authenticated")
ADMIN = UserInfo("kubernetes-admin", _GROUPS)
API_SERVER = UserInfo("system:apiserver", (*_GROUPS, "system:masters"))
# Managed clusters, such as GKE's, run an add-on manager that applies the Namespace kube-system and the add-ons in it.
ADDON_MANAGER = UserInfo("system:addon-manager", _GROUPS)
CONTROL_PLANE_USERS = (API_SERVER, ADDON_MANAGER)
_CONTROLLER_ACCOUNTS = {"Pod": "replicaset-controller", "EndpointSlice": "endpointslice-controller"}
_WRITTEN_BY_KUBELETS = ("Node", "CertificateSigningRequest", "TokenReview", "SubjectAccessReview")


def user_named(username: str, *groups: str) -> UserInfo:
    """Return the user, with the groups that Kubernetes adds for a ServiceAccount."""
    if username.startswith("system:serviceaccount:"):
        groups = (*groups, "system:serviceaccounts", f"system:serviceaccounts:{username.split(':')[2]}")
    return UserInfo(username, (*_GROUPS, *groups))


def usual_sender(target: ProbeTarget, obj: Object) -> UserInfo:
    """Return the component of Kubernetes that would send this request, or else the administrator."""
    kind, namespace = target.kind.kind, namespace_of(obj)
    if target.is_custom_kind or target.operation == "DELETE" or target.subresource not in ("", "status", "binding"):
        return ADMIN
    if target.subresource == "binding":
        return user_named("system:kube-scheduler")
    if kind == "CertificateSigningRequest" and target.operation != "CREATE":
        return ADMIN  # A kubelet can create a CertificateSigningRequest, but cannot update it.
    if kind in _WRITTEN_BY_KUBELETS or (kind, namespace) == ("Lease", "kube-node-lease"):
        # A kubelet may write only the Node and the Lease that have its own name.
        return user_named(f"system:node:{name_of(obj) or 'hookrace-probe'}", "system:nodes")
    if namespace == "kube-system" and kind in ("Lease", "ServiceAccount"):
        return user_named("system:kube-controller-manager")
    if namespace == "kube-system" and kind in _CONTROLLER_ACCOUNTS:
        return user_named(f"system:serviceaccount:kube-system:{_CONTROLLER_ACCOUNTS[kind]}")
    return ADMIN
