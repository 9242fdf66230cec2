"""A minimal client for the Kubernetes API that authenticates with the pod's ServiceAccount."""

import http.client
import json
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

_SERVICE_ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_TIMEOUT_SECONDS = 40


def own_namespace() -> str:
    return (_SERVICE_ACCOUNT_FOLDER / "namespace").read_text()


@cache
def _ssl_context() -> ssl.SSLContext:
    return ssl.create_default_context(cafile=_SERVICE_ACCOUNT_FOLDER / "ca.crt")


@contextmanager
def _response(
    method: str, path: str, body: object, headers: dict[str, str] | None
) -> Iterator[http.client.HTTPResponse]:
    connection = http.client.HTTPSConnection(
        os.environ["KUBERNETES_SERVICE_HOST"],
        int(os.environ["KUBERNETES_SERVICE_PORT"]),
        context=_ssl_context(),
        timeout=_TIMEOUT_SECONDS,
    )
    token = (_SERVICE_ACCOUNT_FOLDER / "token").read_text()
    default_headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "User-Agent": "stand-in"}
    try:
        connection.request(method, path, None if body is None else json.dumps(body), default_headers | (headers or {}))
        yield connection.getresponse()
    finally:
        connection.close()


def call(
    method: str, path: str, body: object = None, headers: dict[str, str] | None = None
) -> tuple[int, dict[str, Any]]:
    with _response(method, path, body, headers) as response:
        return response.status, json.loads(response.read())


def changes(path: str, headers: dict[str, str]) -> Iterator[None]:
    """Watch one object. Yield once when the watch starts and once per change, or never if the watch is rejected."""
    collection, _, name = path.rpartition("/")
    query = f"watch=1&fieldSelector=metadata.name%3D{name}&timeoutSeconds={_TIMEOUT_SECONDS - 10}"
    with _response("GET", f"{collection}?{query}", None, headers) as response:
        if response.status == 200:
            yield
            for _line in response:
                yield


def api_server_answers_on_loopback(port: int) -> bool:
    """Return True if the API server answers on 127.0.0.1. Uses no credentials, because a static pod has none."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = http.client.HTTPSConnection("127.0.0.1", port, context=context, timeout=2)
    try:
        connection.request("GET", "/version")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
