"""What a snapshot keeps of an object. It may be committed or attached to a report, so values stay on the cluster."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from hookrace.core import labels
from hookrace.core.kube import CONFIGURATION_KINDS, Object, annotations_of, dig
from hookrace.install.lifecycle_settings import pre_stop_seconds, shutdown_delay
from hookrace.manifests.pod_templates import command_line, containers_of, is_workload, pod_of, template_of
from hookrace.manifests.reading.cleaning import strip_server_fields
from hookrace.privacy import PrivateValues

_LEFT_OUT = "left-out"
_ANNOTATIONS = ("api-approved.kubernetes.io", "admissions.enforcer/disabled")
_FLAG = re.compile(r"""(?<!\S)(--?[a-z][a-z-]*)[= ]["']?([^\s"'-][^\s"']*)""")
# The flags that tell where a server listens, and where it looks for its certificate.
_ADDRESS_FLAG = re.compile(r".*-(port|addr|address)")
_ADDRESS = re.compile(r"([\d.]*:)?\d{1,5}")
_CERTIFICATE_FLAG = re.compile(r"--?([a-z]+-)*(tls|certs?|certificate|key|ca)(-[a-z]+)*")


def reduced(obj: Object) -> Object:
    strip_server_fields(obj)
    kept = {key: each for key, each in annotations_of(obj).items() if key in _ANNOTATIONS}
    if obj["kind"] in (*CONFIGURATION_KINDS, "CustomResourceDefinition"):
        kept[labels.SNAPSHOT] = "true"
    metadata = {key: obj["metadata"][key] for key in ("name", "namespace", "labels") if key in obj["metadata"]}
    obj["metadata"] = metadata | ({"annotations": kept} if kept else {})
    clients = [each["clientConfig"] for each in obj.get("webhooks", [])]
    for client in (*clients, dig(obj, "spec", "conversion", "webhook", "clientConfig", default={})):
        if "url" in client:  # its path may hold a token
            client["url"] = f"https://{urlsplit(client['url']).netloc}/"
    if is_workload(obj):
        _reduce_pod(obj)
    return obj


def _reduce_pod(workload: Object) -> None:
    template, pod = template_of(workload), pod_of(workload)
    template["metadata"] = {"labels": dig(template, "metadata", "labels", default={})}
    for claim in workload["spec"].get("volumeClaimTemplates", []):
        claim["metadata"] = {"name": claim["metadata"]["name"]}
    local = ("secret", "configMap", "projected", "downwardAPI", "emptyDir")
    pod["volumes"] = [
        each if each.keys() & set(local) else {"name": each["name"], "emptyDir": {}} for each in pod.get("volumes", [])
    ]
    public = PrivateValues(public_words=PrivateValues.of_objects([workload]).public_words)
    for container in containers_of(pod):
        _reduce_container(container, public)


def _reduce_container(container: Object, public: PrivateValues) -> None:
    for variable in container.get("env", []):
        variable.pop("value", None)
    flags = list(_flags_that_matter(container, public))
    for field in ("command", "args", "workingDir"):
        container.pop(field, None)
    container.update({"args": flags} if flags else {})
    seconds = pre_stop_seconds(container)
    probes = [container[each] for each in container.keys() & {"readinessProbe", "livenessProbe", "startupProbe"}]
    for action in (*probes, *container.get("lifecycle", {}).values()):
        if get := dig(action, "httpGet"):
            get.pop("httpHeaders", None)
            path = get.get("path", "/").partition("?")[0]
            get["path"] = path if _is_a_plain_path(path, public) else f"/{_LEFT_OUT}"
        if run := dig(action, "exec"):
            is_a_pause = seconds is not None and action is dig(container, "lifecycle", "preStop")
            run["command"] = ["sleep", f"{seconds:g}"] if is_a_pause else [_LEFT_OUT]


def _flags_that_matter(container: Object, public: PrivateValues) -> Iterator[str]:
    """Only those that `check` acts on."""
    if (delay := shutdown_delay(container)) is not None:
        yield f"--shutdown-delay={delay:g}s"
    for flag, value in _FLAG.findall(command_line(container)):
        is_a_port = _ADDRESS_FLAG.fullmatch(flag) and _ADDRESS.fullmatch(value)
        if is_a_port or (_CERTIFICATE_FLAG.fullmatch(flag) and _is_a_plain_path(value, public)):
            yield f"{flag}={value}"


def _is_a_plain_path(text: str, public: PrivateValues) -> bool:
    """A path may hold a token, so it stays only if its words are everyday ones, or the snapshot has them anyway."""
    return bool(re.fullmatch(r"/[\w./-]*", text)) and public.is_public(text)
