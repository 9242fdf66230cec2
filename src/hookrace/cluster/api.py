"""The API server. Objects are plain dictionaries, and nothing is retried behind the caller's back."""

import copy
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode

import urllib3

from hookrace.errors import HookraceError, MachineError
from hookrace.kube import Object, name_of, namespace_of

MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
# The API server gives up on a write after 34 s.
_TIMEOUT = urllib3.Timeout(connect=15, read=40)


class Unreachable(MachineError):
    pass


class Refused(HookraceError):
    """The API server answered a request with an error."""

    def __init__(self, code: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.code, self.reason, self.message = code, reason, message

    @property
    def by_webhook(self) -> bool:
        return is_call_failure(self.message) or "denied the request" in self.message


def is_call_failure(message: str) -> bool:
    return "failed calling webhook" in message or "conversion webhook for" in message


class UnknownKind(Refused):
    def __init__(self, api_version: str, kind: str) -> None:
        super().__init__(404, "NotFound", f"the cluster serves no kind {kind} in {api_version}")


@dataclass(frozen=True)
class Answer:
    body: bytes
    warnings: list[str]

    @property
    def obj(self) -> Object:
        parsed: Object = json.loads(self.body)
        return parsed


def reference(api_version: str, kind: str, name: str = "", namespace: str = "") -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}}


