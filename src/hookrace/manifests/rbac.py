"""What an install's own RBAC lets its programs do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from hookrace.core.kube import CONFIGURATION_KINDS, Object, dig, group_of, labels_of, name_of, namespace_of
from hookrace.manifests.kinds import plural_of
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import pod_of
from hookrace.manifests.selectors import selector_matches

_ADMISSION = "admissionregistration.k8s.io"
_CONFIGURATIONS = tuple(f"{kind.lower()}s" for kind in CONFIGURATION_KINDS)
_BUILT_IN_ROLES: dict[str, list[Object]] = {
    "cluster-admin": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}],
    **{name: [{"apiGroups": [""], "resources": ["secrets", "services"], "verbs": ["*"]}] for name in ("admin", "edit")},
}


def roles_that_write(manifest: Manifest, group: str, *resources: str) -> list[Document]:
    return [
        role
        for role in manifest.of_kind("ClusterRole", "Role")
        if any(_allows(rule, group, resources, ("create", "update", "patch")) for rule in _listed(role.obj, "rules"))
    ]


def registrars(manifest: Manifest) -> list[Document]:
    """The ClusterRoles that may write webhook configurations."""
    roles = roles_that_write(manifest, _ADMISSION, *_CONFIGURATIONS)
    return [each for each in roles if each.obj["kind"] == "ClusterRole"]


def binds_cluster_admin(manifest: Manifest) -> bool:
    return any(dig(each.obj, "roleRef", "name") == "cluster-admin" for each in manifest.of_kind("ClusterRoleBinding"))


@dataclass(frozen=True)
class Account:
    """The rules of a service account, each with the namespace where it holds. That is empty for everywhere."""

    rules: Sequence[tuple[str, Object]]

    @classmethod
    def of(cls, manifest: Manifest, workload: Object) -> Self:
        pod, namespace = pod_of(workload), namespace_of(workload)
        name = pod.get("serviceAccountName") or pod.get("serviceAccount") or "default"
        groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}")
        names = {
            ("ServiceAccount", name),
            ("User", f"system:serviceaccount:{namespace}:{name}"),
            *(("Group", each) for each in groups),
        }

        def binds(subject: object, home: str) -> bool:
            kind = str(dig(subject, "kind"))
            is_here = kind != "ServiceAccount" or (dig(subject, "namespace") or home) == namespace
            return is_here and (kind, str(dig(subject, "name"))) in names

        return cls(
            [
                (namespace_of(binding.obj), rule)
                for binding in manifest.of_kind("ClusterRoleBinding", "RoleBinding")
                if any(binds(each, namespace_of(binding.obj)) for each in _listed(binding.obj, "subjects"))
                for rule in _granted_by(manifest, binding.obj)
            ]
        )

    def may(self, obj: Object, *verbs: str) -> bool:
        """Do one of these to that object. A rule that lists names allows no creation."""
        return any(
            scope in ("", namespace_of(obj))
            and _allows(rule, group_of(obj), [plural_of(obj["kind"])], verbs)
            and (not (names := _listed(rule, "resourceNames")) or (name_of(obj) in names and verbs != ("create",)))
            for scope, rule in self.rules
        )

    def rules_on_configurations(self, *verbs: str) -> list[Object]:
        return [rule for scope, rule in self.rules if not scope and _allows(rule, _ADMISSION, _CONFIGURATIONS, verbs)]


def _granted_by(manifest: Manifest, binding: Object) -> list[Object]:
    kind, name = str(dig(binding, "roleRef", "kind")), str(dig(binding, "roleRef", "name"))
    role = manifest.find(kind, name, namespace_of(binding) if kind == "Role" else "", "rbac.authorization.k8s.io")
    if role is None:
        return _BUILT_IN_ROLES.get(name, [])
    selectors = _listed(dig(role.obj, "aggregationRule"), "clusterRoleSelectors")
    roles = [each.obj for each in manifest.of_kind("ClusterRole")]
    aggregated = [each for each in roles if any(selector_matches(one, labels_of(each)) for one in selectors)]
    return [rule for each in (role.obj, *aggregated) for rule in _listed(each, "rules")]


def _allows(rule: object, group: str, resources: Sequence[str], verbs: Sequence[str]) -> bool:
    wanted = {"apiGroups": [group], "resources": resources, "verbs": verbs}
    return all(any(each in _listed(rule, field) for each in (*names, "*")) for field, names in wanted.items())


def _listed(holder: object, field: str) -> list[Any]:
    found = dig(holder, field)
    return found if isinstance(found, list) else []
