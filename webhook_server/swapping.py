"""Replaces the containers of a new pod with stand-ins, and removes the fields that would give access to the node.

The new pod spec is built from allow-lists, so a field that a later Kubernetes version adds is dropped too.

`plan` is the JSON that hookrace's stand_ins/pod_swapping package writes to the node. "containers" lists the stand-in
for each known container. "real" maps each image that really runs to its name on the node. "trusted" lists the
namespaces whose pods are left unchanged, and "bounded" lists the namespaces that have a ResourceQuota or a LimitRange.
"first" maps a workload to an extra init container. "idle" and "succeeds" are the default stand-ins. "spread" is set on
a cluster that has worker nodes. An entry of "containers" may have "labels", which the real program would add to its
own pod. "held" maps a workload to an init container that keeps its new pods from starting, even in a trusted namespace.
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
# The names of the user's environment variables get this prefix. Otherwise, a variable such as LD_PRELOAD could make a
# stand-in load code from the user's manifests.
_VARIABLE_PREFIX = "INPUT_"
_APPARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NODE_ROLE = "hookrace.dev/node"
_ALLOW_LOW_PORTS = {"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}


def patch_for(request: Object, plan: Object) -> list[Object]:
    """Return the JSON patch that answers an admission request for a pod."""
    pod, old_pod = request["object"], request.get("oldObject")
    if request["namespace"] in plan["trusted"]:
        spec = pod["spec"] if old_pod else _with_hold(pod["spec"], pod, request["namespace"], plan)
        return [] if spec == pod["spec"] else [{"op": "replace", "path": "/spec", "value": spec}]
    if old_pod:
        # Reapplying a bare Pod would restore its original image, so an update keeps the spec that has the stand-ins.
        spec = old_pod["spec"] | _pick(pod["spec"], *_MUTABLE_POD_FIELDS)
    elif _is_kube_proxy(request) and plan.get("kube-proxy"):
        # kube-proxy is privileged, so its pods always get the cluster's original spec, even if the user's manifests
        # changed the DaemonSet.
        spec = plan["kube-proxy"] | _daemon_set_node_affinity(pod)
    else:
        spec = _with_hold(_swapped_spec(pod, request["namespace"], plan), pod, request["namespace"], plan)
    apparmor_keys = [key for key in pod["metadata"].get("annotations", {}) if key.startswith(_APPARMOR_ANNOTATION)]
    removals = [{"op": "remove", "path": f"/metadata/annotations/{key.replace('/', '~1')}"} for key in apparmor_keys]
    labelling = [] if old_pod else _label_patch(pod, request["namespace"], plan)
    return [{"op": "replace", "path": "/spec", "value": spec}, *removals, *labelling]


def _with_hold(spec: Object, pod: Object, namespace: str, plan: Object) -> Object:
    """Return the spec with the init container that holds the pod, if the pod's workload is held."""
    hold = plan.get("held", {}).get(f"{namespace}/{_workload_of(pod)}")
    if not hold:
        return spec
    if namespace in plan["bounded"]:  # The pod's largest container counts toward a quota, so this adds nothing.
        hold = hold | _pick(spec["containers"][0], "resources")
    # The API server may call this webhook again for a pod that already has the init container.
    others = [container for container in spec.get("initContainers", []) if container["name"] != hold["name"]]
    return spec | {"initContainers": [hold, *others]}


def _label_patch(pod: Object, namespace: str, plan: Object) -> list[Object]:
    """Return the patch that adds the labels which the replaced programs would add. Existing labels keep their value."""
    entries = [entry for entry in plan["containers"] if entry["namespace"] == namespace]
    added: Object = {}
    for container in [*pod["spec"].get("initContainers", []), *pod["spec"].get("containers", [])]:
        if container.get("image") not in plan["real"]:
            added |= (_plan_entry_for(container, _workload_of(pod), entries) or {}).get("labels", {})
    if not added:
        return []
    return [{"op": "add", "path": "/metadata/labels", "value": added | pod["metadata"].get("labels", {})}]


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
            # A container that is not in the plan sleeps if its restartPolicy is Always, and otherwise exits with 0.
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
    # Keep only hookrace's own labels in the nodeSelector. hookrace uses such a label to keep one of its own pods
    # unschedulable.
    selector = original.get("nodeSelector", {})
    spec["nodeSelector"] = {key: value for key, value in selector.items() if key.startswith("hookrace.dev/")}
    if plan.get("spread"):
        _keep_scheduling_rules(spec, pod, on_control_plane=f"{namespace}/{workload}" in plan["spread"]["outside"])
    if real_containers:
        return spec | _pick(original, *_POD_FIELDS_FOR_REAL_IMAGES)
    # As the fsGroup, this lets a stand-in read a Secret with any file mode.
    group_id = plan["idle"]["securityContext"]["runAsUser"]
    return spec | {"securityContext": {"fsGroup": group_id, "sysctls": [_ALLOW_LOW_PORTS]}}


def _plan_entry_for(container: Object, workload: str, entries: list[Object]) -> Object | None:
    """Return the plan's entry for the container, or None.

    At install time, a chart may render a different workload name or different arguments than when hookrace read it. An
    entry therefore matches by its workload, whatever the arguments are. An entry that is marked `exact` depends on the
    container's arguments, so it matches by the image, command and arguments instead.
    """
    program = _program_of(container)

    def match_quality(entry: Object) -> tuple[bool, bool]:
        # The API server may call this webhook again for a pod that already has its stand-ins, so the stand-in's own
        # program matches too.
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
    """Return the node affinity with which the DaemonSet controller binds the pod to a node, or {} if there is none."""
    required = pod["spec"].get("affinity", {}).get("nodeAffinity", {}).get(_REQUIRED, {})
    terms = [_pick(term, "matchFields") for term in required.get("nodeSelectorTerms", []) if "matchFields" in term]
    return {"affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}}} if terms else {}


def _keep_scheduling_rules(spec: Object, pod: Object, *, on_control_plane: bool) -> None:
    """Copy the pod affinity, anti-affinity and topology spread rules to `spec`, for a cluster that has workers.

    The pod's own node affinity is dropped, so that the pod can run on any worker.
    """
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
    """Return the stand-in container, with the name, ports, mounts and environment of the original container.

    The mounts and the environment are kept so that a missing Secret or ConfigMap blocks the stand-in just as it would
    block the original. `keep_resources` is needed in a namespace that has a ResourceQuota or a LimitRange.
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
