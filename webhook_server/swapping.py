"""Replaces each container of a new pod with a stand-in, and removes whatever would give the pod access to the node.

The new spec is built from allow-lists, so a field that a later Kubernetes adds cannot get through.
`plan` is the JSON that hookrace's stand_ins/pod_swapping writes to the node.
"""

import posixpath
from typing import Any

from webhook_server.protocol import MOUNTS

Object = dict[str, Any]

_POD_FIELDS = (
    *("restartPolicy", "terminationGracePeriodSeconds", "activeDeadlineSeconds", "tolerations"),
    *("serviceAccount", "serviceAccountName", "automountServiceAccountToken", "imagePullSecrets"),
    *("priorityClassName", "priority", "preemptionPolicy", "enableServiceLinks", "shareProcessNamespace"),
    *("hostname", "subdomain", "setHostnameAsFQDN", "hostAliases", "dnsPolicy", "dnsConfig"),
)
_POD_FIELDS_FOR_REAL_IMAGES = ("hostNetwork", "hostPID", "hostIPC", "hostUsers", "securityContext")
_MUTABLE_POD_FIELDS = ("tolerations", "activeDeadlineSeconds", "terminationGracePeriodSeconds")
_LOCAL_VOLUMES = ("secret", "configMap", "projected", "downwardAPI", "emptyDir")
_SERVICE_ACCOUNT_MOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
# The input's variables get this prefix. Otherwise one such as LD_PRELOAD could make a stand-in load the input's code.
_VARIABLE_PREFIX = "INPUT_"
_APPARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NODE_ROLE = "hookrace.dev/node"
_ALLOW_LOW_PORTS = {"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}


def patch_for(request: Object, plan: Object) -> list[Object]:
    """Return the JSON patch that answers an admission request for a pod."""
    pod, old_pod = request["object"], request.get("oldObject")
    if request["namespace"] in plan["trusted"]:
        return []
    if old_pod:
        # Applying a bare Pod again would bring its own image back, so an update keeps the swapped spec.
        spec = old_pod["spec"] | _pick(pod["spec"], *_MUTABLE_POD_FIELDS)
    elif _is_kube_proxy(request) and plan.get("kube-proxy"):
        # kube-proxy is privileged. It gets the spec that the cluster began with, whatever its DaemonSet now says.
        spec = plan["kube-proxy"] | _daemon_set_node_affinity(pod)
    else:
        spec = _swapped_spec(pod, request["namespace"], plan)
    apparmor_keys = [key for key in pod["metadata"].get("annotations", {}) if key.startswith(_APPARMOR_ANNOTATION)]
    removals = [{"op": "remove", "path": f"/metadata/annotations/{key.replace('/', '~1')}"} for key in apparmor_keys]
    return [{"op": "replace", "path": "/spec", "value": spec}, *removals]


def _workload_of(pod: Object) -> str:
    """Return the workload that the pod belongs to, as Kind/name."""
    metadata = pod["metadata"]
    owner = next((owner for owner in metadata.get("ownerReferences", []) if owner.get("controller")), None)
    if owner is None:
        return f"Pod/{metadata.get('name')}"
    template_hash = metadata.get("labels", {}).get("pod-template-hash")
    if owner["kind"] == "ReplicaSet" and template_hash:
        return f"Deployment/{owner['name'].removesuffix(f'-{template_hash}')}"
    return f"{owner['kind']}/{owner['name']}"


def _swapped_spec(pod: Object, namespace: str, plan: Object) -> Object:
    original, workload = pod["spec"], _workload_of(pod)
    plan_entries = [entry for entry in plan["containers"] if entry["namespace"] == namespace]
    spec = _pick(original, *_POD_FIELDS)
    volumes = list(original.get("volumes", []))
    real_containers: list[Object] = []
    for group in ("initContainers", "containers"):
        spec[group] = []
        for container in original.get(group, []):
            if real_image := plan["real"].get(container.get("image")):
                real_containers.append(container)
                spec[group].append(container | {"image": real_image, "imagePullPolicy": "Never"})
                continue
            # A container that the plan does not know idles if it would be restarted, and otherwise exits with 0.
            restart_policy = (container if group == "initContainers" else original).get("restartPolicy")
            default_stand_in = plan["idle"] if restart_policy == "Always" else plan["succeeds"]
            entry = _plan_entry_for(container, workload, plan_entries) or {"becomes": default_stand_in, "volumes": []}
            spec[group].append(_stand_in(container, entry["becomes"], keep_resources=namespace in plan["bounded"]))
            volumes += [volume for volume in entry["volumes"] if volume["name"] not in _names(volumes)]
    extra_init_container = plan["first"].get(f"{namespace}/{workload}")
    if extra_init_container and extra_init_container["name"] not in _names(spec["initContainers"]):
        spec["initContainers"].insert(0, extra_init_container)
    real_mounts = _names([mount for container in real_containers for mount in container.get("volumeMounts", [])])
    spec["volumes"] = [_safe_volume(volume, allow_host_path=volume["name"] in real_mounts) for volume in volumes]
    # Only hookrace's own labels are kept. It selects by them to keep one of its pods from ever being scheduled.
    selector = original.get("nodeSelector", {})
    spec["nodeSelector"] = {key: value for key, value in selector.items() if key.startswith("hookrace.dev/")}
    if plan.get("spread"):
        _keep_scheduling_rules(spec, pod, on_control_plane=f"{namespace}/{workload}" in plan["spread"]["outside"])
    if real_containers:
        return spec | _pick(original, *_POD_FIELDS_FOR_REAL_IMAGES)
    group_id = plan["idle"]["securityContext"]["runAsUser"]  # lets a stand-in read a Secret of any file mode
    return spec | {"securityContext": {"fsGroup": group_id, "sysctls": [_ALLOW_LOW_PORTS]}}


def _plan_entry_for(container: Object, workload: str, entries: list[Object]) -> Object | None:
    """Find the container in the plan.

    A chart may render another workload name or argument than it did when it was read, so either may match. An entry
    that is marked `exact` acts on the container's arguments, and so needs the very same program.
    """
    program = _program_of(container)

    def match_quality(entry: Object) -> tuple[bool, bool]:
        # The API server may call this webhook again for a pod that is already swapped.
        has_same_program = program in (entry["written"], _program_of(entry["becomes"]))
        matches_by_workload = entry["owner"] == workload and (has_same_program or not entry["exact"])
        return matches_by_workload, has_same_program

    matching = []
    for entry in entries:
        if entry["name"] == container["name"]:
            matches_by_workload, has_same_program = match_quality(entry)
            if matches_by_workload or (has_same_program and entry["exact"]):
                matching.append(entry)
    return max(matching, key=match_quality, default=None)


def _program_of(container: Object) -> list[object]:
    return [container.get("image", ""), container.get("command", []), container.get("args", [])]


def _is_kube_proxy(request: Object) -> bool:
    return bool(
        request["namespace"] == "kube-system"
        and _workload_of(request["object"]) == "DaemonSet/kube-proxy"
        and request.get("userInfo", {}).get("username") == "system:serviceaccount:kube-system:daemon-set-controller"
    )


def _daemon_set_node_affinity(pod: Object) -> Object:
    """Return the part of the pod's spec by which the DaemonSet controller binds it to one node, if it has that."""
    required = pod["spec"].get("affinity", {}).get("nodeAffinity", {}).get(_REQUIRED, {})
    terms = [_pick(term, "matchFields") for term in required.get("nodeSelectorTerms", []) if "matchFields" in term]
    return {"affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}}} if terms else {}


def _keep_scheduling_rules(spec: Object, pod: Object, *, on_control_plane: bool) -> None:
    """On a cluster with workers, keep the rules that put pods together or apart. Any worker suits any pod."""
    original = pod["spec"]
    node_affinity = _daemon_set_node_affinity(pod).get("affinity", {})
    spec |= _pick(original, "topologySpreadConstraints")
    spec["affinity"] = _pick(original.get("affinity", {}), "podAffinity", "podAntiAffinity") | node_affinity
    if not node_affinity:
        spec["nodeSelector"][_NODE_ROLE] = "control-plane" if on_control_plane else "worker"
    # A hostPort only affects scheduling, since no network plugin here opens a port on the node.
    for original_container, container in zip(original.get("containers", []), spec["containers"], strict=True):
        ports = zip(original_container.get("ports", []), container.get("ports", []), strict=True)
        container["ports"] = [port | _pick(original_port, "hostPort") for original_port, port in ports]


def _stand_in(container: Object, replacement: Object, *, keep_resources: bool) -> Object:
    """Return the replacement, with the mounts and variables without which the kubelet would not start the original.

    Under a ResourceQuota or a LimitRange the resources matter too.
    """
    mounts = [
        _pick(mount, "name", "subPath", "readOnly") | {"mountPath": _relocated(mount["mountPath"])}
        for mount in [*container.get("volumeMounts", []), *replacement.get("volumeMounts", [])]
    ]
    kept = {
        "ports": [_pick(port, "name", "containerPort", "protocol") for port in container.get("ports", [])],
        "env": [variable | {"name": _prefixed(variable["name"])} for variable in container.get("env", [])],
        "envFrom": [
            source | {"prefix": _prefixed(source.get("prefix", ""))} for source in container.get("envFrom", [])
        ],
        "volumeMounts": list({mount["mountPath"]: mount for mount in mounts}.values()),
    }
    resources = _pick(container, "resources") if keep_resources else {}
    return replacement | kept | _pick(container, "name", "restartPolicy") | resources


def _relocated(mount_path: str) -> str:
    """Move a mount below MOUNTS, so that it cannot hide the stand-in's own files."""
    path = posixpath.normpath(f"/{mount_path.lstrip('/')}")
    if path == _SERVICE_ACCOUNT_MOUNT or f"{path}/".startswith(f"{MOUNTS}/"):
        return path
    return f"{MOUNTS}{path}".rstrip("/")


def _prefixed(name: str) -> str:
    return _VARIABLE_PREFIX + name.removeprefix(_VARIABLE_PREFIX)


def _safe_volume(volume: Object, *, allow_host_path: bool) -> Object:
    """Return the volume if it needs nothing outside the pod, and otherwise an emptyDir of the same name."""
    source = _pick(volume, *_LOCAL_VOLUMES)
    if not source and allow_host_path:
        source = _pick(volume, "hostPath")
    return {"name": volume["name"]} | (source or {"emptyDir": {}})


def _names(items: list[Object]) -> set[str]:
    return {item["name"] for item in items}


def _pick(mapping: Object, *keys: str) -> Object:
    return {key: mapping[key] for key in keys if key in mapping}
