"""A minimal client for the API server, which uses the pod's service account."""

import http.client
import json
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_TIMEOUT = 40


def own_namespace() -> str:
    return (_ACCOUNT / "namespace").read_text()


@cache
def _context() -> ssl.SSLContext:
    return ssl.create_default_context(cafile=_ACCOUNT / "ca.crt")


@contextmanager
def _response(
    method: str, path: str, body: object, headers: dict[str, str] | None
) -> Iterator[http.client.HTTPResponse]:
    connection = http.client.HTTPSConnection(
        os.environ["KUBERNETES_SERVICE_HOST"],
        int(os.environ["KUBERNETES_SERVICE_PORT"]),
        context=_context(),
        timeout=_TIMEOUT,
    )
    token = (_ACCOUNT / "token").read_text()
    usual = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "User-Agent": "stand-in"}
    try:
        connection.request(method, path, None if body is None else json.dumps(body), usual | (headers or {}))
        yield connection.getresponse()
    finally:
        connection.close()


def call(
    method: str, path: str, body: object = None, headers: dict[str, str] | None = None
) -> tuple[int, dict[str, Any]]:
    with _response(method, path, body, headers) as response:
        return response.status, json.loads(response.read())


def changes(path: str, headers: dict[str, str]) -> Iterator[None]:
    """Watch one object. Yield once as the watch begins, and then for each change. Yield nothing if it is refused."""
    collection, _, name = path.rpartition("/")
    query = f"watch=1&fieldSelector=metadata.name%3D{name}&timeoutSeconds={_TIMEOUT - 10}"
    with _response("GET", f"{collection}?{query}", None, headers) as response:
        if response.status == 200:
            yield
            for _line in response:
                yield


def answers_on_loopback(port: int) -> bool:
    """Return True if the API server answers on loopback. Its sidecars have no service account to ask with."""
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
