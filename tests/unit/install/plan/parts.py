"""Parts of a small install in the namespace `guard`, and the plan for it."""

import base64

from unit.samples import configuration, manifest_of, obj, service, webhook, workload

from hookrace.install.plan import plan_for

IMAGE = "example.com/team/guard:1"
WEBHOOK_KEY = "validating/guard/guard.example.com"
TLS_MOUNT = {"volumeMounts": [{"name": "tls", "mountPath": "/tls"}]}
TLS_VOLUME = {"volumes": [{"name": "tls", "secret": {"secretName": "serving"}}]}


def plan_of(*objects, **options):
    """Plan a plain Service, Deployment and configuration. An object of the same name replaces the plain one."""
    return plan_for(manifest_of(service(), workload(), configuration(), *objects), **options)


def fault_names(plan):
    return [misconfiguration.fault.name for misconfiguration in plan.misconfigurations]


def toy_in(plan):
    (toy,) = [stand_in for stand_in in plan.stand_ins if stand_in.listeners]
    return toy


def calling(name="guard.example.com", ca_bundle=None, **service_fields):
    """Return a webhook that calls the Service `guard`, or the one that the fields name."""
    client_config = {"service": {"name": "guard", "namespace": "guard"} | service_fields}
    if "service" in service_fields:
        client_config["service"]["name"] = client_config["service"].pop("service")
    if ca_bundle:
        client_config["caBundle"] = encoded(ca_bundle)
    return webhook(name, clientConfig=client_config)


def may(resource, group, *verbs):
    """Return a ClusterRole and its binding, for the namespace's default service account."""
    rbac, name = "rbac.authorization.k8s.io", f"{resource}-{verbs[0]}"
    rules = [{"apiGroups": [group], "resources": [resource], "verbs": list(verbs)}]
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": "guard"}]
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": name}
    return (
        obj(f"{rbac}/v1", "ClusterRole", name, rules=rules),
        obj(f"{rbac}/v1", "ClusterRoleBinding", name, roleRef=role, subjects=subjects),
    )


def encoded(content):
    return base64.b64encode(content).decode()
