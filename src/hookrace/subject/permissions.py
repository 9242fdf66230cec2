"""What an install's own RBAC lets its programs do."""

from hookrace.kube import CONFIGURATION_KINDS, dig
from hookrace.subject.manifest import Document, Manifest


def roles_that_write(manifest: Manifest, group: str, *resources: str) -> list[Document]:
    def allows(rule: object, field: str, *wanted: str) -> bool:
        listed = dig(rule, field)
        return isinstance(listed, list) and any(each in listed for each in (*wanted, "*"))

    return [
        role
        for role in manifest.of_kind("ClusterRole", "Role")
        if isinstance(rules := role.obj.get("rules"), list)
        and any(
            allows(rule, "apiGroups", group)
            and allows(rule, "resources", *resources)
            and allows(rule, "verbs", "create", "update", "patch")
            for rule in rules
        )
    ]


def registrars(manifest: Manifest) -> list[Document]:
    """The ClusterRoles that may write webhook configurations."""
    resources = (f"{kind.lower()}s" for kind in CONFIGURATION_KINDS)
    roles = roles_that_write(manifest, "admissionregistration.k8s.io", *resources)
    return [each for each in roles if each.obj["kind"] == "ClusterRole"]


def binds_cluster_admin(manifest: Manifest) -> bool:
    return any(dig(each.obj, "roleRef", "name") == "cluster-admin" for each in manifest.of_kind("ClusterRoleBinding"))
