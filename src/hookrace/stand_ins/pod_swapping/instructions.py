"""Turns a plan's stand-ins into the JSON that the pod-swapping webhook in webhook_server/ reads."""

import base64
import json
import zlib
from collections.abc import Mapping

from hookrace.core.kube import Object, describe, dig, group_of, name_of, namespace_of
from hookrace.install import toy
from hookrace.install.model import Install
from hookrace.install.plan import CertgenCommand, CertificateWrites, Plan, StandIn
from hookrace.manifests.kinds import plural_of
from hookrace.stand_ins.pki import GeneratorCa, encoded
from hookrace.stand_ins.pod_swapping.kubectl_image import KUBECTL_IMAGE
from hookrace.stand_ins.schedule import Delays

_STARTUP_DELAY_CONTAINER = "hookrace-startup-delay"
_COMPUTE_RESOURCES = ("cpu", "memory", "ephemeral-storage")


def default_replacements() -> Object:
    """Return the default stand-ins: "idle" keeps running, and "succeeds" exits immediately with status 0."""
    return {"idle": _toy_container("tolerant"), "succeeds": _toy_container("sleep", "0")}


def swap_instructions(
    install: Install, ca: GeneratorCa, delays: Delays, addresses: Mapping[str, str], *, has_workers: bool
) -> Object:
    """Return the webhook's instructions for an install. `addresses` has each supplied Service's IP, by DNS name."""
    added_servers = [
        f"{server.namespace}/{describe(server.workload)}"
        for server in install.servers
        if server.replaces_external_server
    ]
    return container_instructions(install.plan, ca, delays, addresses) | {
        # In these namespaces, a stand-in keeps the original container's resource requests and limits.
        "bounded": [namespace_of(obj) for obj in install.objects if _limits_compute_resources(obj)],
        # With worker nodes, pods keep their scheduling rules. The "outside" servers run on the control plane.
        "spread": {"outside": added_servers} if has_workers else {},
    }


def container_instructions(plan: Plan, ca: GeneratorCa, delays: Delays, addresses: Mapping[str, str]) -> Object:
    """Return each container's replacement, the init containers to insert first, and the images that really run."""
    containers = []
    for stand_in in plan.stand_ins:
        if replacement := _replacement(stand_in, ca, delays, addresses):
            workload, exact = stand_in.workload.obj, stand_in.runs_its_command
            instruction = _instruction(
                workload, stand_in.container, replacement | stand_in.container_fields, exact=exact
            )
            containers.append(instruction | {"volumes": stand_in.volumes, "labels": dict(stand_in.pod_labels)})
    first_init_containers = {}
    for server in plan.servers:
        # A real image has no option to start slowly, so an init container adds the delay.
        if server.runs_real_image and server.startup_delay:
            pause = _toy_container("sleep", f"{server.startup_delay:g}") | {"name": _STARTUP_DELAY_CONTAINER}
            first_init_containers[f"{server.namespace}/{describe(server.workload)}"] = pause
            containers.append(_instruction(server.workload, pause, pause, exact=False))
    real_images = {**plan.real_images, **{run_on_node: run_on_node for run_on_node in plan.real_images.values()}}
    return {"containers": containers, "first": first_init_containers, "real": real_images}


def _instruction(workload: Object, container: Object, replacement: Object, *, exact: bool) -> Object:
    """Return the instruction to replace one container.

    With `exact`, the instruction applies only if the container's image and command still match the manifest.
    """
    return {
        "namespace": namespace_of(workload),
        "owner": describe(workload),
        "name": container["name"],
        "written": [container.get("image", ""), container.get("command", []), container.get("args", [])],
        "exact": exact,
        "becomes": replacement,
        "volumes": [],
    }


