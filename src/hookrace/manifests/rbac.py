"""Evaluates what an install's own RBAC objects allow its workloads to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from hookrace.core.kube import CONFIGURATION_KINDS, Object, dig, group_of, labels_of, name_of, namespace_of
from hookrace.manifests.kinds import plural_of
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import pod_spec_of, service_account_of
from hookrace.manifests.selectors import selector_matches

_ADMISSION_GROUP = "admissionregistration.k8s.io"
_CONFIGURATION_RESOURCES = tuple(plural_of(kind) for kind in CONFIGURATION_KINDS)
_WRITE_VERBS = ("create", "update", "patch")
# A subset of Kubernetes' default ClusterRoles, with only the rules that hookrace needs to evaluate.
_DEFAULT_ROLES: dict[str, list[Object]] = {
    "cluster-admin": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}],
    "admin": [{"apiGroups": [""], "resources": ["pods", "secrets", "services"], "verbs": ["*"]}],
    "edit": [{"apiGroups": [""], "resources": ["pods", "secrets", "services"], "verbs": ["*"]}],
}


def roles_that_write(manifest: Manifest, group: str, *resources: str) -> list[Document]:
    """Return the Roles and ClusterRoles that allow writing any of the resources."""
    return [
        role
        for role in manifest.of_kind("ClusterRole", "Role")
        if any(_rule_allows(rule, group, resources, _WRITE_VERBS) for rule in _list_field(role.obj, "rules"))
    ]


def roles_that_write_configurations(manifest: Manifest) -> list[Document]:
    """Return the ClusterRoles that allow writing webhook configurations."""
    roles = roles_that_write(manifest, _ADMISSION_GROUP, *_CONFIGURATION_RESOURCES)
    return [role for role in roles if role.obj["kind"] == "ClusterRole"]


def binds_cluster_admin(manifest: Manifest) -> bool:
    """Return True if a ClusterRoleBinding of the manifest grants cluster-admin."""
    bindings = manifest.of_kind("ClusterRoleBinding")
    return any(dig(binding.obj, "roleRef", "name") == "cluster-admin" for binding in bindings)


@dataclass(frozen=True)
class AccountPermissions:
    """The permissions of a ServiceAccount."""

    # Pairs of a namespace and a rule that applies there. The namespace is "" for a cluster-wide rule.
    rules: Sequence[tuple[str, Object]]

    @classmethod
    def of(cls, manifest: Manifest, workload: Object) -> Self:
        """Return the permissions that the manifest's bindings grant to the workload's ServiceAccount."""
        namespace, name = namespace_of(workload), service_account_of(pod_spec_of(workload))
        rules = []
        for binding in manifest.of_kind("ClusterRoleBinding", "RoleBinding"):
            if _binds_account(binding.obj, namespace, name):
                rules += [(namespace_of(binding.obj), rule) for rule in _rules_granted_by(binding.obj, manifest)]
        return cls(rules)

    def allows(self, obj: Object, *verbs: str) -> bool:
        """Return True if at least one of the verbs is allowed on the object."""
        for namespace, rule in self.rules:
            if namespace not in ("", namespace_of(obj)):
                continue
            names = _list_field(rule, "resourceNames")
            # RBAC cannot restrict `create` by name, so a rule with resourceNames allows no creation.
            covers_name = not names or (name_of(obj) in names and verbs != ("create",))
            if covers_name and _rule_allows(rule, group_of(obj), [plural_of(obj["kind"])], verbs):
                return True
        return False

    def rules_on_configurations(self, *verbs: str) -> list[Object]:
        """Return the rules that allow any of the verbs on webhook configurations."""
        cluster_wide = [rule for namespace, rule in self.rules if not namespace]
        return [rule for rule in cluster_wide if _rule_allows(rule, _ADMISSION_GROUP, _CONFIGURATION_RESOURCES, verbs)]


def _binds_account(binding: Object, namespace: str, name: str) -> bool:
    """Return True if the binding names the ServiceAccount, its user name, or a group that it is in."""
    users_and_groups = {
        ("User", f"system:serviceaccount:{namespace}:{name}"),
        ("Group", "system:authenticated"),
        ("Group", "system:serviceaccounts"),
        ("Group", f"system:serviceaccounts:{namespace}"),
    }
    for subject in _list_field(binding, "subjects"):
        identity = str(dig(subject, "kind")), str(dig(subject, "name"))
        subject_namespace = dig(subject, "namespace") or namespace_of(binding)
        if identity in users_and_groups or (identity == ("ServiceAccount", name) and subject_namespace == namespace):
            return True
    return False


def _rules_granted_by(binding: Object, manifest: Manifest) -> list[Object]:
    """Return the rules of the bound role, and of the ClusterRoles that are aggregated into it."""
    kind, name = str(dig(binding, "roleRef", "kind")), str(dig(binding, "roleRef", "name"))
    role = manifest.find(kind, name, namespace_of(binding) if kind == "Role" else "", "rbac.authorization.k8s.io")
    if role is None:
        return _DEFAULT_ROLES.get(name, [])
    rules = list(_list_field(role.obj, "rules"))
    selectors = _list_field(dig(role.obj, "aggregationRule"), "clusterRoleSelectors")
    for other in manifest.of_kind("ClusterRole"):
        if any(selector_matches(selector, labels_of(other.obj)) for selector in selectors):
            rules += _list_field(other.obj, "rules")
    return rules


def _rule_allows(rule: object, group: str, resources: Sequence[str], verbs: Sequence[str]) -> bool:
    """Return True if the rule allows any of the verbs on any of the resources."""

    def lists_any(field: str, wanted: Sequence[str]) -> bool:
        return any(value == "*" or value in wanted for value in _list_field(rule, field))

    return lists_any("apiGroups", [group]) and lists_any("resources", resources) and lists_any("verbs", verbs)


def _list_field(mapping: object, field: str) -> list[Any]:
    value = dig(mapping, field)
    return value if isinstance(value, list) else []
