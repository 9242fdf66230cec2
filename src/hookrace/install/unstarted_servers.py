"""The workloads that do not run here, although the input shows that they serve webhooks."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe, labels_of, name_of, namespace_of
from hookrace.install.plan import Server
from hookrace.install.plan.called_ports import host_of
from hookrace.manifests.manifest import Document, Manifest, Webhook
from hookrace.manifests.pod_templates import SERVING_KINDS, containers_of, is_workload, pod_of, template_of
from hookrace.manifests.rbac import Account
from hookrace.manifests.routing import tcp_ports

_FOR_WEBHOOKS = re.compile(r"webhook|admission")
_RUN_IT = (
    "Run it for real, with --pull or --image. Or give the configurations of a cluster where it runs "
    "with --registered FILE."
)


class Parked(NamedTuple):
    workload: Document
    why: str  # it is taken for a server
    fix: str


def parked_servers(manifest: Manifest, servers: Sequence[Server], real_images: Collection[str]) -> list[Parked]:
    serving = {each.ref for each in servers}
    workloads = [each for each in manifest.documents if is_workload(each.obj)]
    # Its permissions then say nothing of the others that run under the same account.
    accounts = {_account(each.obj) for each in workloads if each.ref in serving}
    keys = {each.key for each in manifest.webhooks}
    elsewhere = [manifest.webhook(key) for each in servers if each.added for key in each.webhooks if key in keys]
    found = []
    for each in workloads:
        runs = each.ref in serving or all(one.get("image") in real_images for one in containers_of(pod_of(each.obj)))
        if runs or each.obj["kind"] in ("Job", "CronJob") or each.hooks:
            continue
        services = list(_services_of(manifest, each.obj))
        if called := next((one for one in elsewhere if any(_calls(one, service) for service in services)), None):
            fix = "Call it by clientConfig.service, and run it as a Deployment, a StatefulSet or a DaemonSet."
            found.append(Parked(each, f"{called.name} calls its Service", fix))
        elif (
            services
            and _account(each.obj) not in accounts
            and (why := _registers(manifest.around(each), each.obj, services))
        ):
            found.append(Parked(each, why, _RUN_IT))
    return found


def _account(workload: Object) -> tuple[str, str]:
    pod = pod_of(workload)
    return namespace_of(workload), pod.get("serviceAccountName") or pod.get("serviceAccount") or "default"


def _services_of(manifest: Manifest, workload: Object) -> Iterator[Object]:
    labels = labels_of(template_of(workload)).items()
    for each in manifest.of_kind("Service"):
        selector = each.obj["spec"].get("selector")
        if selector and namespace_of(each.obj) == namespace_of(workload) and selector.items() <= labels:
            yield each.obj


def _calls(webhook: Webhook, service: Object) -> bool:
    if ref := webhook.service:
        return (ref.namespace, ref.name) == (namespace_of(service), name_of(service))
    name = f"{name_of(service)}.{namespace_of(service)}"
    return host_of(webhook.url).partition(":")[0] in (name, f"{name}.svc", f"{name}.svc.cluster.local")


def _registers(manifest: Manifest, workload: Object, services: list[Object]) -> str:
    """Controllers that only fill in a caBundle may update configurations too, so that alone says nothing."""
    if workload["kind"] not in SERVING_KINDS:
        return ""
    ports = [port for each in services for port in tcp_ports(each["spec"])]
    names = [*map(name_of, services), *(str(port.get(field)) for port in ports for field in ("name", "targetPort"))]
    is_named_so = any(map(_FOR_WEBHOOKS.search, names))
    # A rule that lists names allows no creation.
    account = Account.of(manifest, workload)
    creating = [each for each in account.rules_on_configurations("create") if not each.get("resourceNames")]
    if any("*" not in each["resources"] for each in creating) or (creating and is_named_so):
        return "it has a Service, and may create webhook configurations"
    empty = [each for each in manifest.of_kind(*CONFIGURATION_KINDS) if not each.obj.get("webhooks")]
    has_tls = is_named_so or any(each["port"] == 443 for each in ports)
    if empty and has_tls and account.rules_on_configurations("update", "patch"):
        return f"it has a Service, and may fill the empty {describe(empty[0].obj)}"
    return ""
