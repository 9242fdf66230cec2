"""A client for the Kubernetes API, with objects as plain dictionaries.

It retries a request only while the API server itself is overloaded or broken. Any other error response is raised.
"""

import copy
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self
from urllib.parse import quote, urlencode

import urllib3

from hookrace.cluster import api_retries
from hookrace.cluster.liveness import ControlPlaneLiveness
from hookrace.cluster.transport import HttpTimeout, Transport
from hookrace.core import clock
from hookrace.core.error_classifier import ClassifiedError, classify_error
from hookrace.core.errors import HookraceError, MachineError
from hookrace.core.kube import Object, dig, name_of, namespace_of, reference

MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
# The read timeout is longer than the 34 s after which the API server itself gives up on a write.
_TIMEOUT = urllib3.Timeout(connect=15, read=40)
_WATCH_TIMEOUT = urllib3.Timeout(connect=15, read=330)  # longer than the timeoutSeconds of a watch
_CONNECTION_ERRORS = (urllib3.exceptions.HTTPError, OSError)


class ApiUnreachable(MachineError):
    """No response came from the API server."""


class ApiUnavailable(ApiUnreachable):
    """The API server still reported that it is overloaded or broken after all retries."""


class RequestRefused(HookraceError):
    """The API server answered a request with an error. The fields come from the Status object in the response."""

    def __init__(self, code: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.message = message

    @property
    def classified(self) -> ClassifiedError:
        return classify_error(self.message)

    @property
    def is_caused_by_webhook(self) -> bool:
        """True if a webhook denied the request, or could not be called."""
        return self.classified.is_caused_by_webhook


class UnknownKind(RequestRefused):
    """The API server's discovery does not list a kind."""

    def __init__(self, api_version: str, kind: str) -> None:
        super().__init__(404, "NotFound", f"the cluster serves no kind {kind} in {api_version}")
        self.api_version = api_version
        self.kind = kind


@dataclass(frozen=True)
class ApiResponse:
    """A successful response, with its Warning headers."""

    body: bytes
    warnings: list[str]

    @property
    def obj(self) -> Object:
        parsed: Object = json.loads(self.body)
        return parsed


class Api:
    """Sends requests to one cluster.

    Methods such as `get` and `delete` read only the apiVersion, kind, namespace and name of their `obj` argument, so
    the result of `reference()` is enough for them.
    """

    def __init__(self, transport: Transport, liveness: ControlPlaneLiveness | None = None) -> None:
        self._transport = transport
        self._liveness = liveness or ControlPlaneLiveness()
        self._resources: dict[tuple[str, str], Object] = {}  # the cached APIResources, by apiVersion and kind
        self._extra_headers: list[tuple[str, str]] = []
        self.agent = "hookrace"

    def with_user_agent(self, agent: str) -> Self:
        """Return a client that shares the connections but has another User-Agent, to identify it in the audit log."""
        client = copy.copy(self)
        client.agent = agent
        return client

    def with_headers(self, *headers: tuple[str, str]) -> Self:
        """Return a client that shares the connections and also sends these headers. A header name may be repeated."""
        client = copy.copy(self)
        client._extra_headers = [*self._extra_headers, *headers]
        return client

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
        retry: bool = True,
    ) -> ApiResponse:
        """Send a request. With retry=False, which suits callers that poll, every error response is raised at once."""
        send = partial(self._send, method, path, body, query, headers, timeout or _TIMEOUT, stream=False)
        response = _send_with_retries(send, method, path, timeout) if retry else send()
        if response.status >= 400:
            raise _error_in(response)
        return ApiResponse(response.data, response.headers.getlist("Warning"))

    def watch(self, path: str, resource_version: str) -> Iterator[Object]:
        """Connect at once, and return an iterator of watch events that lasts until the server ends the watch."""
        query = {"watch": 1, "resourceVersion": resource_version, "allowWatchBookmarks": "true", "timeoutSeconds": 300}
        send = partial(self._send, "GET", path, None, query, None, _WATCH_TIMEOUT, stream=True)
        return self._watch_events(_send_with_retries(send, "GET", path, None), path)

    def api_resource(self, api_version: str, kind: str) -> Object:
        """Return discovery's APIResource for a kind, or raise UnknownKind."""
        if (api_version, kind) not in self._resources:
            try:
                self._discover(api_version)
            except RequestRefused as error:
                if error.code == 404:
                    raise UnknownKind(api_version, kind) from error
                raise MachineError(f"API discovery failed for {api_version}: {error}") from error
        if (api_version, kind) not in self._resources:
            raise UnknownKind(api_version, kind)
        return self._resources[api_version, kind]

    def namespaced_kinds(self) -> list[Object]:
        """Return a reference to each namespaced kind whose objects can be deleted as a collection."""
        return self._kinds(namespaced=True, verbs={"deletecollection"})

    def cluster_scoped_kinds(self) -> list[Object]:
        """Return a reference to each cluster-scoped kind whose objects can be listed and deleted."""
        return self._kinds(namespaced=False, verbs={"list", "delete"})

    def collection_path(self, obj: Object) -> str:
        """Return the API path for objects of this kind in the object's namespace, or else in all namespaces."""
        resource = self.api_resource(obj["apiVersion"], obj["kind"])
        scope = f"/namespaces/{namespace_of(obj)}" if resource["namespaced"] and namespace_of(obj) else ""
        return f"{_group_version_path(obj['apiVersion'])}{scope}/{resource['name']}"

    def path(self, obj: Object, subresource: str = "") -> str:
        return f"{self.collection_path(obj)}/{quote(name_of(obj))}/{subresource}".rstrip("/")

    def get(self, obj: Object) -> Object:
        return self.request("GET", self.path(obj)).obj

    def find(self, obj: Object) -> Object | None:
        """Return the stored object, or None if it or its kind does not exist."""
        try:
            return self.get(obj)
        except RequestRefused as error:
            if error.code != 404:
                raise
        return None

    def items(self, like: Object, selector: str = "") -> list[Object]:
        """List the objects with the kind and namespace of `like`, and add the apiVersion and kind that a list omits."""
        listed = self.request("GET", self.collection_path(like), query={"labelSelector": selector}).obj["items"]
        return [{"apiVersion": like["apiVersion"], "kind": like["kind"], **item} for item in listed]

    def create(self, obj: Object, *, dry_run: bool = False) -> ApiResponse:
        return self.request("POST", self.collection_path(obj), obj, query=_dry_run_query(dry_run))

    def apply(self, obj: Object, *, manager: str = "hookrace", force: bool = True) -> ApiResponse:
        """Apply the object server-side."""
        query = {"fieldManager": manager, "force": str(force).lower()}
        return self.request("PATCH", self.path(obj), obj, query=query, headers={"Content-Type": APPLY_PATCH})

    def update(self, obj: Object, *, manager: str) -> ApiResponse:
        return self.request("PUT", self.path(obj), obj, query={"fieldManager": manager})

    def patch(self, obj: Object, changes: Object, *, subresource: str = "", dry_run: bool = False) -> ApiResponse:
        """Send `changes` as a JSON merge patch."""
        headers = {"Content-Type": MERGE_PATCH}
        path = self.path(obj, subresource)
        return self.request("PATCH", path, changes, query=_dry_run_query(dry_run), headers=headers)

    def delete(self, obj: Object, *, dry_run: bool = False) -> None:
        """Delete the object without waiting for it to disappear. It is not an error if the object does not exist."""
        query = {"propagationPolicy": "Background", **_dry_run_query(dry_run)}
        try:
            self.request("DELETE", self.path(obj), query=query)
        except RequestRefused as error:
            if error.code != 404:
                raise

    def is_ready(self) -> bool:
        try:
            self.request("GET", "/readyz", timeout=5)
        except (ApiUnreachable, RequestRefused):
            return False
        return True

    def _kinds(self, *, namespaced: bool, verbs: set[str]) -> list[Object]:
        """Return each matching kind once, in its group's preferred version if that version serves it."""
        kinds: dict[tuple[str, str], Object] = {}
        for api_version in self._api_versions():
            group = api_version.rpartition("/")[0]
            for resource in self._discover_if_served(api_version):
                if resource["namespaced"] == namespaced and verbs <= set(resource["verbs"]):
                    kinds.setdefault((group, resource["kind"]), reference(api_version, resource["kind"]))
        return list(kinds.values())

    def _api_versions(self) -> list[str]:
        """Return every apiVersion. Within each group, the preferred version comes first."""
        api_versions = ["v1"]
        for group in self.request("GET", "/apis").obj["groups"]:
            api_versions += [version["groupVersion"] for version in (group["preferredVersion"], *group["versions"])]
        return list(dict.fromkeys(api_versions))

    def _discover_if_served(self, api_version: str) -> list[Object]:
        try:
            return self._discover(api_version, retry=False)
        except RequestRefused as error:
            # The CRD of this apiVersion has just been deleted, or an aggregated API server that is down serves it.
            if error.code == 404 or self._is_aggregated(api_version):
                return []
        return self._discover(api_version)

    def _is_aggregated(self, api_version: str) -> bool:
        group, _, version = api_version.rpartition("/")
        try:
            api_service = self.request("GET", f"/apis/apiregistration.k8s.io/v1/apiservices/{version}.{group}").obj
        except RequestRefused:
            return False
        return bool(dig(api_service, "spec", "service"))

    def _discover(self, api_version: str, *, retry: bool = True) -> list[Object]:
        """Return and cache the APIResources of an apiVersion, without subresources."""
        listed = self.request("GET", _group_version_path(api_version), retry=retry).obj["resources"] or []
        resources = [resource for resource in listed if "/" not in resource["name"]]
        self._resources.update({(api_version, resource["kind"]): resource for resource in resources})
        return resources

    def _send(
        self,
        method: str,
        path: str,
        body: object,
        query: Mapping[str, object] | None,
        headers: Mapping[str, str] | None,
        timeout: HttpTimeout,
        stream: bool,
    ) -> urllib3.BaseHTTPResponse:
        if reason := self._liveness.reason_gone():
            raise ApiUnreachable(reason)
        all_headers = urllib3.HTTPHeaderDict(
            {"User-Agent": self.agent, "Content-Type": "application/json", **(headers or {})}
        )
        all_headers.extend(self._extra_headers)
        url = f"{path}?{urlencode(query or {})}"
        encoded_body = None if body is None else json.dumps(body)
        try:
            response = self._transport.send(method, url, encoded_body, all_headers, timeout, stream)
            if stream and response.status >= 400:
                response.read(cache_content=True)  # Read the error here, where a dropped connection is caught.
        except _CONNECTION_ERRORS as error:
            self._liveness.note_failed_connection()
            raise ApiUnreachable(f"the API server does not answer: {error}") from error
        return response

    def _watch_events(self, response: urllib3.BaseHTTPResponse, path: str) -> Iterator[Object]:
        try:
            unfinished_line = b""
            for chunk in response.stream(None):
                *lines, unfinished_line = (unfinished_line + chunk).split(b"\n")
                yield from map(json.loads, lines)
        except _CONNECTION_ERRORS as error:
            self._liveness.note_failed_connection()
            raise ApiUnreachable(f"the watch on {path} dropped: {error}") from error
        finally:
            response.close()


