"""The API server. Objects are plain dictionaries. Only the server's own trouble is retried, never an answer."""

import copy
import json
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self
from urllib.parse import quote, urlencode

import urllib3

from hookrace.cluster import api_retries, endpoint
from hookrace.cluster.transport import Transport
from hookrace.core.errors import HookraceError, MachineError
from hookrace.core.kube import Object, dig, name_of, namespace_of, reference

MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
# The API server gives up on a write after 34 s.
_TIMEOUT = urllib3.Timeout(connect=15, read=40)
_WATCH_TIMEOUT = urllib3.Timeout(connect=15, read=330)


class Unreachable(MachineError):
    pass


class Unavailable(Unreachable):
    """The API server kept saying that it is overloaded or broken."""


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
        self.api_version, self.kind = api_version, kind


@dataclass(frozen=True)
class Answer:
    body: bytes
    warnings: list[str]

    @property
    def obj(self) -> Object:
        parsed: Object = json.loads(self.body)
        return parsed


class Api:
    def __init__(self, transport: Transport, presence: endpoint.Presence | None = None) -> None:
        self._transport = transport
        self._presence = presence or endpoint.Presence()
        self._resources: dict[tuple[str, str], Object] = {}
        self.agent = "hookrace"
        self._headers: list[tuple[str, str]] = []

    def as_agent(self, agent: str) -> Self:
        """The same connections under another User-Agent, by which the audit log tells callers apart."""
        other = copy.copy(self)
        other.agent = agent
        return other

    def with_headers(self, *headers: tuple[str, str]) -> Self:
        """The same connections, sending these too. A name may be repeated."""
        other = copy.copy(self)
        other._headers = [*self._headers, *headers]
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
        retry: bool = True,
    ) -> Answer:
        """With retry=False, the server's own trouble comes back at once as Refused, for a caller that polls."""
        send = partial(self._send, method, path, body, query, headers, timeout or _TIMEOUT, preload=True)
        response = _until_answered(send, method, path, timeout) if retry else _checked(send())
        return Answer(response.data, response.headers.getlist("Warning"))

    def watch(self, path: str, resource_version: str) -> Iterator[Object]:
        """Connects at once, and then yields changes until the server ends the watch."""
        query = {"watch": 1, "resourceVersion": resource_version, "allowWatchBookmarks": "true", "timeoutSeconds": 300}
        send = partial(self._send, "GET", path, None, query, None, _WATCH_TIMEOUT, preload=False)
        return _changes(_until_answered(send, "GET", path, None), path, self._presence)

    def resource(self, api_version: str, kind: str) -> Object:
        if (api_version, kind) not in self._resources:
            try:
                self._discover(api_version)
            except Refused as refusal:
                if refusal.code == 404:
                    raise UnknownKind(api_version, kind) from refusal
                raise MachineError(
                    f"the API server does not say what it serves in {api_version}: {refusal}"
                ) from refusal
        if (api_version, kind) not in self._resources:
            raise UnknownKind(api_version, kind)
        return self._resources[api_version, kind]

    def namespaced_kinds(self) -> list[Object]:
        """A reference to each kind that a namespace can hold."""
        return self._kinds(namespaced=True, verbs={"deletecollection"})

    def cluster_scoped_kinds(self) -> list[Object]:
        """A reference to each kind outside namespaces whose objects can be listed and deleted."""
        return self._kinds(namespaced=False, verbs={"list", "delete"})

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

    def _kinds(self, *, namespaced: bool, verbs: set[str]) -> list[Object]:
        """Each kind once: in its group's preferred version if that serves it, else in another."""
        groups = [["v1"]]
        for group in self.request("GET", "/apis").obj["groups"]:
            versions = [group["preferredVersion"], *group["versions"]]
            groups.append(list(dict.fromkeys(each["groupVersion"] for each in versions)))
        found: list[Object] = []
        for api_versions in groups:
            kinds: dict[str, Object] = {}
            for api_version in api_versions:
                for each in self._discover_if_served(api_version):
                    if each["namespaced"] == namespaced and verbs <= set(each["verbs"]):
                        kinds.setdefault(each["kind"], reference(api_version, each["kind"]))
            found += kinds.values()
        return found

    def _discover_if_served(self, api_version: str) -> list[Object]:
        try:
            return self._discover(api_version, retry=False)
        except Refused as refusal:
            # Its definition has just been deleted; or its objects are another server's, and that is down.
            if refusal.code == 404 or self._is_aggregated(api_version):
                return []
        return self._discover(api_version)

    def _is_aggregated(self, api_version: str) -> bool:
        group, _, version = api_version.rpartition("/")
        try:
            found = self.request("GET", f"/apis/apiregistration.k8s.io/v1/apiservices/{version}.{group}")
        except Refused:
            return False
        return bool(dig(found.obj, "spec", "service"))

    def _discover(self, api_version: str, *, retry: bool = True) -> list[Object]:
        listed = self.request("GET", _prefix(api_version), retry=retry).obj["resources"] or []
        served = [each for each in listed if "/" not in each["name"]]
        self._resources.update({(api_version, each["kind"]): each for each in served})
        return served

    def _send(
        self,
        method: str,
        path: str,
        body: object,
        query: Mapping[str, object] | None,
        headers: Mapping[str, str] | None,
        timeout: Any,
        preload: bool,
    ) -> urllib3.BaseHTTPResponse:
        if why := self._presence.why_gone():
            raise Unreachable(why)
        sent = urllib3.HTTPHeaderDict({"User-Agent": self.agent, "Content-Type": "application/json", **(headers or {})})
        sent.extend(self._headers)
        try:
            url = f"{path}?{urlencode(query or {})}"
            encoded = None if body is None else json.dumps(body)
            response = self._transport.send(method, url, encoded, sent, timeout, stream=not preload)
            if response.status >= 400 and not preload:
                response.read(cache_content=True)  # here, where a dropped connection is caught
        except (urllib3.exceptions.HTTPError, OSError) as error:
            self._presence.doubt()
            raise Unreachable(f"the API server does not answer: {error}") from error
        return response


