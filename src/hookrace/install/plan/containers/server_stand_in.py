"""Plans the stand-in for a container that serves webhooks.

The stand-in is the built-in sample webhook server (`toy`), with the real container's ports, kubelet probes and preStop
delay.
"""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from hookrace.core.kube import Object, dig
from hookrace.core.labels import STAND_IN_MOUNTS_FOLDER
from hookrace.install import toy
from hookrace.install.lifecycle_settings import pre_stop_seconds, shutdown_delay
from hookrace.install.plan.certificates.certificate_plan import CertificatePlan
from hookrace.install.plan.certificates.secret_mounts import secret_mounts
from hookrace.install.plan.containers.kubelet_probes import plan_probes
from hookrace.install.plan.model import FailingProbe, Listener, Overrides, StandIn
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.install.plan.wiring.serving_ports import ServingPort
from hookrace.manifests.manifest import Manifest


@dataclass(frozen=True)
class ServerStandIn:
    """The stand-in for a serving container, with its failing probes and its differences from the real container."""

    stand_in: StandIn
    failing_probes: Sequence[FailingProbe]
    changes: Sequence[str]  # For the user: how its probes and hooks differ from the real ones.


def plan_server_stand_in(
    manifest: Manifest, certificate_plans: Sequence[CertificatePlan], overrides: Overrides
) -> ServerStandIn:
    """Plan the stand-in for one container. `certificate_plans` has an entry for each of its serving ports."""
    serving_port = certificate_plans[0].serving_port
    listeners, volumes = _listeners_and_volumes(certificate_plans)
    probes = plan_probes(manifest, serving_port, [listener.port for listener in listeners], overrides)
    pre_stop, hook_changes = _pre_stop_hook(serving_port.container)

    fields: Object = dict(probes.probes)
    fields["volumeMounts"] = [{"name": volume["name"], "mountPath": f"/{volume['name']}"} for volume in volumes]
    if pre_stop:
        fields["lifecycle"] = {"preStop": pre_stop}
    delay = shutdown_delay(serving_port.container)
    serves_only_own_paths = namespaced_name(serving_port.workload.obj) in overrides.servers_limited_to_own_paths
    flags = toy.flags(
        mode="allow",
        tls_health_port=[port for port, scheme in probes.health_ports.items() if scheme == "HTTPS"],
        health_port=[port for port, scheme in probes.health_ports.items() if scheme != "HTTPS"],
        startup_delay=overrides.startup_delay_for(runs_real_image=False),
        shutdown_delay=f"{delay:g}" if delay else None,
        **(
            _paths_and_versions([certificate.serving_port for certificate in certificate_plans])
            if serves_only_own_paths
            else {}
        ),
    )
    stand_in = StandIn(
        serving_port.workload,
        serving_port.container,
        runs_to_completion=False,
        listeners=listeners,
        flags=tuple(flags),
        container_fields=fields,
        volumes=volumes,
    )
    return ServerStandIn(stand_in, probes.failing_probes, [*probes.changes, *hook_changes])


def _listeners_and_volumes(
    certificate_plans: Sequence[CertificatePlan],
) -> tuple[tuple[Listener, ...], tuple[Object, ...]]:
    """Return the ports that the stand-in listens on, and the volumes to add to its pod.

    The stand-in reads its certificate only from PEM files. So a volume is added for a Secret that the real program
    reads through the API, or of which it mounts only a keystore.
    """
    listeners, volumes = [], []
    for certificate in certificate_plans:
        serving_port, secret = certificate.serving_port, certificate.supply.secret_name
        mounts = [mount for mount in secret_mounts(serving_port) if mount.secret == secret]
        paths = [path for mount in mounts if not mount.selects_a_binary_key_file for path in mount.paths]
        if secret and not paths:
            name = f"hookrace-{serving_port.number}"
            volumes.append({"name": name, "secret": {"secretName": secret}})
            paths = [f"/{name}"]
        folders = tuple(STAND_IN_MOUNTS_FOLDER + posixpath.normpath(f"/{path.lstrip('/')}") for path in paths)
        listeners += [
            Listener(port, tuple(serving_port.hosts), folders)
            for port in (serving_port.number, *serving_port.undeclared_ports)
        ]
    return tuple(listeners), tuple(volumes)


def _paths_and_versions(serving_ports: Sequence[ServingPort]) -> dict[str, list[str]]:
    """Return the flags that limit the stand-in to the URL paths and review versions that its webhooks use."""
    paths, versions = set(), set()
    for serving_port in serving_ports:
        for client_config in serving_port.client_configs:
            if client_config.webhook_key:
                spec = client_config.webhook_spec
                paths.add(dig(client_config.fields, "service", "path") or "/")
                versions.update(spec.get("admissionReviewVersions") or spec.get("conversionReviewVersions", []))
    return {"path": sorted(paths), "review_version": sorted(versions)}


def _pre_stop_hook(container: Object) -> tuple[Object | None, list[str]]:
    """Return a preStop hook with the same duration as the real hook, and notes for the user on how the hooks differ."""
    changes = ["its postStart hook is not run"] if dig(container, "lifecycle", "postStart") else []
    hook = dig(container, "lifecycle", "preStop")
    if not hook:
        return None, changes
    if "sleep" in hook:
        return {"sleep": hook["sleep"]}, changes
    if seconds := pre_stop_seconds(container):
        changes.append(f"its preStop hook is replaced by a sleep of {seconds:g} s")
        return {"exec": {"command": [*toy.PROGRAM_COMMAND, "sleep", f"{seconds:g}"]}}, changes
    changes.append("its preStop hook is not run, because the hook's duration is unknown")
    return None, changes