def _send_with_retries(
    send: Callable[[], urllib3.BaseHTTPResponse], method: str, path: str, timeout: float | None
) -> urllib3.BaseHTTPResponse:
    """Return the first successful response. Retry only if the API server itself is overloaded or broken."""
    started = clock.monotonic()
    tries = 0
    may_be_stored = False  # A write that failed with 500 or 503 may have reached etcd.
    while (response := send()).status >= 400:
        tries += 1
        error = _error_in(response)
        if may_be_stored and error.reason == "AlreadyExists":
            raise ApiUnavailable(
                f"the API server returned an error for {method} {path}, but may have stored the object anyway"
            )
        if not api_retries.is_api_server_failure(path, error.code, error.message):
            raise error
        may_be_stored |= error.code != 429
        next_try = clock.monotonic() + api_retries.seconds_before_retry(response.headers.get("Retry-After", ""), tries)
        # Sleep in short steps, because an interrupt shortens the time limit.
        while (now := clock.monotonic()) < next_try:
            if next_try - started > api_retries.retry_time_limit(timeout):
                raise ApiUnavailable(f"the API server answers {method} {path} with {error.code}: {error.message}")
            clock.sleep(min(next_try - now, 0.2), interruptible=False)
    return response


def _group_version_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def _dry_run_query(dry_run: bool) -> dict[str, str]:
    return {"dryRun": "All"} if dry_run else {}


def _error_in(response: urllib3.BaseHTTPResponse) -> RequestRefused:
    try:
        status = json.loads(response.data)
        return RequestRefused(response.status, status.get("reason", ""), status.get("message", ""))
    except (ValueError, AttributeError):  # The body is not a Status.
        return RequestRefused(response.status, "", response.data.decode(errors="replace").strip())