def _checked(response: urllib3.BaseHTTPResponse) -> urllib3.BaseHTTPResponse:
    if response.status >= 400:
        raise _refusal(response.status, response.data)
    return response


def _until_answered(
    send: Callable[[], urllib3.BaseHTTPResponse], method: str, path: str, timeout: float | None
) -> urllib3.BaseHTTPResponse:
    began, tries, may_be_stored = time.monotonic(), 0, False
    while (response := send()).status >= 400:
        tries += 1
        refusal = _refusal(response.status, response.data)
        if may_be_stored and refusal.reason == "AlreadyExists":
            raise Unavailable(f"the API server failed {method} {path}, and may have stored the object all the same")
        if not api_retries.is_server_trouble(path, refusal.code, refusal.message):
            raise refusal
        may_be_stored |= refusal.code != 429
        next_try = time.monotonic() + api_retries.delay(response.headers.get("Retry-After", ""), tries)
        while (now := time.monotonic()) < next_try:
            if next_try - began > api_retries.patience(timeout):  # an interrupt shortens it
                raise Unavailable(f"the API server answers {method} {path} with {refusal.code}: {refusal.message}")
            time.sleep(min(next_try - now, 0.2))
    return response


def _changes(response: urllib3.BaseHTTPResponse, path: str, presence: endpoint.Presence) -> Iterator[Object]:
    try:
        pending = b""
        for chunk in response.stream(None):
            *lines, pending = (pending + chunk).split(b"\n")
            yield from map(json.loads, lines)
    except (urllib3.exceptions.HTTPError, OSError) as error:
        presence.doubt()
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
    except (ValueError, AttributeError):  # not a Status
        return Refused(code, "", body.decode(errors="replace").strip())