class Api:
    def __init__(self, kubeconfig: Path) -> None:
        # Imported here because it takes half a second.
        from kubernetes.client import Configuration
        from kubernetes.client.rest import RESTClientObject
        from kubernetes.config import load_kube_config

        settings = Configuration()
        try:
            load_kube_config(str(kubeconfig), client_configuration=settings, temp_file_path=str(kubeconfig.parent))
        except Exception as error:  # a damaged file fails in many ways
            raise MachineError(f"cannot read {kubeconfig}: {error}") from error
        settings.proxy, settings.retries, settings.connection_pool_maxsize = None, False, 64
        self._pool: urllib3.PoolManager = RESTClientObject(settings).pool_manager
        self._host: str = settings.host
        self._resources: dict[tuple[str, str], Object] = {}
        self.agent = "hookrace"

    def as_agent(self, agent: str) -> Self:
        """The same connections under another User-Agent, by which the audit log tells callers apart."""
        other = copy.copy(self)
        other.agent = agent
        return other

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Answer:
        response = self._open(method, path, body, query, headers, timeout or _TIMEOUT, preload=True)
        return Answer(response.data, response.headers.getlist("Warning"))

    def watch(self, path: str, resource_version: str) -> Iterator[Object]:
        """Connects at once, and then yields changes until the server ends the watch."""
        query = {"watch": 1, "resourceVersion": resource_version, "allowWatchBookmarks": "true", "timeoutSeconds": 300}
        response = self._open("GET", path, None, query, None, urllib3.Timeout(connect=15, read=330), preload=False)
        return _changes(response, path)

    def resource(self, api_version: str, kind: str) -> Object:
        if (api_version, kind) not in self._resources:
            try:
                self._discover(api_version)
            except Refused as refusal:
                raise UnknownKind(api_version, kind) from refusal
        if (api_version, kind) not in self._resources:
            raise UnknownKind(api_version, kind)
        return self._resources[api_version, kind]

    def namespaced_kinds(self) -> list[Object]:
        """A reference to each kind that a namespace can hold."""
        groups = [each["preferredVersion"]["groupVersion"] for each in self.request("GET", "/apis").obj["groups"]]
        return [
            reference(api_version, each["kind"])
            for api_version in ["v1", *groups]
            for each in self._discover(api_version)
            if each["namespaced"] and "deletecollection" in each["verbs"]
        ]

    def collection(self, obj: Object) -> str:
        resource = self.resource(obj["apiVersion"], obj["kind"])
        scope = f"/namespaces/{namespace_of(obj)}" if resource["namespaced"] and namespace_of(obj) else ""
        return f"{_prefix(obj['apiVersion'])}{scope}/{resource['name']}"

    def path(self, obj: Object, subresource: str = "") -> str:
        return f"{self.collection(obj)}/{quote(name_of(obj))}/{subresource}".rstrip("/")

    def get(self, obj: Object) -> Object:
        return self.request("GET", self.path(obj)).obj

    def find(self, obj: Object) -> Object | None:
        try:
            return self.get(obj)
        except Refused as refusal:
            if refusal.code != 404:
                raise
        return None

    def items(self, like: Object, selector: str = "") -> list[Object]:
        found = self.request("GET", self.collection(like), query={"labelSelector": selector}).obj["items"]
        return [{"apiVersion": like["apiVersion"], "kind": like["kind"], **each} for each in found]

    def create(self, obj: Object, *, dry_run: bool = False) -> Answer:
        return self.request("POST", self.collection(obj), obj, query=_options(dry_run))

    def apply(self, obj: Object, *, manager: str = "hookrace", force: bool = True) -> Answer:
        query = {"fieldManager": manager, "force": str(force).lower()}
        return self.request("PATCH", self.path(obj), obj, query=query, headers={"Content-Type": APPLY_PATCH})

    def update(self, obj: Object, *, manager: str) -> Answer:
        return self.request("PUT", self.path(obj), obj, query={"fieldManager": manager})

    def patch(self, obj: Object, changes: Object, *, subresource: str = "", dry_run: bool = False) -> Answer:
        path = self.path(obj, subresource)
        return self.request("PATCH", path, changes, query=_options(dry_run), headers={"Content-Type": MERGE_PATCH})

    def delete(self, obj: Object, *, dry_run: bool = False) -> None:
        """Deleting what is already gone is no error."""
        try:
            self.request("DELETE", self.path(obj), query={"propagationPolicy": "Background", **_options(dry_run)})
        except Refused as refusal:
            if refusal.code != 404:
                raise

    def is_ready(self) -> bool:
        try:
            self.request("GET", "/readyz", timeout=5)
        except (Unreachable, Refused):
            return False
        return True

    def _discover(self, api_version: str) -> list[Object]:
        served = [
            each for each in self.request("GET", _prefix(api_version)).obj["resources"] if "/" not in each["name"]
        ]
        self._resources.update({(api_version, each["kind"]): each for each in served})
        return served

    def _open(
        self,
        method: str,
        path: str,
        body: object,
        query: Mapping[str, object] | None,
        headers: Mapping[str, str] | None,
        timeout: Any,
        preload: bool,
    ) -> urllib3.BaseHTTPResponse:
        try:
            response = self._pool.request(
                method,
                f"{self._host}{path}?{urlencode(query or {})}",
                body=None if body is None else json.dumps(body),
                headers={"User-Agent": self.agent, "Content-Type": "application/json", **(headers or {})},
                timeout=timeout,
                preload_content=preload,
            )
            if response.status >= 400:
                raise _refusal(response.status, response.data)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise Unreachable(f"the API server does not answer: {error}") from error
        return response


def _changes(response: urllib3.BaseHTTPResponse, path: str) -> Iterator[Object]:
    try:
        pending = b""
        for chunk in response.stream(None):
            *lines, pending = (pending + chunk).split(b"\n")
            yield from map(json.loads, lines)
    except (urllib3.exceptions.HTTPError, OSError) as error:
        raise Unreachable(f"the watch on {path} dropped: {error}") from error
    finally:
        response.close()


def _prefix(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def _options(dry_run: bool) -> dict[str, str]:
    return {"dryRun": "All"} if dry_run else {}


def _refusal(code: int, body: bytes) -> Refused:
    try:
        status = json.loads(body)
        return Refused(code, status.get("reason", ""), status.get("message", ""))
    except ValueError:
        return Refused(code, "", body.decode(errors="replace").strip())
