"""Plans the stand-in for a container that serves webhooks.

The stand-in is the built-in sample webhook server (`toy`), with the real container's ports, kubelet probes and preStop
delay.
"""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from hookrace.core.kube import Object, dig
from hookrace.core.labels import MOUNTS
from hookrace.install import toy
from hookrace.install.lifecycle_settings import pre_stop_seconds, shutdown_delay
from hookrace.install.plan.certificates.route_certificate import RouteCertificate
from hookrace.install.plan.certificates.secret_mounts import secret_mounts
from hookrace.install.plan.containers.kubelet_probes import plan_probes
from hookrace.install.plan.model import FailingProbe, Listener, Overrides, StandIn
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.install.plan.wiring.routes import Route
from hookrace.manifests.manifest import Manifest


@dataclass(frozen=True)
class ServerStandIn:
    """The stand-in for a serving container, with its failing probes and its differences from the real container."""

    stand_in: StandIn
    failing_probes: Sequence[FailingProbe]
    changes: Sequence[str]  # For the user: how its probes and hooks differ from the real ones.


def plan_server_stand_in(manifest: Manifest, served: Sequence[RouteCertificate], overrides: Overrides) -> ServerStandIn:
    """Plan the stand-in for one container. `served` has an entry for each port of the container that is called."""
    route = served[0].route
    listeners, volumes = _listeners_and_volumes(served)
    probes = plan_probes(manifest, route, [listener.port for listener in listeners], overrides)
    pre_stop, hook_changes = _pre_stop_hook(route.container)

    fields: Object = dict(probes.probes)
    fields["volumeMounts"] = [{"name": volume["name"], "mountPath": f"/{volume['name']}"} for volume in volumes]
    if pre_stop:
        fields["lifecycle"] = {"preStop": pre_stop}
    delay = shutdown_delay(route.container)
    serves_only_own_paths = namespaced_name(route.workload.obj) in overrides.servers_limited_to_own_paths
    flags = toy.flags(
        mode="allow",
        tls_health_port=[port for port, scheme in probes.health_ports.items() if scheme == "HTTPS"],
        health_port=[port for port, scheme in probes.health_ports.items() if scheme != "HTTPS"],
        startup_delay=overrides.delay_for(real=False),
        shutdown_delay=f"{delay:g}" if delay else None,
        **(_paths_and_versions([certificate.route for certificate in served]) if serves_only_own_paths else {}),
    )
    stand_in = StandIn(route.workload, route.container, False, listeners, tuple(flags), fields, volumes)
    return ServerStandIn(stand_in, probes.failing, [*probes.changes, *hook_changes])


def _listeners_and_volumes(served: Sequence[RouteCertificate]) -> tuple[tuple[Listener, ...], tuple[Object, ...]]:
    """Return the ports that the stand-in listens on, and the volumes to add to its pod.

    The stand-in reads its certificate only from files, so a volume is added for a Secret that the real program reads
    through the API.
    """
    listeners, volumes = [], []
    for certificate in served:
        route, secret = certificate.route, certificate.credentials.secret
        paths = [path for mount in secret_mounts(route) if mount.secret == secret for path in mount.paths]
        if secret and not paths:
            name = f"hookrace-{route.port}"
            volumes.append({"name": name, "secret": {"secretName": secret}})
            paths = [f"/{name}"]
        folders = tuple(MOUNTS + posixpath.normpath(f"/{path.lstrip('/')}") for path in paths)
        listeners += [Listener(port, tuple(route.hosts), folders) for port in (route.port, *route.undeclared_ports)]
    return tuple(listeners), tuple(volumes)


def _paths_and_versions(routes: Sequence[Route]) -> dict[str, list[str]]:
    """Return the flags that limit the stand-in to the URL paths and review versions that its webhooks use."""
    paths, versions = set(), set()
    for route in routes:
        for caller in route.callers:
            if caller.key:
                spec = caller.spec
                paths.add(dig(caller.client_config, "service", "path") or "/")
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
        return {"exec": {"command": [*toy.RUN, "sleep", f"{seconds:g}"]}}, changes
    changes.append("its preStop hook is not run, because the hook's duration is unknown")
    return None, changes
