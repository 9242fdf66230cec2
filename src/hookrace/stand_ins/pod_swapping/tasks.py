"""A plan's stand-ins, as the node's webhook puts them into pods."""

import base64
import json
import zlib
from collections.abc import Mapping

from hookrace.core.kube import Object, describe, group_of, name_of, namespace_of
from hookrace.install import toy
from hookrace.install.plan import Certgen, Plan, StandIn, Work
from hookrace.manifests.kinds import plural_of
from hookrace.stand_ins.ca_store import Lags, Memory
from hookrace.stand_ins.external_certificates import data_for

KUBECTL_IMAGE = "localhost/hookrace-kubectl:node"
_PAUSE = "hookrace-startup-delay"


def unplanned() -> Object:
    """For a container that no plan knows."""
    return {"idle": _toy("tolerant"), "succeeds": _toy("sleep", "0")}


def for_the_node(plan: Plan, memory: Memory, lags: Lags, addresses: Mapping[str, str]) -> Object:
    """`addresses` has the cluster IP of each stand-in for a server elsewhere, by its DNS name."""
    containers = [
        _entry(each.workload.obj, each.container, becomes | each.fields, exact=each.runs_its_command)
        | {"volumes": each.volumes}
        for each in plan.stand_ins
        if (becomes := _becomes(each, memory, lags, addresses))
    ]
    first = {}
    for server in (each for each in plan.servers if each.real and each.startup_delay):
        pause = _toy("sleep", f"{server.startup_delay:g}") | {"name": _PAUSE}
        first[f"{server.namespace}/{describe(server.workload)}"] = pause
        containers.append(_entry(server.workload, pause, pause, exact=False))
    real = {**plan.real_images, **{each: each for each in plan.real_images.values()}}
    return {"containers": containers, "first": first, "real": real}


def _entry(workload: Object, container: Object, becomes: Object, *, exact: bool) -> Object:
    return {
        "namespace": namespace_of(workload),
        "owner": describe(workload),
        "name": container["name"],
        "written": [container.get("image", ""), container.get("command", []), container.get("args", [])],
        "exact": exact,
        "becomes": becomes,
        "volumes": [],
    }


def _becomes(stand_in: StandIn, memory: Memory, lags: Lags, addresses: Mapping[str, str]) -> Object:
    if stand_in.kubectl:
        arguments = [each.replace("$", "$$") for each in stand_in.kubectl]  # or the kubelet would fill in variables
        resources = {"requests": {"cpu": "10m", "memory": "32Mi"}}
        return _toy("") | {"image": KUBECTL_IMAGE, "command": ["kubectl"], "args": arguments, "resources": resources}
    task: Object = {}
    if stand_in.certgen:
        task["certgen"] = _certgen(stand_in.certgen, memory, lags)
    if stand_in.work:
        task |= {"keeps": _keeps(stand_in.work, memory, lags), "ends": stand_in.ends}
    for listener in stand_in.listeners:
        hosts = [*listener.dns_names, *(addresses[each] for each in listener.dns_names if each in addresses)]
        files = {} if listener.paths else memory.files_for(hosts)
        pem = "".join(base64.b64decode(files[each]).decode() for each in files.keys() - {"ca.crt"})
        task.setdefault("serves", {})[listener.port] = {"paths": listener.paths, "pem": pem}
        task["flags"] = stand_in.flags
    if not task:
        return unplanned()["succeeds" if stand_in.ends else "idle"] if stand_in.fields else {}
    # Packed, so that no name in it is taken for a variable, and none of its words for a private value.
    return _toy("stand-in", base64.b64encode(zlib.compress(json.dumps(task).encode())).decode())


def _certgen(certgen: Certgen, memory: Memory, lags: Lags) -> Object:
    files = memory.files_for(certgen.hosts) if certgen.hosts else {}
    return {
        "lag": lags.certificate if certgen.hosts else lags.injection,
        "secret": _path(certgen.secret),
        "data": {certgen.keys[name]: content for name, content in files.items()},
        "ca_name": certgen.keys["ca.crt"],
        "patches": [_path(each) for each in certgen.patches],
        "failure_policy": certgen.failure_policy,
        "patch_mode": certgen.patch_mode,
        "secret_type": certgen.secret_type,
    }


def _keeps(work: Work, memory: Memory, lags: Lags) -> Object:
    return {
        "ca": memory.ca,
        "secret_lag": lags.certificate,
        "bundle_lag": lags.injection,
        "secrets": [{"path": _path(each.secret), "data": data_for(each, memory)} for each in work.secrets],
        "bundles": [{"path": _path(each.owner), "webhooks": each.webhooks} for each in work.bundles],
    }


def _path(obj: Object) -> str:
    scope = f"/namespaces/{namespace_of(obj)}" if namespace_of(obj) else ""
    return f"/{'apis' if group_of(obj) else 'api'}/{obj['apiVersion']}{scope}/{plural_of(obj['kind'])}/{name_of(obj)}"


def _toy(program: str, *arguments: str) -> Object:
    return toy.restricted(toy.container("", program, *arguments))
