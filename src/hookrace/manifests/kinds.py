"""The kinds that a default cluster serves, and the API versions that Kubernetes has removed."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

from hookrace.core.kube import Object, dig

INITIAL_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


@dataclass(frozen=True)
class Kind:
    """A kind of object, as API discovery describes it."""

    group: str
    versions: tuple[str, ...]  # the preferred version comes first
    kind: str
    plural: str
    namespaced: bool

    def api_version(self, version: str = "") -> str:
        """Return the apiVersion field for this version, or else for the preferred one."""
        return f"{self.group}/{version or self.versions[0]}".lstrip("/")


def plural_of(kind: str) -> str:
    """Return the resource name that Kubernetes' conventions give to a kind, such as `ingresses` for Ingress."""
    word = kind.lower()
    if word == "endpoints":
        return word
    if word.endswith(("s", "x", "ch", "sh")):
        return word + "es"
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        return word[:-1] + "ies"
    return word + "s"


def kind_of_crd(crd: Object) -> Kind:
    """Return the kind that a CustomResourceDefinition defines. Its storage version counts as the preferred one."""
    spec = crd["spec"]
    served = [version for version in spec["versions"] if version.get("served")]
    served.sort(key=lambda version: not version.get("storage"))
    return Kind(
        group=spec["group"],
        versions=tuple(version["name"] for version in served),
        kind=spec["names"]["kind"],
        plural=spec["names"]["plural"],
        namespaced=dig(spec, "scope") != "Cluster",
    )


def _kinds_by_group_and_name(groups: dict[str, tuple[str, str]]) -> dict[tuple[str, str], Kind]:
    kinds = {}
    for group, (namespaced, cluster_scoped) in groups.items():
        versions = ("v2", "v1") if group == "autoscaling" else ("v1",)
        for name in namespaced.split():
            kinds[group, name] = Kind(group, versions, name, plural_of(name), namespaced=True)
        for name in cluster_scoped.split():
            kinds[group, name] = Kind(group, versions, name, plural_of(name), namespaced=False)
    return kinds


