"""The HTTP connection to an API server. Tests put an in-memory server in its place."""

from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

import urllib3

from hookrace.cluster import endpoint
from hookrace.core.errors import MachineError

HttpTimeout = float | urllib3.Timeout


class Transport(Protocol):
    """Sends one request to the API server. It never retries, and returns an error status as a normal response."""

    def send(
        self,
        method: str,
        url: str,
        body: str | None,
        headers: urllib3.HTTPHeaderDict,
        timeout: HttpTimeout,
        stream: bool,
    ) -> urllib3.BaseHTTPResponse:
        """Send a request to `url`, which is a path and a query. With `stream`, leave the response's body unread."""


class HttpTransport:
    """Connects to the API server that a kubeconfig names, and never through a proxy."""

    def __init__(self, kubeconfig: Path) -> None:
        # Imported here because the import takes half a second.
        from kubernetes.client import Configuration
        from kubernetes.client.rest import RESTClientObject
        from kubernetes.config import load_kube_config

        configuration = Configuration()
        try:
            load_kube_config(str(kubeconfig), client_configuration=configuration, temp_file_path=str(kubeconfig.parent))
        except Exception as error:  # A damaged kubeconfig can raise many types of exception.
            raise MachineError(f"cannot read {kubeconfig}: {error}") from error
        configuration.proxy = None
        configuration.retries = False
        configuration.connection_pool_maxsize = 64
        self._connections: urllib3.PoolManager = RESTClientObject(configuration).pool_manager
        self._host: str = configuration.host
        if bridge := endpoint.bridge_address(urlsplit(self._host).hostname or ""):
            self._connections.connection_pool_kw["source_address"] = (bridge, 0)

    def send(
        self,
        method: str,
        url: str,
        body: str | None,
        headers: urllib3.HTTPHeaderDict,
        timeout: HttpTimeout,
        stream: bool,
    ) -> urllib3.BaseHTTPResponse:
        return self._connections.request(
            method, self._host + url, body=body, headers=headers, timeout=timeout, preload_content=not stream
        )
