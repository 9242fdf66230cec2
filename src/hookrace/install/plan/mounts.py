"""The Secrets that a server mounts, and which of them holds its certificate."""

import base64
import re
from dataclasses import dataclass

from hookrace.core.kube import Object, dig
from hookrace.install.plan.called_ports import Route
from hookrace.manifests.pod_templates import command_line, pod_of, secret_sources

_STANDARD_KEYS = ("tls.crt", "tls.key", "ca.crt")


@dataclass(frozen=True)
class Mount:
    secret: str
    volume: Object
    source: Object
    paths: list[str]  # in the serving container

    @property
    def is_optional(self) -> bool:
        return bool(self.source.get("optional"))


def mounts_of(route: Route) -> list[Mount]:
    mounted = route.container.get("volumeMounts", [])
    return [
        Mount(secret, volume, source, [each.get("mountPath", "") for each in mounted if each["name"] == volume["name"]])
        for volume in pod_of(route.workload.obj).get("volumes", [])
        for secret, source in secret_sources(volume)
    ]


def likeliest_secret(mounts: list[Mount], *, any_will_do: bool = False) -> str:
    def score(mount: Mount) -> int:
        words = " ".join([mount.secret, mount.volume["name"], *mount.paths]).lower()
        good = 2 * bool(re.search(r"cert|tls|ssl|pki", words)) + bool(re.search(r"webhook|admission|serving", words))
        return good + bool(mount.paths) - 2 * bool(re.search(r"metric|client|etcd|\bca\b", words))

    best = max(mounts, key=score, default=None)
    return best.secret if best and (score(best) >= 2 or (any_will_do and best.paths)) else ""


def files_in(secret: Object) -> dict[str, str]:
    """In base64, and also under cert-manager's names."""
    plain = {name: base64.b64encode(str(text).encode()).decode() for name, text in secret.get("stringData", {}).items()}
    held = {name: value for name, value in sorted({**secret.get("data", {}), **plain}.items()) if value}
    return {_role(name.lower()): value for name, value in held.items() if not _is_a_cas_key(name.lower())} | held


def extra_keys(route: Route, mounts: list[Mount], held: list[str]) -> dict[str, str]:
    """File names other than cert-manager's under which the server looks for its certificate."""
    said = " ".join([command_line(route.container), *(str(e.get("value")) for e in route.container.get("env", []))])
    names = list(held)
    for mount in mounts:
        items = dig(mount.source, "items", default=[])
        names += [str(dig(item, "key")) for item in items]
        if items:
            continue
        for path in mount.paths:
            names += re.findall(re.escape(path.rstrip("/")) + r"/([\w.-]+)", said)
        mounted = [each for each in route.container.get("volumeMounts", []) if each["name"] == mount.volume["name"]]
        names += [each["subPath"] for each in mounted if each.get("subPath")]
    return {name: _role(name.lower()) for name in names if name not in _STANDARD_KEYS}


def _role(name: str) -> str:
    if "key" in name:
        return "tls.key"
    return "ca.crt" if re.search(r"\bca|_ca|root", name) else "tls.crt"


def _is_a_cas_key(name: str) -> bool:
    return "key" in name and bool(re.search(r"\bca|_ca|root", name))