# Each API group maps to two space-separated lists: its namespaced kinds, and its cluster-scoped kinds.
BUILT_IN = _kinds_by_group_and_name(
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

# Kinds that only newer versions of Kubernetes serve. Objects of these kinds are left to the cluster to validate.
_NEWER_KINDS = _kinds_by_group_and_name(
    {
        "admissionregistration.k8s.io": ("", "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"),
        "certificates.k8s.io": ("PodCertificateRequest", "ClusterTrustBundle"),
        "resource.k8s.io": ("", "DeviceTaintRule"),
        "storagemigration.k8s.io": ("", "StorageVersionMigration"),
    }
)
# Maps a Kubernetes version to the kinds that it was the first to serve as v1, according to k8s.io/api.
_FIRST_SERVED_IN = {
    (1, 30): "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    (1, 33): "IPAddress ServiceCIDR",
    (1, 34): "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice VolumeAttributesClass",
    (1, 36): "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding",
    (1, 37): "ClusterTrustBundle PodCertificateRequest DeviceTaintRule StorageVersionMigration",
}


def kinds_served_by(kubernetes: tuple[int, int]) -> list[Kind]:
    """Return the built-in kinds that a Kubernetes version, such as (1, 34), serves by default."""
    too_new = {name for version, names in _FIRST_SERVED_IN.items() if version > kubernetes for name in names.split()}
    return [kind for kind in (BUILT_IN | _NEWER_KINDS).values() if kind.kind not in too_new]


# hookrace's clusters define these kinds, because hookrace simulates cert-manager.
CERT_MANAGER = _kinds_by_group_and_name({"cert-manager.io": ("Issuer Certificate", "ClusterIssuer")})

# Maps each removed apiVersion to the Kubernetes version that removed it.
_REMOVED_VERSIONS = {
    "extensions/v1beta1": "1.16",
    "apps/v1beta1": "1.16",
    "apps/v1beta2": "1.16",
    "admissionregistration.k8s.io/v1beta1": "1.22",
    "apiextensions.k8s.io/v1beta1": "1.22",
    "apiregistration.k8s.io/v1beta1": "1.22",
    "certificates.k8s.io/v1beta1": "1.22",
    "coordination.k8s.io/v1beta1": "1.22",
    "networking.k8s.io/v1beta1": "1.22",
    "rbac.authorization.k8s.io/v1beta1": "1.22",
    "scheduling.k8s.io/v1beta1": "1.22",
    "storage.k8s.io/v1beta1": "1.22",
    "batch/v1beta1": "1.25",
    "discovery.k8s.io/v1beta1": "1.25",
    "events.k8s.io/v1beta1": "1.25",
    "autoscaling/v2beta1": "1.25",
    "policy/v1beta1": "1.25",
    "node.k8s.io/v1beta1": "1.25",
    "autoscaling/v2beta2": "1.26",
    "flowcontrol.apiserver.k8s.io/v1beta1": "1.26",
    "flowcontrol.apiserver.k8s.io/v1beta2": "1.29",
    "flowcontrol.apiserver.k8s.io/v1beta3": "1.32",
}
# These kinds were removed from their beta API version later than the other kinds of that API version.
_REMOVED_LATER = {"Ingress": "1.22", "CSIStorageCapacity": "1.27"}
# The beta API versions of these recent kinds are disabled by default, but not removed, even if the same apiVersion
# string appears in _REMOVED_VERSIONS.
_RECENT_KIND_PREFIXES = (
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
    """Return True if this looks like a built-in kind of a later Kubernetes, or a kind behind a feature gate."""
    group, _, version = api_version.rpartition("/")
    # New kinds are never added to the core group or to `extensions`.
    if group not in BUILT_IN_GROUPS - {"", "extensions"} or not _VERSION.fullmatch(version):
        return False
    if known := BUILT_IN.get((group, kind)):
        return version not in known.versions and kind.startswith(_RECENT_KIND_PREFIXES)
    return kind.isascii() and kind.isalnum() and kind != "PodSecurityPolicy" and _closest_known_kind(kind) is None


def is_removed(api_version: str, kind: str) -> bool:
    """Return True if Kubernetes has removed this API version of the kind."""
    return api_version in _REMOVED_VERSIONS and not is_unserved(api_version, kind)


def served_version(kind: str) -> str | None:
    """Return the apiVersion in which a default cluster serves a built-in kind, or None if it has no such kind."""
    return next((known.api_version() for known in BUILT_IN.values() if known.kind == kind), None)


def version_problem(api_version: str, kind: str) -> str | None:
    """Return why a default cluster does not serve this version of a built-in kind. Return None if it does."""
    group, _, version = api_version.rpartition("/")
    known = BUILT_IN.get((group, kind))
    if group not in BUILT_IN_GROUPS or (known and version in known.versions):
        return None
    if kind == "PodSecurityPolicy":
        return "PodSecurityPolicy was removed in Kubernetes 1.25. Delete it; Pod Security admission replaces it."
    known = known or _closest_known_kind(kind)
    if known is None:
        advice = "Correct its apiVersion and kind, or leave it out."
    elif known.kind == kind:
        advice = f"Use {known.api_version()}."
    else:
        advice = f"Use {known.api_version()} {known.kind}, if that is what was meant."
    if api_version in _REMOVED_VERSIONS:
        removed_in = _REMOVED_LATER.get(kind, _REMOVED_VERSIONS[api_version])
        return f"{api_version} {kind} was removed in Kubernetes {removed_in}. {advice}"
    return f"a default cluster does not serve {api_version} {kind}. {advice}"


def _closest_known_kind(kind: str) -> Kind | None:
    """Return the known kind whose name matches `kind`, allowing for a plural or a small typo."""
    by_name = {known.kind.lower(): known for known in reversed((BUILT_IN | CERT_MANAGER).values())}
    matches = get_close_matches(kind.lower().removesuffix("s"), by_name, n=1, cutoff=0.9)
    return by_name[matches[0]] if matches else None
