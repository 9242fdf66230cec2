"""Writes kind's configuration, and the files that the control plane reads from the node's /etc/hookrace."""

import json
from pathlib import Path

import yaml

from hookrace.core import labels
from hookrace.core.kube import Object
from hookrace.machine import capacity, pins
from hookrace.machine.image_archive import Layer

NODE_FILES = "node-files.tar"  # The engine's shim unpacks this archive in the control plane's node.
_SETTINGS_FOLDER = "/etc/hookrace"
_LOG_FOLDER = "/var/log/hookrace"
AUDIT_LOG = f"{_LOG_FOLDER}/audit.log"
POD_RANGE = "10.244.0.0/16"
SERVICE_RANGE = "10.96.0.0/16"
STATIC_PODS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
SWAP_PORT = 10443  # the node's port for hookrace's own webhook, which replaces containers with stand-ins

_Version = tuple[int, int]

# kubelet-finalize only restarts the kubelet to enable rotation of its client certificate, which is valid for a year.
_SKIPPED_PHASES = ["preflight", "kubelet-finalize", "addon/coredns"]
_PHASES_FOR_WORKERS = ["bootstrap-token", "show-join-command"]

# The next three settings only make the boot faster.
# By default, a controller that starts before the API server waits 2 to 4 s before it requests its lease again.
_FAST_LEASE_RETRY = {"leader-elect-retry-period": "500ms"}
# By default, etcd waits a second before it elects its only member as the leader.
_FAST_ETCD_ELECTION = {"heartbeat-interval": "25", "election-timeout": "125"}
# Without delayCacheUntilActive, the scheduler lists objects before the API server is ready, and then backs off.
_SCHEDULER_CONFIG = {
    "apiVersion": "kubescheduler.config.k8s.io/v1",
    "kind": "KubeSchedulerConfiguration",
    "clientConnection": {"kubeconfig": "/etc/kubernetes/scheduler.conf"},
    "delayCacheUntilActive": True,
}

# Before 1.30, kubeadm passes --authorization-mode even if --authorization-config is set, and the API server refuses to
# start with both flags. kubeadm sorts the flags, so the index of the flag to remove is known.
_REMOVE_AUTHORIZATION_MODE = [
    {"op": "test", "path": "/spec/containers/0/command/8", "value": "--authorization-mode=Node,RBAC"},
    {"op": "remove", "path": "/spec/containers/0/command/8"},
]

# hookrace reads the API server's /metrics to see whether a test request reached a webhook. These metrics are disabled,
# because they are most of the answer, and many of them grow with each CRD.
_BULKY_METRICS = (
    "apiserver_admission_controller_admission_duration_seconds",
    "apiserver_admission_step_admission_duration_seconds",
    "apiserver_admission_step_admission_duration_seconds_summary",
    "apiserver_flowcontrol_request_execution_seconds",
    "apiserver_flowcontrol_request_queue_length_after_enqueue",
    "apiserver_flowcontrol_request_wait_duration_seconds",
    "apiserver_flowcontrol_watch_count_samples",
    "apiserver_flowcontrol_work_estimated_seats",
    "apiserver_longrunning_requests",
    "apiserver_request_filter_duration_seconds",
    "apiserver_request_total",
    "etcd_requests_total",
    "apiserver_request_duration_seconds",
    "apiserver_request_sli_duration_seconds",
    "apiserver_request_body_size_bytes",
    "apiserver_response_sizes",
    "apiserver_watch_cache_read_wait_seconds",
    "apiserver_watch_events_sizes",
    "apiserver_watch_list_duration_seconds",
    "etcd_request_duration_seconds",
)

_WRITE_VERBS = ["create", "update", "patch", "delete", "deletecollection"]
# The reads of these controllers are left out of the audit log, because there are so many.
_BUSY_READERS = ("namespace-controller", "generic-garbage-collector", "resourcequota-controller")
# The Metadata level records rejections and fail-open annotations, and never an object's content.
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        # hookrace's own writes, including Events, because a test request may create an Event.
        {"level": "Metadata", "verbs": _WRITE_VERBS, "users": ["kubernetes-admin"]},
        {"level": "None", "resources": [{"group": group, "resources": ["events"]} for group in ("", "events.k8s.io")]},
        {"level": "Metadata", "verbs": _WRITE_VERBS},
        {"level": "None", "users": [f"system:serviceaccount:kube-system:{name}" for name in _BUSY_READERS]},
        # Shows which objects a real webhook server reads.
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
    ],
}

