"""kind's configuration file."""

import json
from pathlib import Path

import yaml

from hookrace.core import labels
from hookrace.core.kube import Object
from hookrace.machine import capacity, pins

_SETTINGS_FOLDER = "/etc/hookrace"
_LOG_FOLDER = "/var/log/hookrace"
AUDIT_LOG = f"{_LOG_FOLDER}/audit.log"
POD_RANGE = "10.244.0.0/16"
SERVICE_RANGE = "10.96.0.0/16"

# kubelet-finalize only restarts the kubelet so that it can renew a certificate that lasts a year.
_SKIPPED_PHASES = ["preflight", "kubelet-finalize", "addon/coredns"]
STATIC_PODS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
# These three only shorten the boot. A controller that starts before the API server would ask for its lease again
# after 2 to 4 s; the scheduler would list too early and back off; and etcd would wait a second to elect its one member.
_PROMPT_LEASE = {"leader-elect-retry-period": "500ms"}
_SCHEDULER = {
    "apiVersion": "kubescheduler.config.k8s.io/v1",
    "kind": "KubeSchedulerConfiguration",
    "clientConnection": {"kubeconfig": "/etc/kubernetes/scheduler.conf"},
    "delayCacheUntilActive": True,
}
_PROMPT_ELECTION = {"heartbeat-interval": "25", "election-timeout": "125"}

# Newer kubeadm grants this in the bootstrap-token phase (kubernetes/kubernetes#138957), and may move it to
# kubelet-finalize (kubernetes/kubeadm#3325). Both are skipped here, and without it no pod's log can be read.
KUBELET_ACCESS = {
    "apiVersion": "rbac.authorization.k8s.io/v1",
    "kind": "ClusterRoleBinding",
    "metadata": {"name": "hookrace:apiserver-kubelet-client"},
    "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:kubelet-api-admin"},
    "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "kube-apiserver-kubelet-client"}],
}

# Before 1.30, kubeadm gives this flag even beside --authorization-config, which the API server refuses. It sorts flags.
_WITHOUT_AUTHORIZATION_MODE = [
    {"op": "test", "path": "/spec/containers/0/command/8", "value": "--authorization-mode=Node,RBAC"},
    {"op": "remove", "path": "/spec/containers/0/command/8"},
]

# Probes read the webhooks' call counters. These histograms grow with each CRD, and would make a reading take seconds.
_BULKY_METRICS = (
    "apiserver_request_duration_seconds",
    "apiserver_request_sli_duration_seconds",
    "apiserver_request_body_size_bytes",
    "apiserver_response_sizes",
    "apiserver_watch_cache_read_wait_seconds",
    "apiserver_watch_events_sizes",
    "apiserver_watch_list_duration_seconds",
    "etcd_request_duration_seconds",
)

_WRITES = ["create", "update", "patch", "delete", "deletecollection"]
_BUSY_READERS = ("namespace-controller", "generic-garbage-collector", "resourcequota-controller")
# Metadata level holds refusals and fail-open marks, and never an object's content.
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        {"level": "Metadata", "verbs": _WRITES, "users": ["kubernetes-admin"]},  # a probe may be an Event
        {"level": "None", "resources": [{"group": group, "resources": ["events"]} for group in ("", "events.k8s.io")]},
        {"level": "Metadata", "verbs": _WRITES},
        {"level": "None", "users": [f"system:serviceaccount:kube-system:{each}" for each in _BUSY_READERS]},
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},  # what a real server reads
    ],
}

# The node's own webhook puts stand-ins into pods. No admission control guards its configuration, so this does.
# It is also what stops an install at its configuration.
SWAP_PORT = 10443
_CHANGES_THE_SWAP = (
    "request.resourceAttributes.resource == 'mutatingwebhookconfigurations' "
    f"&& request.resourceAttributes.name == '{labels.SWAP}' "
    "&& request.resourceAttributes.verb in ['update', 'patch', 'delete']"
)
_IS_INTERRUPTED = (
    f"'{labels.NO_CONFIGURATIONS}' in request.groups "
    "&& request.resourceAttributes.resource.endsWith('webhookconfigurations') "
    "&& request.resourceAttributes.verb in ['create', 'update', 'patch', 'delete']"
)
_GUARD = {
    "timeout": "3s",
    "subjectAccessReviewVersion": "v1",
    "matchConditionSubjectAccessReviewVersion": "v1",
    "failurePolicy": "Deny",
    "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": f"{_SETTINGS_FOLDER}/guard.conf"},
    "matchConditions": [
        {"expression": f"has(request.resourceAttributes) && (({_CHANGES_THE_SWAP}) || ({_IS_INTERRUPTED}))"}
    ],
}
_GUARDS_ADDRESS = {
    "apiVersion": "v1",
    "kind": "Config",
    "clusters": [
        {"name": "it", "cluster": {"server": f"https://127.0.0.1:{SWAP_PORT}", "insecure-skip-tls-verify": True}}
    ],
    "contexts": [{"name": "it", "context": {"cluster": "it"}}],
    "current-context": "it",
}


