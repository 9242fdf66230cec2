"""Reproduces two bugs from HyperShift's pull request 8721.

In the first bug, a CRD's validation rules were tightened although stored objects violated the new rules. In the second
bug, a webhook based its decision on an environment variable instead of on a field of each object.
"""

from hookrace import Choice, Lab, Object, scenario
from hookrace.scenarios.bugs import FIXTURES

_PRIVATE_LINK = {"type": "PrivateLink", "privateLink": {"natSubnetID": "subnet"}}
_SWIFT = {"type": "Swift", "swift": {"podNetworkInstance": "pods"}}
# CEL rules, with their messages, which require that exactly the field that `type` names is set.
_UNION_RULES = {
    "(self.type == 'PrivateLink') == has(self.privateLink)": "type PrivateLink, and only it, needs privateLink",
    "(self.type == 'Swift') == has(self.swift)": "type Swift, and only it, needs swift",
}


def _install_crd(lab: Lab) -> Object:
    (crd,) = lab.load(FIXTURES / "hosted-clusters/crd.yaml")
    lab.install([crd], "cert-first")
    return crd


def _hosted_cluster(crd: Object, name: str, **spec: object) -> Object:
    version = f"{crd['spec']['group']}/v1"
    return {"apiVersion": version, "kind": "HostedCluster", "metadata": {"name": name}, "spec": spec}


@scenario("schema-tightening", rules=Choice("tightened", "never-ratcheted", "unchanged"), expected_seconds=8)
def schema_tightening(lab: Lab, rules: str) -> None:
    """A CRD gets stricter rules that a stored object violates. The scenario shows which writes are still accepted."""
    crd = _install_crd(lab)
    stored = _hosted_cluster(crd, "stored", private={"type": "PrivateLink"})
    valid = _hosted_cluster(crd, "valid", private=_PRIVATE_LINK)
    invalid_copy = _hosted_cluster(crd, "copy", private={"type": "PrivateLink"})
    lab.apply(stored, valid)
    if rules != "unchanged":
        _tighten_rules(lab, crd, invalid_copy, ratcheted=rules == "tightened")
    lab.try_write("unrelated update", stored, {"spec": {"release": "4.22"}})
    lab.try_write("status", stored, {"status": {"phase": "Running"}}, subresource="status")
    lab.try_write("edit under the rule", stored, {"spec": {"private": {"note": "edited"}}})
    lab.try_write("re-create", invalid_copy)
    lab.try_write("type change", valid, {"spec": {"private": {**_SWIFT, "privateLink": None}}})
    lab.try_write("repair", stored, {"spec": {"private": _PRIVATE_LINK}})


def _tighten_rules(lab: Lab, crd: Object, invalid: Object, *, ratcheted: bool) -> None:
    """Add validation rules to the CRD, and wait until the API server rejects the `invalid` object.

    With validation ratcheting, an update may leave an invalid field as it is.
    """
    rules = {**_UNION_RULES, "self.type == oldSelf.type": "type is immutable"}
    # From Kubernetes 1.33, ratcheting cannot be disabled, but it never applies to a rule that uses oldSelf.
    if not ratcheted:
        rules |= {f"({rule}) && has(oldSelf.type)": message for rule, message in _UNION_RULES.items()}
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    private = schema["properties"]["spec"]["properties"]["private"]
    private["x-kubernetes-validations"] = [{"rule": rule, "message": message} for rule, message in rules.items()]
    lab.install([crd], "cert-first")
    lab.wait_until(lambda: lab.dry_run(invalid).code == 422, "the new rules to come into force", poll=0.1)


@scenario("mixed-topology", decided_by=Choice("environment", "object"), expected_seconds=15)
def mixed_topology(lab: Lab, decided_by: str) -> None:
    """A webhook validates HostedClusters by its own environment variable, and so denies the self-managed ones."""
    crd = _install_crd(lab)
    webhook = lab.webhook(validating=True)
    del webhook.entry["objectSelector"]
    webhook.entry["rules"][0].update(apiGroups=[crd["spec"]["group"]], resources=["hostedclusters"])
    container = webhook.deployment["spec"]["template"]["spec"]["containers"][0]
    container["args"].append(f"--mode=topology-by-{decided_by}")
    container["env"] = [{"name": "MANAGED_SERVICE", "value": "ARO-HCP"}]
    lab.install(webhook.objects, "cert-first")
    lab.settle(webhook)
    clusters = [
        _hosted_cluster(crd, "managed", authentication="ManagedIdentities", private=_SWIFT),
        _hosted_cluster(crd, "older", private=_SWIFT),
        _hosted_cluster(crd, "self-managed", authentication="WorkloadIdentities", private=_PRIVATE_LINK),
    ]
    refused = [cluster for cluster in clusters if not lab.try_write(cluster["metadata"]["name"], cluster)]
    # Retry the denied objects for a short time. If the webhook keeps denying them, the verdict is "stuck".
    lab.set_deadline(3, from_now=True)
    lab.apply(*refused)