def _replacement(stand_in: StandIn, ca: GeneratorCa, delays: Delays, addresses: Mapping[str, str]) -> Object:
    """Return the container that replaces the original container, or an empty dict to use a default stand-in."""
    if stand_in.kubectl_arguments:
        # The kubelet must expand no variable.
        arguments = [word.replace("$", "$$") for word in stand_in.kubectl_arguments]
        resources = {"requests": {"cpu": "10m", "memory": "32Mi"}}
        kubectl = {"image": KUBECTL_IMAGE, "command": ["kubectl"], "args": arguments, "resources": resources}
        return _toy_container("") | kubectl
    task: Object = {}
    if stand_in.certgen:
        task["certgen"] = _certgen_task(stand_in.certgen, ca, delays)
    if stand_in.certificate_writes:
        task |= {"keeps": _generator_task(stand_in.certificate_writes, ca, delays), "ends": stand_in.runs_to_completion}
    if stand_in.listeners:
        task |= {"serves": _serving_task(stand_in, ca, addresses), "flags": stand_in.flags}
    if task:
        # Compress and encode the task, so that the kubelet does not expand $(NAME) in it, and hookrace's redaction does
        # not mistake any of its words for a secret.
        return _toy_container("stand-in", encoded(zlib.compress(json.dumps(task).encode())))
    if stand_in.container_fields:
        default: Object = default_replacements()["succeeds" if stand_in.runs_to_completion else "idle"]
        return default
    return {}


def _serving_task(stand_in: StandIn, ca: GeneratorCa, addresses: Mapping[str, str]) -> dict[int, Object]:
    """Return, for each port, the folders that hold its certificate, or else the certificate and key themselves."""
    by_port = {}
    for listener in stand_in.listeners:
        pem = ""
        if not listener.certificate_folders:
            ips = [addresses[name] for name in listener.dns_names if name in addresses]
            data = ca.secret_data([*listener.dns_names, *ips])
            pem = (base64.b64decode(data["tls.crt"]) + base64.b64decode(data["tls.key"])).decode()
        by_port[listener.port] = {"paths": listener.certificate_folders, "pem": pem}
    return by_port


def _certgen_task(certgen: CertgenCommand, ca: GeneratorCa, delays: Delays) -> Object:
    data = ca.secret_data(certgen.hosts) if certgen.hosts else {}
    return {
        "lag": delays.certificate_seconds if certgen.hosts else delays.injection_seconds,
        "secret": _api_path(certgen.secret),
        "data": {certgen.keys[key]: content for key, content in data.items()},
        "ca_name": certgen.keys["ca.crt"],
        "patches": [_api_path(target) for target in certgen.patched_objects],
        "failure_policy": certgen.failure_policy,
        "patch_mode": certgen.patch_mode,
        "secret_type": certgen.secret_type,
    }


def _generator_task(certificate_writes: CertificateWrites, ca: GeneratorCa, delays: Delays) -> Object:
    """Return the Secrets and caBundles that the stand-in keeps filled, using its pod's ServiceAccount."""
    return {
        "ca": ca.bundle,
        "secret_lag": delays.certificate_seconds,
        "bundle_lag": delays.injection_seconds,
        "secrets": [
            {"path": _api_path(to_fill.secret), "data": ca.secret_data(to_fill.dns_names, to_fill.keys)}
            for to_fill in certificate_writes.secrets
        ],
        "bundles": [
            {"path": _api_path(bundle.holder), "webhooks": bundle.webhook_names}
            for bundle in certificate_writes.bundles
        ],
    }


def _limits_compute_resources(obj: Object) -> bool:
    """Return True for a LimitRange or ResourceQuota that restricts a pod's resource requests and limits."""
    if obj["kind"] not in ("LimitRange", "ResourceQuota"):
        return False
    quotas = dig(obj, "spec", "hard", default={})
    return bool(dig(obj, "spec", "limits")) or any(name.rpartition(".")[2] in _COMPUTE_RESOURCES for name in quotas)


def _api_path(obj: Object) -> str:
    root = "apis" if group_of(obj) else "api"
    scope = f"/namespaces/{namespace_of(obj)}" if namespace_of(obj) else ""
    return f"/{root}/{obj['apiVersion']}{scope}/{plural_of(obj['kind'])}/{name_of(obj)}"


def _toy_container(program: str, *arguments: str) -> Object:
    return toy.with_restricted_settings(toy.container("", program, *arguments))
