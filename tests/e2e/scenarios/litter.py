from hookrace import scenario

ADMISSION = "admissionregistration.k8s.io/v1"
PODS = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}


@scenario("litter")
def litter(lab):
    """Leaves what would act on every later run, and what would hold its namespace."""
    lab.install([*lab.webhook().objects, *lab.workload()])
    named = {"metadata": {"name": "litter"}}
    policy = {"matchConstraints": {"resourceRules": [PODS]}, "validations": [{"expression": "false"}]}
    binding = {"policyName": "litter", "validationActions": ["Deny"]}
    held = {"name": "held", "labels": {"held": "yes"}, "finalizers": ["example.com/nobody"]}
    lab.apply(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1, **named},
        {"apiVersion": ADMISSION, "kind": "ValidatingAdmissionPolicy", "spec": policy, **named},
        {"apiVersion": ADMISSION, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding, **named},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": held},
    )
    lab.observe(100)
