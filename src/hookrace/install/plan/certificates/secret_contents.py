"""Reads the certificate, private key and CA from a Secret, even if their data keys have nonstandard names."""

import base64
import re

from hookrace.core.kube import Object
from hookrace.core.unknown_values import is_unknown_value_in_base64
from hookrace.manifests.manifest import Document

STANDARD_KEYS = ("tls.crt", "tls.key", "ca.crt")
_CA_NAME = re.compile(r"\bca|_ca|root")


def secret_data(secret: Object) -> dict[str, str]:
    """Return `data` and `stringData` together, in base64."""
    data = dict(secret.get("data", {}))
    for key, text in secret.get("stringData", {}).items():
        data[key] = base64.b64encode(str(text).encode()).decode()
    return data


def is_encrypted(secret: Document | None) -> bool:
    """Return True if the input has the Secret, but with values that only the user's cluster can decrypt."""
    return secret is not None and any(map(is_unknown_value_in_base64, secret_data(secret.obj).values()))


def files_in(secret: Object) -> dict[str, str]:
    """Return the Secret's non-empty files in base64, under their own names and also under the STANDARD_KEYS."""
    files = {key: value for key, value in sorted(secret_data(secret).items()) if value}
    standard = {standard_key_for(key): value for key, value in files.items() if not _is_ca_private_key(key)}
    return standard | files


def standard_key_for(file_name: str) -> str:
    """Guess from a file's name which of the STANDARD_KEYS it corresponds to."""
    if "key" in file_name.lower():
        return "tls.key"
    return "ca.crt" if _CA_NAME.search(file_name.lower()) else "tls.crt"


def _is_ca_private_key(file_name: str) -> bool:
    return "key" in file_name.lower() and bool(_CA_NAME.search(file_name.lower()))
