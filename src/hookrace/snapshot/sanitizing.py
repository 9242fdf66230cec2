"""Removes secrets from the objects of a snapshot, because a snapshot may be committed or attached to a bug report."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from hookrace.core import labels
from hookrace.core.kube import CONFIGURATION_KINDS, Object, annotations_of, dig
from hookrace.install.lifecycle_settings import pre_stop_seconds, shutdown_delay
from hookrace.manifests.pod_templates import command_line, containers_of, is_workload, pod_spec_of, template_of
from hookrace.manifests.reading.cleaning import strip_server_fields
from hookrace.privacy import PrivateValues

_PLACEHOLDER = "left-out"
_KEPT_ANNOTATIONS = ("api-approved.kubernetes.io", "admissions.enforcer/disabled")
_KEPT_VOLUME_TYPES = {"secret", "configMap", "projected", "downwardAPI", "emptyDir"}
_PROBE_FIELDS = ("readinessProbe", "livenessProbe", "startupProbe")

_FLAG_WITH_VALUE = re.compile(r"""(?<!\S)(--?[a-z][a-z-]*)[= ]["']?([^\s"'-][^\s"']*)""")
_ADDRESS_FLAG = re.compile(r".*-(port|addr|address)")
_ADDRESS_VALUE = re.compile(r"([\d.]*:)?\d{1,5}")
_CERTIFICATE_FLAG = re.compile(r"--?([a-z]+-)*(tls|certs?|certificate|key|ca)(-[a-z]+)*")


def sanitize(obj: Object) -> Object:
    """Remove every field that `hookrace check` does not need from a live object, in place, and return the object."""
    strip_server_fields(obj)
    annotations = {key: value for key, value in annotations_of(obj).items() if key in _KEPT_ANNOTATIONS}
    if obj["kind"] in (*CONFIGURATION_KINDS, "CustomResourceDefinition"):
        annotations[labels.SNAPSHOT] = "true"
    obj["metadata"] = {key: obj["metadata"][key] for key in ("name", "namespace", "labels") if key in obj["metadata"]}
    if annotations:
        obj["metadata"]["annotations"] = annotations
    client_configs = [webhook["clientConfig"] for webhook in obj.get("webhooks", [])]
    client_configs.append(dig(obj, "spec", "conversion", "webhook", "clientConfig", default={}))
    for client_config in client_configs:
        if "url" in client_config:  # Keep only the host, because the URL's path may contain a token.
            client_config["url"] = f"https://{urlsplit(client_config['url']).netloc}/"
    if is_workload(obj):
        _sanitize_workload(obj)
    return obj


def _sanitize_workload(workload: Object) -> None:
    template, pod = template_of(workload), pod_spec_of(workload)
    template["metadata"] = {"labels": dig(template, "metadata", "labels", default={})}
    for claim in workload["spec"].get("volumeClaimTemplates", []):
        claim["metadata"] = {"name": claim["metadata"]["name"]}
    pod["volumes"] = [_sanitized_volume(volume) for volume in pod.get("volumes", [])]
    # The words in the workload's names, labels and mounts are safe to show, because the snapshot includes them anyway.
    safe_words = PrivateValues(public_words=PrivateValues.of_objects([workload]).public_words)
    for container in containers_of(pod):
        _sanitize_command(container, safe_words)
        _sanitize_probes_and_hooks(container, safe_words)
        for variable in container.get("env", []):
            variable.pop("value", None)


def _sanitized_volume(volume: Object) -> Object:
    return volume if volume.keys() & _KEPT_VOLUME_TYPES else {"name": volume["name"], "emptyDir": {}}


def _sanitize_command(container: Object, safe_words: PrivateValues) -> None:
    flags = list(_flags_to_keep(container, safe_words))
    for field in ("command", "args", "workingDir"):
        container.pop(field, None)
    if flags:
        container["args"] = flags


def _flags_to_keep(container: Object, safe_words: PrivateValues) -> Iterator[str]:
    """Yield the flags that say how long a server takes to stop, where it listens, and where its certificate is."""
    if (delay := shutdown_delay(container)) is not None:
        yield f"--shutdown-delay={delay:g}s"
    for flag, value in _FLAG_WITH_VALUE.findall(command_line(container)):
        is_address = _ADDRESS_FLAG.fullmatch(flag) and _ADDRESS_VALUE.fullmatch(value)
        is_certificate_path = _CERTIFICATE_FLAG.fullmatch(flag) and _is_harmless_path(value, safe_words)
        if is_address or is_certificate_path:
            yield f"{flag}={value}"


def _sanitize_probes_and_hooks(container: Object, safe_words: PrivateValues) -> None:
    """Remove commands, headers and query strings from probes and lifecycle hooks. A preStop delay becomes a `sleep`."""
    pause_seconds = pre_stop_seconds(container)
    handlers = {field: container[field] for field in _PROBE_FIELDS if field in container}
    handlers |= container.get("lifecycle", {})
    for name, handler in handlers.items():
        if http_get := dig(handler, "httpGet"):
            http_get.pop("httpHeaders", None)
            path = http_get.get("path", "/").partition("?")[0]
            http_get["path"] = path if _is_harmless_path(path, safe_words) else f"/{_PLACEHOLDER}"
        if exec_action := dig(handler, "exec"):
            is_pause = name == "preStop" and pause_seconds is not None
            exec_action["command"] = ["sleep", f"{pause_seconds:g}"] if is_pause else [_PLACEHOLDER]


def _is_harmless_path(text: str, safe_words: PrivateValues) -> bool:
    """Return True for a path that has only common words and `safe_words`. Any other path may contain a token."""
    return bool(re.fullmatch(r"/[\w./-]*", text)) and safe_words.is_public(text)
