"""A scenario whose objects are hard to clean up."""

from hookrace import scenario

ADMISSION = "admissionregistration.k8s.io/v1"
PODS = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}


@scenario("leftovers")
def leftovers(lab):
    """Create cluster-scoped objects that would affect later runs, and a finalizer that blocks the namespace."""
    lab.install([*lab.webhook().objects, *lab.workload()])
    metadata = {"metadata": {"name": "litter"}}
    policy = {"matchConstraints": {"resourceRules": [PODS]}, "validations": [{"expression": "false"}]}
    binding = {"policyName": "litter", "validationActions": ["Deny"]}
    finalized_metadata = {"name": "held", "labels": {"held": "yes"}, "finalizers": ["example.com/nobody"]}
    lab.apply(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1, **metadata},
        {"apiVersion": ADMISSION, "kind": "ValidatingAdmissionPolicy", "spec": policy, **metadata},
        {"apiVersion": ADMISSION, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding, **metadata},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": finalized_metadata},
    )
    lab.observe(100)
