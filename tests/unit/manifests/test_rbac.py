import pytest
from unit.samples import configuration, manifest_of, obj, workload

from hookrace.manifests.rbac import AccountPermissions, binds_cluster_admin, roles_that_write_configurations

RBAC = "rbac.authorization.k8s.io/v1"
SECRET = obj("v1", "Secret", "tls", "guard")
ITS_ACCOUNT = {"kind": "ServiceAccount", "name": "default", "namespace": "guard"}
ON_SECRETS = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["create", "update"]}
ON_CONFIGURATIONS = {"apiGroups": ["admissionregistration.k8s.io"], "resources": ["*"], "verbs": ["patch"]}


def role(*rules, name="role", **fields):
    return obj(RBAC, "ClusterRole", name, rules=list(rules), **fields)


def binding(subject=ITS_ACCOUNT, namespace=None, name="role"):
    kind = "RoleBinding" if namespace else "ClusterRoleBinding"
    return obj(RBAC, kind, "binding", namespace, roleRef={"kind": "ClusterRole", "name": name}, subjects=[subject])


def permissions(*objects):
    return AccountPermissions.of(manifest_of(configuration(), *objects), workload())


@pytest.mark.parametrize(
    ("bound", "is_allowed"),
    [
        (binding(), True),
        (binding(namespace="guard"), True),
        (binding(namespace="other"), False),
        (binding({"kind": "ServiceAccount", "name": "default"}, namespace="guard"), True),
        (binding(ITS_ACCOUNT | {"namespace": "other"}), False),
        (binding({"kind": "User", "name": "system:serviceaccount:guard:default"}), True),
        (binding({"kind": "Group", "name": "system:serviceaccounts:guard"}), True),
        (binding(name="edit"), True),
        (binding(name="view"), False),
    ],
)
def test_a_binding_grants_its_role_to_its_subjects_in_its_namespace(bound, is_allowed):
    assert permissions(role(ON_SECRETS), bound).allows(SECRET, "update") == is_allowed


def test_resource_names_allow_an_update_of_those_objects_and_no_creation():
    account = permissions(role(ON_SECRETS | {"resourceNames": ["tls"]}), binding())
    other = obj("v1", "Secret", "other", "guard")
    assert [account.allows(SECRET, "update"), account.allows(SECRET, "create"), account.allows(other, "update")] == [
        True,
        False,
        False,
    ]


def test_an_aggregated_role_has_the_rules_of_the_roles_that_it_selects():
    whole = role(aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"part": "yes"}}]})
    part = role(ON_CONFIGURATIONS, name="part", metadata={"labels": {"part": "yes"}})
    assert permissions(whole, part, binding()).rules_on_configurations("patch") == [ON_CONFIGURATIONS]
    assert permissions(whole, part, binding(namespace="guard")).rules_on_configurations("patch") == []


def test_what_may_register_webhooks_is_found():
    manifest = manifest_of(configuration(), role(ON_SECRETS), role(ON_CONFIGURATIONS, name="registrar"))
    assert [document.ref.name for document in roles_that_write_configurations(manifest)] == ["registrar"]
    assert not binds_cluster_admin(manifest)
    assert binds_cluster_admin(manifest_of(configuration(), binding(name="cluster-admin")))