def write(
    folder: Path,
    *,
    workers: int,
    aggregator_routing: bool,
    etcd_tag: str | None,
    kubernetes: str = pins.DEFAULT_KUBERNETES,
) -> Path:
    settings = folder / "settings"
    settings.mkdir(exist_ok=True)
    (settings / "audit.yaml").write_text(yaml.safe_dump(_AUDIT_POLICY))
    (settings / "scheduler.yaml").write_text(yaml.safe_dump(_SCHEDULER))
    (settings / "authorization.yaml").write_text(yaml.safe_dump(_authorization(kubernetes)))
    (settings / "guard.conf").write_text(yaml.safe_dump(_GUARDS_ADDRESS))
    mount = {"hostPath": str(settings), "containerPath": _SETTINGS_FOLDER, "readOnly": True}
    init: Object = {"kind": "InitConfiguration", "skipPhases": _SKIPPED_PHASES, "nodeRegistration": {"taints": []}}
    init["patches"] = {"directory": _SETTINGS_FOLDER}
    for component in STATIC_PODS:
        (settings / f"{component}.json").write_text(json.dumps(_go_settings(component)))
    if pins.numbers(kubernetes) < (1, 30):
        (settings / "kube-apiserver+json.json").write_text(json.dumps(_WITHOUT_AUTHORIZATION_MODE))
    if not workers:
        init["skipPhases"] = [*_SKIPPED_PHASES, "bootstrap-token", "show-join-command"]  # nobody will join
    # A log that is rotated just before its container exits has no last lines to show.
    kubelet: Object = {"kind": "KubeletConfiguration", "maxPods": 250, "containerLogMaxSize": "200Mi"}
    if pins.numbers(kubernetes) >= (1, 35):
        kubelet["failCgroupV1"] = False  # true by default from then on
    # None has an apiVersion, so kind fits them to whichever version of kubeadm's configuration it writes.
    patches = [_cluster_configuration(aggregator_routing, etcd_tag, kubernetes), init, kubelet]
    config = {
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "kind": "Cluster",
        # With no network plugin, no workload can start until the node has been sealed.
        "networking": {"disableDefaultCNI": True, "podSubnet": POD_RANGE, "serviceSubnet": SERVICE_RANGE},
        "nodes": [{"role": "control-plane", "extraMounts": [mount]}] + [{"role": "worker"} for _ in range(workers)],
        "kubeadmConfigPatches": [json.dumps(patch) for patch in patches],
    }
    (folder / "kind.yaml").write_text(yaml.safe_dump(config))
    return folder / "kind.yaml"


def for_image(local_etcd_tag: str | None) -> Object:
    """What kubeadm must be told about the local node image. For any other image, nothing."""
    return {"kind": "ClusterConfiguration", "etcd": {"local": {"imageTag": local_etcd_tag} if local_etcd_tag else {}}}


def _go_settings(component: str) -> Object:
    """Go's idle threads spin while they look for work, which costs most where clusters share a few cores."""
    settings = {"GOMAXPROCS": (capacity.cores() + 1) // 2, "GOGC": 300}
    env = [{"name": name, "value": str(value)} for name, value in settings.items()]
    return {"spec": {"containers": [{"name": component, "env": env}]}}


def _authorization(kubernetes: str) -> Object:
    numbers = pins.numbers(kubernetes)
    version = "v1" if numbers >= (1, 32) else "v1beta1" if numbers >= (1, 30) else "v1alpha1"
    usual = [{"type": "Node", "name": "node"}, {"type": "RBAC", "name": "rbac"}]
    return {
        "apiVersion": f"apiserver.config.k8s.io/{version}",
        "kind": "AuthorizationConfiguration",
        "authorizers": [{"type": "Webhook", "name": "hookrace", "webhook": _GUARD}, *usual],
    }


def _cluster_configuration(aggregator_routing: bool, local_etcd_tag: str | None, kubernetes: str) -> Object:
    cluster = for_image(local_etcd_tag)
    # RSA's keys are slow to make, and slow in each of the API server's 130 connections to etcd. The gate is deprecated.
    if pins.numbers(kubernetes) < (1, 35):
        cluster["featureGates"] = {"PublicKeysECDSA": True}
    cluster["etcd"]["local"]["extraArgs"] = {"unsafe-no-fsync": "true", **_PROMPT_ELECTION}
    cluster["apiServer"] = {"extraVolumes": [_volume("settings", _SETTINGS_FOLDER), _volume("audit-log", _LOG_FOLDER)]}
    cluster["apiServer"]["extraArgs"] = {
        "enable-aggregator-routing": str(aggregator_routing).lower(),
        "audit-policy-file": f"{_SETTINGS_FOLDER}/audit.yaml",
        "audit-log-path": AUDIT_LOG,
        "audit-log-maxsize": "500",
        "audit-log-maxbackup": "1",
        "disabled-metrics": ",".join(_BULKY_METRICS),
        "authorization-config": f"{_SETTINGS_FOLDER}/authorization.yaml",
    }
    if pins.numbers(kubernetes) < (1, 30):
        cluster["apiServer"]["extraArgs"]["feature-gates"] = "StructuredAuthorizationConfiguration=true"
    # At the default 20 requests a second, variants would queue behind each other. No backoff is changed.
    cluster["controllerManager"] = {"extraArgs": {"kube-api-qps": "400", "kube-api-burst": "800", **_PROMPT_LEASE}}
    cluster["scheduler"] = {"extraVolumes": [_volume("settings", _SETTINGS_FOLDER)]}
    cluster["scheduler"]["extraArgs"] = {"config": f"{_SETTINGS_FOLDER}/scheduler.yaml", **_PROMPT_LEASE}
    return cluster


def _volume(name: str, path: str) -> Object:
    return {"name": name, "hostPath": path, "mountPath": path, "pathType": "DirectoryOrCreate"}
