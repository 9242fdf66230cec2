"""Lists the Secrets that a server mounts, and guesses which of them holds its certificate."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hookrace.core.kube import Object, dig
from hookrace.install.plan.certificates.secret_contents import STANDARD_KEYS, standard_key_for
from hookrace.install.plan.wiring.serving_ports import ServingPort
from hookrace.manifests.pod_templates import command_line, pod_spec_of, secret_sources

_MIN_SERVING_SECRET_SCORE = 2  # See _serving_certificate_score. Being mounted is not enough.
_BINARY_KEY_FILE_SUFFIXES = (".p12", ".pfx", ".jks", "key.der")


@dataclass(frozen=True)
class SecretMount:
    """A Secret in one of the pod's volumes."""

    secret: str
    volume_name: str
    source: Object  # The part of the volume that names the Secret.
    volume_mounts: Sequence[Object]  # The serving container's volumeMounts for this volume. May be empty.

    @property
    def paths(self) -> list[str]:
        return [volume_mount.get("mountPath", "") for volume_mount in self.volume_mounts]

    @property
    def selected_keys(self) -> list[str]:
        """Return the Secret's keys that `items` or `subPath` limit the mount to. Empty if all keys are mounted."""
        if items := dig(self.source, "items"):
            return [str(dig(item, "key")) for item in items]
        return [volume_mount["subPath"] for volume_mount in self.volume_mounts if volume_mount.get("subPath")]

    @property
    def selects_a_binary_key_file(self) -> bool:
        """Return True if the server reads its private key from a file that is not PEM, such as a Java keystore."""
        return any(key.endswith(_BINARY_KEY_FILE_SUFFIXES) and "trust" not in key for key in self.selected_keys)

    @property
    def is_optional(self) -> bool:
        return bool(self.source.get("optional"))


def secret_mounts(serving_port: ServingPort) -> list[SecretMount]:
    mounts = []
    for volume in pod_spec_of(serving_port.workload.obj).get("volumes", []):
        for secret, source in secret_sources(volume):
            volume_mounts = [
                entry for entry in serving_port.container.get("volumeMounts", []) if entry["name"] == volume["name"]
            ]
            mounts.append(SecretMount(secret, volume["name"], source, tuple(volume_mounts)))
    return mounts


def likeliest_serving_secret(mounts: Sequence[SecretMount], *, accept_any_mounted: bool = False) -> str:
    """Return the Secret whose name, volume name and mount path best suggest a serving certificate, or "" if none do."""
    best = max(mounts, key=_serving_certificate_score, default=None)
    if best and (_serving_certificate_score(best) >= _MIN_SERVING_SECRET_SCORE or (accept_any_mounted and best.paths)):
        return best.secret
    return ""


def is_optional_mount(mounts: Sequence[SecretMount], secret: str) -> bool:
    return any(mount.is_optional for mount in mounts if mount.secret == secret)


def nonstandard_keys(serving_port: ServingPort, secret: str, existing_keys: Sequence[str]) -> dict[str, str]:
    """Map each nonstandard file name that the server expects in its Secret to tls.crt, tls.key or ca.crt."""
    values = [str(variable.get("value")) for variable in serving_port.container.get("env", [])]
    settings = " ".join([command_line(serving_port.container), *values])
    names = list(existing_keys)
    for mount in secret_mounts(serving_port):
        if mount.secret != secret:
            continue
        if not dig(mount.source, "items"):
            for path in mount.paths:
                names += re.findall(re.escape(path.rstrip("/")) + r"/([\w.-]+)", settings)
        names += mount.selected_keys
    return {name: standard_key_for(name) for name in names if name not in STANDARD_KEYS}


def _serving_certificate_score(mount: SecretMount) -> int:
    names = " ".join([mount.secret, mount.volume_name, *mount.paths]).lower()
    score = 1 if mount.paths else 0
    if re.search(r"cert|tls|ssl|pki", names):
        score += 2
    if re.search(r"webhook|admission|serving", names):
        score += 1
    if re.search(r"metric|client|etcd|\bca\b", names):
        score -= 2
    return score