# Admission webhooks are never called for webhook configurations, so hookrace uses an authorization webhook (the
# "guard") to deny two kinds of write to them. The first kind changes the configuration of hookrace's own webhook, which
# replaces containers with stand-ins.
_CHANGES_POD_SWAPPING = (
    "request.resourceAttributes.resource == 'mutatingwebhookconfigurations' "
    f"&& request.resourceAttributes.name == '{labels.STAND_IN_WEBHOOK}' "
    "&& request.resourceAttributes.verb in ['update', 'patch', 'delete']"
)
# The second kind comes from an install that a scenario wants to interrupt just before it creates a webhook
# configuration.
_IS_INTERRUPTED_INSTALL = (
    f"'{labels.NO_CONFIGURATIONS_GROUP}' in request.groups "
    "&& request.resourceAttributes.resource.endsWith('webhookconfigurations') "
    "&& request.resourceAttributes.verb in ['create', 'update', 'patch', 'delete']"
)
_GUARD_WEBHOOK = {
    "timeout": "3s",
    "subjectAccessReviewVersion": "v1",
    "matchConditionSubjectAccessReviewVersion": "v1",
    "failurePolicy": "Deny",
    "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": f"{_SETTINGS_FOLDER}/guard.conf"},
    "matchConditions": [
        {"expression": f"has(request.resourceAttributes) && (({_CHANGES_POD_SWAPPING}) || ({_IS_INTERRUPTED_INSTALL}))"}
    ],
}
_GUARD_KUBECONFIG = {
    "apiVersion": "v1",
    "kind": "Config",
    "clusters": [
        {"name": "guard", "cluster": {"server": f"https://127.0.0.1:{SWAP_PORT}", "insecure-skip-tls-verify": True}}
    ],
    "contexts": [{"name": "guard", "context": {"cluster": "guard"}}],
    "current-context": "guard",
}


def write(
    folder: Path,
    *,
    workers: int,
    aggregator_routing: bool,
    etcd_tag: str | None,
    kubernetes: str = pins.DEFAULT_KUBERNETES,
) -> Path:
    """Write the files into a cluster's folder, and return the path of kind's configuration."""
    version = pins.major_minor(kubernetes)
    with Layer(folder / NODE_FILES) as archive:
        for name, text in _control_plane_files(version).items():
            archive.add_bytes(f"{_SETTINGS_FOLDER}/{name}".lstrip("/"), text.encode())
    # The patches have no apiVersion, so kind applies them to any version of kubeadm's configuration.
    patches = [
        _cluster_configuration(aggregator_routing, etcd_tag, version),
        _init_configuration(workers),
        _kubelet_configuration(version),
    ]
    config = {
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "kind": "Cluster",
        # Without a network plugin no pod can start, and seal.py adds the plugin only after the node's firewall rules.
        "networking": {"disableDefaultCNI": True, "podSubnet": POD_RANGE, "serviceSubnet": SERVICE_RANGE},
        "nodes": [{"role": "control-plane"}] + [{"role": "worker"} for _ in range(workers)],
        "kubeadmConfigPatches": [json.dumps(patch) for patch in patches],
    }
    config_file = folder / "kind.yaml"
    config_file.write_text(yaml.safe_dump(config))
    return config_file


def etcd_image_patch(local_etcd_tag: str | None) -> Object:
    """Return the kubeadm patch that selects the etcd of the locally built node image. It is empty for other images."""
    return {"kind": "ClusterConfiguration", "etcd": {"local": {"imageTag": local_etcd_tag} if local_etcd_tag else {}}}


def _control_plane_files(version: _Version) -> dict[str, str]:
    files = {
        "audit.yaml": yaml.safe_dump(_AUDIT_POLICY),
        "scheduler.yaml": yaml.safe_dump(_SCHEDULER_CONFIG),
        "authorization.yaml": yaml.safe_dump(_authorization_configuration(version)),
        "guard.conf": yaml.safe_dump(_GUARD_KUBECONFIG),
    }
    # kubeadm finds its patches for the static pods by these file names.
    for component in STATIC_PODS:
        files[f"{component}.json"] = json.dumps(_go_runtime_patch(component))
    if version < (1, 30):
        files["kube-apiserver+json.json"] = json.dumps(_REMOVE_AUTHORIZATION_MODE)
    return files


