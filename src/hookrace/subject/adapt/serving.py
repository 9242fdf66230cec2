"""The pod of a workload that serves webhooks: the toy, the user's own images, or both."""

from hookrace import labels
from hookrace.kube import Object, dig
from hookrace.subject import toy
from hookrace.subject.adapt.certificates import Credentials
from hookrace.subject.adapt.draft import Draft
from hookrace.subject.adapt.pods import containers_of, pod_of, references, remove, template_of
from hookrace.subject.adapt.routing import Route, tcp_ports
from hookrace.subject.adapt.stand_in import VOLUME, lowest_port, stand_in_for

_APPARMOR = "container.apparmor.security.beta.kubernetes.io/"


def prepare_server(draft: Draft, route: Route, credentials: Credentials) -> None:
    workload, pod = route.workload.obj, pod_of(route.workload.obj)
    for owner in (workload, template_of(workload)):
        owner.setdefault("metadata", {}).setdefault("labels", {})[labels.ROLE] = "webhook"
    if workload["spec"].pop("paused", None):
        draft.note(workload, "no longer paused")
    if workload["spec"].get("replicas") == 0:
        workload["spec"]["replicas"] = 1
        draft.note(workload, "one replica instead of none")
    ports = _declared_ports(draft, route)
    _drop_absent_containers(draft, route)
    if not draft.is_real(route.container):
        _put_stand_in(draft, route, credentials, ports)
    elif delay := draft.overrides.delay_for(real=True):
        pause = toy.restricted(toy.container("hookrace-startup-delay", "sleep", f"{delay:g}"))
        pod["initContainers"] = [pause, *pod.get("initContainers", [])]
    real = {each["name"] for each in containers_of(pod) if draft.is_real(each)}
    annotations = dig(template_of(workload), "metadata", "annotations", default={})
    remove(
        annotations, *(key for key in annotations if key.startswith(_APPARMOR) and key[len(_APPARMOR) :] not in real)
    )
    drop_unused_volumes(draft, workload)


def _declared_ports(draft: Draft, route: Route) -> list[Object]:
    """The toy takes over the ports of removed sidecars too, so that every Service still finds its target."""
    others = [each for each in pod_of(route.workload.obj)["containers"] if each is not route.container]
    ports: list[Object] = []
    for container in [route.container, *(each for each in others if not draft.is_real(each))]:
        for port in container.get("ports", []):
            taken = [(p["containerPort"], p.get("protocol", "TCP")) for p in ports] + [p.get("name", 0) for p in ports]
            if (port["containerPort"], port.get("protocol", "TCP")) not in taken and port.get("name") not in taken:
                ports.append(dict(port))
    return ports


def _drop_absent_containers(draft: Draft, route: Route) -> None:
    pod = pod_of(route.workload.obj)
    for field, word in (("initContainers", "init container"), ("containers", "sidecar")):
        kept = []
        for container in pod.pop(field, []):
            if container is route.container or draft.is_real(container):
                kept.append(container)
            else:
                draft.note(route.workload.obj, f"{word} {container['name']} is removed: its image was not given")
        if kept:
            pod[field] = kept


def _put_stand_in(draft: Draft, route: Route, credentials: Credentials, ports: list[Object]) -> None:
    workload, pod = route.workload.obj, pod_of(route.workload.obj)
    if not route.added:
        draft.note(
            workload,
            f"the toy server stands in for container {route.container['name']}, "
            "whose command, environment, mounts, resources and security context it replaces",
        )
    host = {key for port in ports for key in remove(port, "hostPort", "hostIP")}
    host.update(remove(pod, "hostNetwork", "hostPID", "hostIPC", "hostUsers", "resources"))
    if host:
        draft.note(workload, f"the stand-in runs without {', '.join(sorted(host))}")
    stand_in = stand_in_for(draft, route, ports)
    _keep_needs(draft, route, credentials, stand_in)
    pod["containers"] = [stand_in if each is route.container else each for each in pod["containers"]]
    context = pod.pop("securityContext", {})
    if len(containers_of(pod)) == 1:
        context = {}  # the toy brings its own
    context.pop("sysctls", None)
    if lowest_port(stand_in) < 1024:
        context["sysctls"] = [{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}]
        draft.note(workload, f"a sysctl lets the stand-in open port {lowest_port(stand_in)} without privileges")
    if context:
        pod["securityContext"] = context
    secret = {"secretName": credentials.secret_name, "optional": credentials.optional}
    pod.setdefault("volumes", []).append({"name": VOLUME, "secret": secret})


def _keep_needs(draft: Draft, route: Route, credentials: Credentials, stand_in: Object) -> None:
    """The real server cannot start without the input's ConfigMaps and Secrets that it uses, so nor may the toy."""
    pod = pod_of(route.workload.obj)
    needs = dict.fromkeys((kind, name) for kind, name, _ in references(pod) if kind != "ServiceAccount")
    for kind, name in needs:
        if draft.manifest.find(kind, name, route.namespace) and (kind, name) != ("Secret", credentials.secret_name):
            volume = f"hookrace-needs-{len(stand_in['volumeMounts'])}"
            source = {"secret": {"secretName": name}} if kind == "Secret" else {"configMap": {"name": name}}
            pod.setdefault("volumes", []).append({"name": volume, **source})
            stand_in["volumeMounts"].append({"name": volume, "mountPath": f"/{volume}", "readOnly": True})


def put_idler(draft: Draft, workload: Object, does: str, program: str, *arguments: str) -> None:
    """For a workload that serves no webhook, and whose pods must run all the same."""
    pod = pod_of(workload)
    ports = [
        {key: each[key] for key in ("name", "containerPort") if key in each} for each in tcp_ports(pod["containers"][0])
    ]
    pod["containers"] = [
        toy.restricted(toy.container(pod["containers"][0]["name"], program, *arguments)) | {"ports": ports}
    ]
    remove(pod, "initContainers", "volumes", "hostNetwork", "hostPID", "hostIPC", "securityContext")
    draft.note(workload, f"a toy that {does} stands in for its containers")
    annotations = dig(template_of(workload), "metadata", "annotations", default={})
    remove(annotations, *(key for key in annotations if key.startswith(_APPARMOR)))


def drop_unused_volumes(draft: Draft, workload: Object) -> None:
    """The kubelet waits for a Secret or claim, and mounts a host path, even if no container uses it."""
    pod = pod_of(workload)
    used = {mount["name"] for each in containers_of(pod) for mount in each.get("volumeMounts", [])}
    volumes = pod.pop("volumes", [])
    if kept := [each for each in volumes if each["name"] in used]:
        pod["volumes"] = kept
    serving = {dig(each, "secret", "secretName") for each in kept} - {None}
    gone = [e["name"] for e in volumes if e["name"] not in used and dig(e, "secret", "secretName") not in serving]
    if gone:
        draft.note(workload, f"removed the volumes that nothing mounts now: {', '.join(gone)}")
