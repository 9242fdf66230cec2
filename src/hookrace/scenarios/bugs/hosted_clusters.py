"""HyperShift's pull request 8721: validation tightened over stored objects, and a decision made by a global."""

from hookrace import Choice, Lab, Object, scenario
from hookrace.scenarios.bugs import FIXTURES

_PRIVATE_LINK = {"type": "PrivateLink", "privateLink": {"natSubnetID": "subnet"}}
_SWIFT = {"type": "Swift", "swift": {"podNetworkInstance": "pods"}}
_UNION = {
    "(self.type == 'PrivateLink') == has(self.privateLink)": "type PrivateLink, and only it, needs privateLink",
    "(self.type == 'Swift') == has(self.swift)": "type Swift, and only it, needs swift",
}


def _install_definition(lab: Lab) -> Object:
    (definition,) = lab.load(FIXTURES / "hosted-clusters/crd.yaml")
    lab.install([definition], "cert-first")
    return definition


def _cluster(definition: Object, name: str, **spec: object) -> Object:
    version = f"{definition['spec']['group']}/v1"
    return {"apiVersion": version, "kind": "HostedCluster", "metadata": {"name": name}, "spec": spec}


@scenario("schema-tightening", rules=Choice("tightened", "never-ratcheted", "unchanged"), expected_seconds=8)
def schema_tightening(lab: Lab, rules: str) -> None:
    """A CRD's rules are tightened over an object that breaks them. Which writes still pass?"""
    definition = _install_definition(lab)
    stored = _cluster(definition, "stored", private={"type": "PrivateLink"})
    valid = _cluster(definition, "valid", private=_PRIVATE_LINK)
    copy = _cluster(definition, "copy", private={"type": "PrivateLink"})
    lab.apply(stored, valid)
    if rules != "unchanged":
        _tighten(lab, definition, copy, ratcheted=rules == "tightened")
    lab.try_write("unrelated update", stored, {"spec": {"release": "4.22"}})
    lab.try_write("status", stored, {"status": {"phase": "Running"}}, subresource="status")
    lab.try_write("edit under the rule", stored, {"spec": {"private": {"note": "edited"}}})
    lab.try_write("re-create", copy)
    lab.try_write("type change", valid, {"spec": {"private": {**_SWIFT, "privateLink": None}}})
    lab.try_write("repair", stored, {"spec": {"private": _PRIVATE_LINK}})


def _tighten(lab: Lab, definition: Object, invalid: Object, *, ratcheted: bool) -> None:
    rules = {**_UNION, "self.type == oldSelf.type": "type is immutable"}
    if not ratcheted:  # from 1.33 ratcheting cannot be switched off, but a rule that mentions oldSelf never gets it
        rules |= {f"({rule}) && has(oldSelf.type)": message for rule, message in _UNION.items()}
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    private = schema["properties"]["spec"]["properties"]["private"]
    private["x-kubernetes-validations"] = [{"rule": rule, "message": message} for rule, message in rules.items()]
    lab.install([definition], "cert-first")
    lab.wait_until(lambda: lab.dry_run(invalid).code == 422, "the new rules to come into force", poll=0.1)


@scenario("mixed-topology", decided_by=Choice("environment", "object"), expected_seconds=15)
def mixed_topology(lab: Lab, decided_by: str) -> None:
    """Managed and self-managed clusters share a management cluster whose environment says "managed"."""
    definition = _install_definition(lab)
    webhook = lab.webhook(validating=True)
    del webhook.entry["objectSelector"]
    webhook.entry["rules"][0].update(apiGroups=[definition["spec"]["group"]], resources=["hostedclusters"])
    container = webhook.deployment["spec"]["template"]["spec"]["containers"][0]
    container["args"].append(f"--mode=topology-by-{decided_by}")
    container["env"] = [{"name": "MANAGED_SERVICE", "value": "ARO-HCP"}]
    lab.install(webhook.objects, "cert-first")
    lab.settle(webhook)
    clusters = [
        _cluster(definition, "managed", authentication="ManagedIdentities", private=_SWIFT),
        _cluster(definition, "older", private=_SWIFT),
        _cluster(definition, "self-managed", authentication="WorkloadIdentities", private=_PRIVATE_LINK),
    ]
    refused = [each for each in clusters if not lab.try_write(each["metadata"]["name"], each)]
    lab.set_deadline(3, from_now=True)
    lab.apply(*refused)
