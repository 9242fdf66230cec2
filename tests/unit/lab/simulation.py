"""Just enough of Kubernetes' controllers and admission, on the fake API server, for a lab to drive."""

import itertools
import json
from base64 import b64encode
from collections import Counter

from unit.fakes.api import call_failure

from hookrace.core import events, labels
from hookrace.core.kube import (
    CONFIGURATION_KINDS,
    NAME_LABEL,
    SERVICE_LABEL,
    dig,
    has_condition,
    labels_of,
    name_of,
    namespace_of,
    reference,
)
from hookrace.manifests.selectors import selector_matches

_OPERATIONS = {"create": "CREATE", "apply": "CREATE", "patch": "UPDATE", "update": "UPDATE", "delete": "DELETE"}
_PEM = b64encode(b"-----BEGIN CERTIFICATE-----").decode()
_READY = [{"type": "Ready", "status": "True"}]
_CALLS = "apiserver_admission_webhook_admission_duration_seconds_count"


class Kubernetes:
    """Runs Deployments, issues Certificates, and calls a webhook successfully while its Service has a Ready pod."""

    def __init__(self, observer, clock):
        self.server = observer.cluster.server
        self.start_seconds = {}  # by a Deployment's name. The default is 1, and None is never
        self.call_errors = {}  # by a webhook's name: why its calls fail even with a Ready pod
        self.calls = Counter()
        self._cluster, self._observer, self._clock = observer.cluster, observer, clock
        self._serial = itertools.count(1)
        self.server.before("write", "*", self._admit_request)
        self.server.before("get", "/metrics", self._metrics)
        self.server.after("write", "Certificate", self._issue)
        self.server.after("apply", "Issuer", lambda issuer: self.server.set_status(issuer, conditions=_READY))
        for kind in ("Deployment", "Deployment/scale", "Pod", "Pod/eviction", "Service", *CONFIGURATION_KINDS):
            self.server.after("write", kind, lambda _: self.reconcile())
        self.server.after("write", "Namespace", self._activate)

    def pods(self, deployment_name):
        return [pod for pod in self.server.objects("Pod") if _owner(pod) == deployment_name]

    def reconcile(self):
        deployments = self.server.objects("Deployment")
        for pod in self.server.objects("Pod"):
            if _owner(pod) and _owner(pod) not in map(name_of, deployments):
                self.server.remove(pod)
        for deployment in deployments:
            self._reconcile_deployment(deployment)
        for service in self.server.objects("Service"):
            endpoint_slice = reference("discovery.k8s.io/v1", "EndpointSlice", name_of(service), namespace_of(service))
            endpoint_slice["metadata"]["labels"] = {SERVICE_LABEL: name_of(service)}
            endpoints = [{"addresses": ["10.0.0.1"], "conditions": {"ready": True}} for _ in self._backends(service)]
            self.server.add(endpoint_slice | {"endpoints": endpoints})

    def _reconcile_deployment(self, deployment):
        wanted, version = deployment["spec"].get("replicas", 1), _version(deployment)
        pods = self.pods(name_of(deployment))
        current = [pod for pod in pods if labels_of(pod)["pod-template-hash"] == version]
        for pod in current[wanted:]:
            self.server.remove(pod)
        errors = [self._create_pod(deployment) for _ in range(wanted - len(current))]
        ready = sum(has_condition(pod, "Ready") for pod in current[:wanted])
        if ready == wanted:
            for pod in pods:
                if pod not in current:
                    self.server.remove(pod)
        failures = [{"type": "ReplicaFailure", "status": "True", "message": error} for error in errors if error]
        self.server.set_status(
            deployment,
            observedGeneration=deployment["metadata"]["generation"],
            replicas=len(self.pods(name_of(deployment))),
            updatedReplicas=wanted,
            readyReplicas=ready,
            availableReplicas=ready,
            conditions=failures[:1],
        )

    def _create_pod(self, deployment):
        """Return the error if the pod is refused."""
        template, version, name = deployment["spec"]["template"], _version(deployment), name_of(deployment)
        pod = reference("v1", "Pod", f"{name}-{version}-{next(self._serial)}", namespace_of(deployment))
        pod["metadata"]["labels"] = labels_of(template) | {"pod-template-hash": version}
        pod["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": f"{name}-{version}", "controller": True}]
        if failure := self._admit("create", "pods", pod, namespace_of(pod)):
            return failure.message
        running = {"running": {"startedAt": "2023-11-14T22:13:20Z"}}
        statuses = [
            {"name": container["name"], "containerID": f"containerd://{name_of(pod)}", "restartCount": 0}
            | {"image": container["image"], "state": running}
            for container in template["spec"]["containers"]
        ]
        spec = template["spec"] | {"nodeName": self._free_node()}
        self.server.add(pod | {"spec": spec, "status": {"phase": "Running", "containerStatuses": statuses}})
        if (seconds := self.start_seconds.get(name, 1)) is not None:
            self._clock.call_later(seconds, lambda: self._make_ready(pod))
        return ""

    def _make_ready(self, pod):
        if self.server.find("Pod", name_of(pod)):
            self.server.set_status(pod, conditions=_READY)
            self.reconcile()

    def _free_node(self):
        names = self._cluster.workers or [self._cluster.control_plane]
        open_nodes = [name for name in names if not dig(self.server.find("Node", name), "spec", "unschedulable")]
        load = Counter(pod["spec"].get("nodeName") for pod in self.server.objects("Pod"))
        return min(open_nodes, key=lambda name: load[name])

    def _backends(self, service):
        selector = {"matchLabels": dig(service, "spec", "selector", default={})}
        pods = self.server.objects("Pod", namespace_of(service))
        return [pod for pod in pods if selector_matches(selector, labels_of(pod)) and has_condition(pod, "Ready")]

    def _admit_request(self, request):
        if request.kind.partition("/")[0] in CONFIGURATION_KINDS or request.verb not in _OPERATIONS:
            return
        resource = f"{request.kind.lower()}s" if "/" not in request.kind else request.kind.lower().replace("/", "s/")
        facts = {"dry_run": request.dry_run, "audit_id": request.headers.get("Audit-ID", "")}
        if failure := self._admit(request.verb, resource, request.body or {}, request.namespace, **facts):
            raise failure

    def _admit(self, verb, resource, obj, namespace, **facts):
        """Call each matching webhook. Return the API server's error if a call fails under failurePolicy: Fail."""
        for kind, webhook in self._matching_webhooks(_OPERATIONS[verb], resource, obj, namespace):
            name, called = webhook["name"], webhook["clientConfig"]["service"]
            self.calls[name, kind] += 1
            service = self.server.find("Service", called["name"], called["namespace"])
            cause = self.call_errors.get(name, "") if service and self._backends(service) else "connection refused"
            if not cause:
                if kind == "MutatingWebhookConfiguration" and resource == "pods" and "spec" in obj:
                    obj["spec"]["containers"][0]["env"] = [{"name": labels.IDENTITY_VARIABLE, "value": "set"}]
                continue
            failure, is_ignored = call_failure(name, cause), webhook["failurePolicy"] == "Ignore"
            ending = {"result": "failed-open", "failed_open": [name]} if is_ignored else {"result": "refused"}
            about = {"verb": verb, "resource": resource, "namespace": namespace, "name": name_of(obj)}
            request = events.Admission(webhook=name, bad=True, error=failure.message, **ending, **about, **facts)
            for recorder in self._observer.recorders:
                recorder.add(request)
            if not is_ignored:
                return failure
        return None

    def _matching_webhooks(self, operation, resource, obj, namespace):
        namespace_labels = labels_of(self.server.find("Namespace", namespace) or {}) | {NAME_LABEL: namespace}
        for kind in CONFIGURATION_KINDS:
            for webhook in itertools.chain.from_iterable(obj.get("webhooks", []) for obj in self.server.objects(kind)):
                rules = webhook.get("rules", [])
                if (
                    "marker" not in webhook["name"]
                    and any(operation in rule["operations"] and resource in rule["resources"] for rule in rules)
                    and selector_matches(webhook.get("namespaceSelector", {}), namespace_labels)
                    and selector_matches(webhook.get("objectSelector", {}), labels_of(obj))
                ):
                    yield kind, webhook

    def _metrics(self, request):
        steps = {"MutatingWebhookConfiguration": "admit", "ValidatingWebhookConfiguration": "validating"}
        lines = [
            f'{_CALLS}{{name="{name}",type="{steps[kind]}"}} {count}' for (name, kind), count in self.calls.items()
        ]
        return "\n".join(lines)

    def _issue(self, certificate):
        if self.server.find("Certificate", name_of(certificate)):
            secret = reference("v1", "Secret", certificate["spec"]["secretName"], namespace_of(certificate))
            self.server.add(secret | {"data": {"tls.crt": _PEM}})
            self.server.set_status(certificate, conditions=_READY)

    def _activate(self, namespace):
        if self.server.find("Namespace", name_of(namespace)):
            self.server.set_status(namespace, phase="Active")


def _version(deployment):
    return f"{abs(hash(json.dumps(deployment['spec']['template'], sort_keys=True))):x}"[:8]


def _owner(pod):
    """Return the name of the pod's Deployment, or an empty string."""
    owners = dig(pod, "metadata", "ownerReferences", default=[])
    return owners[0]["name"].rpartition("-")[0] if owners else ""