def _go_runtime_patch(component: str) -> Object:
    """Return a patch that reduces a component's CPU use.

    Idle Go threads spin, which slows clusters that share cores.
    """
    variables = {"GOMAXPROCS": (capacity.engine_cores() + 1) // 2, "GOGC": 300}
    env = [{"name": name, "value": str(value)} for name, value in variables.items()]
    return {"spec": {"containers": [{"name": component, "env": env}]}}


def _authorization_configuration(version: _Version) -> Object:
    if version >= (1, 32):
        api_version = "v1"
    elif version >= (1, 30):
        api_version = "v1beta1"
    else:
        api_version = "v1alpha1"
    return {
        "apiVersion": f"apiserver.config.k8s.io/{api_version}",
        "kind": "AuthorizationConfiguration",
        "authorizers": [
            {"type": "Webhook", "name": "hookrace", "webhook": _GUARD_WEBHOOK},
            {"type": "Node", "name": "node"},
            {"type": "RBAC", "name": "rbac"},
        ],
    }


def _init_configuration(workers: int) -> Object:
    return {
        "kind": "InitConfiguration",
        "skipPhases": _SKIPPED_PHASES if workers else _SKIPPED_PHASES + _PHASES_FOR_WORKERS,
        "nodeRegistration": {"taints": []},
        "patches": {"directory": _SETTINGS_FOLDER},
    }


def _kubelet_configuration(version: _Version) -> Object:
    # The large size avoids log rotation. If a log is rotated just before its container exits, the last lines are lost.
    kubelet: Object = {"kind": "KubeletConfiguration", "maxPods": 250, "containerLogMaxSize": "200Mi"}
    if version >= (1, 35):
        kubelet["failCgroupV1"] = False  # From 1.35, the kubelet refuses to start on cgroup v1 by default.
    return kubelet


def _cluster_configuration(aggregator_routing: bool, local_etcd_tag: str | None, version: _Version) -> Object:
    cluster = etcd_image_patch(local_etcd_tag)
    # Use ECDSA keys, because RSA keys are slow to generate and slow down each of the API server's 130 connections to
    # etcd. The feature gate is deprecated, so it is not set for newer versions.
    if version < (1, 35):
        cluster["featureGates"] = {"PublicKeysECDSA": True}
    cluster["etcd"]["local"]["extraArgs"] = {"unsafe-no-fsync": "true", **_FAST_ETCD_ELECTION}
    cluster["apiServer"] = {
        "extraVolumes": [_host_volume("settings", _SETTINGS_FOLDER), _host_volume("audit-log", _LOG_FOLDER)],
        "extraArgs": _api_server_flags(aggregator_routing, version),
    }
    # At the default limit of 20 requests per second, parallel variants would delay each other. The controllers' backoff
    # settings keep their defaults.
    cluster["controllerManager"] = {"extraArgs": {"kube-api-qps": "400", "kube-api-burst": "800", **_FAST_LEASE_RETRY}}
    cluster["scheduler"] = {
        "extraVolumes": [_host_volume("settings", _SETTINGS_FOLDER)],
        "extraArgs": {"config": f"{_SETTINGS_FOLDER}/scheduler.yaml", **_FAST_LEASE_RETRY},
    }
    return cluster


def _api_server_flags(aggregator_routing: bool, version: _Version) -> dict[str, str]:
    flags = {
        "enable-aggregator-routing": str(aggregator_routing).lower(),
        "audit-policy-file": f"{_SETTINGS_FOLDER}/audit.yaml",
        "audit-log-path": AUDIT_LOG,
        "audit-log-maxsize": "500",
        "audit-log-maxbackup": "1",
        "disabled-metrics": ",".join(_BULKY_METRICS),
        "authorization-config": f"{_SETTINGS_FOLDER}/authorization.yaml",
    }
    if version < (1, 30):
        flags["feature-gates"] = "StructuredAuthorizationConfiguration=true"
    return flags


def _host_volume(name: str, path: str) -> Object:
    return {"name": name, "hostPath": path, "mountPath": path, "pathType": "DirectoryOrCreate"}
