"""The kinds that a default cluster serves, and the API versions that it no longer does."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

from hookrace.core.kube import Object, dig

INITIAL_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


@dataclass(frozen=True)
class Kind:
    group: str
    versions: tuple[str, ...]  # the preferred one first
    kind: str
    plural: str
    namespaced: bool

    def api_version(self, version: str = "") -> str:
        return f"{self.group}/{version or self.versions[0]}".lstrip("/")


def plural_of(kind: str) -> str:
    word = kind.lower()
    if word == "endpoints":
        return word
    if word.endswith(("s", "x", "ch", "sh")):
        return word + "es"
    return word[:-1] + "ies" if word.endswith("y") and word[-2:-1] not in "aeiou" else word + "s"


def kind_of_crd(crd: Object) -> Kind:
    spec = crd["spec"]
    served = sorted((each for each in spec["versions"] if each.get("served")), key=lambda v: not v.get("storage"))
    names = spec["names"]
    namespaced = dig(spec, "scope") != "Cluster"
    return Kind(spec["group"], tuple(each["name"] for each in served), names["kind"], names["plural"], namespaced)


def _table(groups: dict[str, tuple[str, str]]) -> dict[tuple[str, str], Kind]:
    return {
        (group, kind): Kind(group, ("v2", "v1") if group == "autoscaling" else ("v1",), kind, plural_of(kind), scoped)
        for group, lists in groups.items()
        for kinds, scoped in zip(lists, (True, False), strict=True)
        for kind in kinds.split()
    }


# Each group has its namespaced kinds, then its cluster-scoped ones.
BUILT_IN = _table(
    {
        "": (
            "Pod ConfigMap Secret Service ServiceAccount PersistentVolumeClaim Endpoints Event LimitRange "
            "ResourceQuota PodTemplate ReplicationController Binding",
            "Namespace Node PersistentVolume ComponentStatus",
        ),
        "apps": ("Deployment StatefulSet DaemonSet ReplicaSet ControllerRevision", ""),
        "batch": ("Job CronJob", ""),
        "networking.k8s.io": ("Ingress NetworkPolicy", "IngressClass IPAddress ServiceCIDR"),
        "rbac.authorization.k8s.io": ("Role RoleBinding", "ClusterRole ClusterRoleBinding"),
        "autoscaling": ("HorizontalPodAutoscaler", ""),
        "policy": ("PodDisruptionBudget", ""),
        "coordination.k8s.io": ("Lease", ""),
        "discovery.k8s.io": ("EndpointSlice", ""),
        "events.k8s.io": ("Event", ""),
        "storage.k8s.io": (
            "CSIStorageCapacity",
            "StorageClass CSIDriver CSINode VolumeAttachment VolumeAttributesClass",
        ),
        "scheduling.k8s.io": ("", "PriorityClass"),
        "node.k8s.io": ("", "RuntimeClass"),
        "certificates.k8s.io": ("", "CertificateSigningRequest"),
        "resource.k8s.io": ("ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice"),
        "flowcontrol.apiserver.k8s.io": ("", "FlowSchema PriorityLevelConfiguration"),
        "apiextensions.k8s.io": ("", "CustomResourceDefinition"),
        "apiregistration.k8s.io": ("", "APIService"),
        "authentication.k8s.io": ("", "TokenReview SelfSubjectReview"),
        "authorization.k8s.io": ("LocalSubjectAccessReview", "SubjectAccessReview SelfSubjectAccessReview"),
        "admissionregistration.k8s.io": (
            "",
            "MutatingWebhookConfiguration ValidatingWebhookConfiguration "
            "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
        ),
    }
)
BUILT_IN_GROUPS = {group for group, _ in BUILT_IN} | {"extensions"}

# hookrace's own clusters define these.
CERT_MANAGER = _table({"cert-manager.io": ("Issuer Certificate", "ClusterIssuer")})

_REMOVED_IN = {
    "1.16": "extensions/v1beta1 apps/v1beta1 apps/v1beta2",
    "1.22": "admissionregistration.k8s.io/v1beta1 apiextensions.k8s.io/v1beta1 apiregistration.k8s.io/v1beta1 "
    "certificates.k8s.io/v1beta1 coordination.k8s.io/v1beta1 networking.k8s.io/v1beta1 Ingress "
    "rbac.authorization.k8s.io/v1beta1 scheduling.k8s.io/v1beta1 storage.k8s.io/v1beta1",
    "1.25": "batch/v1beta1 discovery.k8s.io/v1beta1 events.k8s.io/v1beta1 autoscaling/v2beta1 policy/v1beta1 "
    "node.k8s.io/v1beta1",
    "1.26": "autoscaling/v2beta2 flowcontrol.apiserver.k8s.io/v1beta1",
    "1.27": "CSIStorageCapacity",
    "1.29": "flowcontrol.apiserver.k8s.io/v1beta2",
    "1.32": "flowcontrol.apiserver.k8s.io/v1beta3",
}
_REMOVED = {name: release for release, names in _REMOVED_IN.items() for name in names.split()}
# Their beta versions are only switched off, though some share a name with one that was removed.
_NEWER = (
    "ValidatingAdmissionPolicy",
    "IPAddress",
    "ServiceCIDR",
    "VolumeAttributes",
    "Device",
    "ResourceClaim",
    "ResourceSlice",
)
_VERSION = re.compile(r"v[0-9]+((alpha|beta)[0-9]+)?")


def is_unserved(api_version: str, kind: str) -> bool:
    """Whether this is a built-in kind of a later Kubernetes or behind a feature gate, rather than a mistake."""
    group, _, version = api_version.rpartition("/")
    # Neither the core group nor `extensions` gains kinds.
    if group not in BUILT_IN_GROUPS - {"", "extensions"} or not _VERSION.fullmatch(version):
        return False
    if known := BUILT_IN.get((group, kind)):
        return version not in known.versions and kind.startswith(_NEWER)
    return kind.isascii() and kind.isalnum() and kind != "PodSecurityPolicy" and _meant(kind) is None


def is_removed(api_version: str, kind: str) -> bool:
    return api_version in _REMOVED and not is_unserved(api_version, kind)


def served_version(kind: str) -> str | None:
    return next((each.api_version() for each in BUILT_IN.values() if each.kind == kind), None)


def version_problem(api_version: str, kind: str) -> str | None:
    """Why a default cluster does not serve this version of a built-in kind."""
    group, _, version = api_version.rpartition("/")
    known = BUILT_IN.get((group, kind))
    if group not in BUILT_IN_GROUPS or (known and version in known.versions):
        return None
    if kind == "PodSecurityPolicy":
        return "PodSecurityPolicy was removed in Kubernetes 1.25. Delete it; Pod Security admission replaces it."
    known = known or _meant(kind)
    if known is None:
        advice = "Correct its apiVersion and kind, or leave it out."
    elif known.kind == kind:
        advice = f"Use {known.api_version()}."
    else:
        advice = f"Use {known.api_version()} {known.kind}, if that is what was meant."
    if api_version in _REMOVED:
        return f"{api_version} {kind} was removed in Kubernetes {_REMOVED.get(kind, _REMOVED[api_version])}. {advice}"
    return f"a default cluster does not serve {api_version} {kind}. {advice}"


def _meant(kind: str) -> Kind | None:
    """The known kind with this name, with its singular, or with one that is a slip of the hand away."""
    by_name = {each.kind.lower(): each for each in reversed((BUILT_IN | CERT_MANAGER).values())}
    close = get_close_matches(kind.lower().removesuffix("s"), by_name, n=1, cutoff=0.9)
    return by_name[close[0]] if close else None
