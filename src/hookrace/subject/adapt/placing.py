"""Workloads on one small node: those that run must fit it, and the rest must never start."""

from hookrace.kube import Object, dig, name_of
from hookrace.machine import pod_image
from hookrace.subject.adapt.draft import Draft
from hookrace.subject.adapt.pods import containers_of, pod_of, remove
from hookrace.subject.images import PULLED

_PARKED = {"hookrace.dev/parked": "true"}
_LOCAL_VOLUMES = {"secret", "configMap", "projected", "downwardAPI", "emptyDir", "hostPath"}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def park(draft: Draft, workload: Object) -> None:
    pod = pod_of(workload)
    if workload["kind"] in ("Job", "CronJob"):
        workload["spec"]["suspend"], how = True, "suspended"
    elif workload["kind"] in ("Pod", "DaemonSet"):
        remove(pod, "nodeName", "runtimeClassName")  # a node's name would bypass the scheduler
        pod["nodeSelector"], how = dict(_PARKED), "kept off every node"
    else:
        workload["spec"]["replicas"], how = 0, "scaled to zero"
    for container in containers_of(pod):
        container["image"] = container.get("image") or pod_image.name()
    draft.note(workload, f"{how}, because it serves no webhook and not all of its images were given")


def fit_node(draft: Draft, workload: Object) -> None:
    pod = pod_of(workload)
    for container in filter(draft.is_real, containers_of(pod)):
        written, loaded = container["image"], draft.real_images[container["image"]]
        container.update(image=loaded, imagePullPolicy="Never")
        source = f"the pulled image {written}" if loaded.startswith(PULLED) else f"the given image {loaded}"
        draft.note(workload, f"container {container['name']} runs {source}")
    gone = remove(
        pod, "nodeName", "runtimeClassName", "schedulingGates", "readinessGates", "resourceClaims", "priority", "os"
    )
    if pod.get("schedulerName", "default-scheduler") != "default-scheduler":
        gone += remove(pod, "schedulerName")
    if pod.get("nodeSelector", {}).items() - {("kubernetes.io/os", "linux")}:
        gone += remove(pod, "nodeSelector")
    gone += [f"required {kind}" for kind, terms in pod.get("affinity", {}).items() if remove(terms, _REQUIRED)]
    if any(each.get("whenUnsatisfiable") != "ScheduleAnyway" for each in pod.get("topologySpreadConstraints", [])):
        gone += remove(pod, "topologySpreadConstraints")
    if gone:
        draft.note(workload, f"removed {', '.join(gone)}, so that its pods run on the one node")
    _replace_storage(draft, workload)


def _replace_storage(draft: Draft, workload: Object) -> None:
    pod = pod_of(workload)
    names = [each["name"] for each in pod.get("volumes", []) if each.keys() - {"name"} - _LOCAL_VOLUMES]
    claims = [name_of(each) for each in dig(workload, "spec", "volumeClaimTemplates", default=[])]
    remove(workload["spec"], "volumeClaimTemplates")
    if names := list(dict.fromkeys(names + claims)):
        kept = [each for each in pod.get("volumes", []) if each["name"] not in names]
        pod["volumes"] = kept + [{"name": name, "emptyDir": {}} for name in names]
        draft.note(workload, f"an empty folder stands in for the storage of {', '.join(names)}")
