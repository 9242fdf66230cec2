"""An in-memory Kubernetes API server, placed under hookrace's real API client.

    server = FakeApiServer(deployment, service)      # objects that exist from the start
    server.fail("create", "Pod", code=403, message="quota exceeded", times=2)
    server.after("apply", "Deployment", lambda stored: server.set_status(stored, readyReplicas=1))
    code_under_test(server.api)                      # a real `Api`
    assert server.names("Pod") == ["gate-0"]
    assert len(server.requests_for("create", "Pod")) == 3

The verbs are get, list, watch, create, update, patch (a merge patch), apply, delete and deletecollection.
Wherever a verb or a kind is asked for, "*" matches all, and the verb "write" matches each one that changes something.
A subresource is part of the kind: "Pod/eviction", "Deployment/status". A path that is no resource, such as "/readyz"
or "/apis/apps/v1", is its own kind.

The server has no controllers, no defaulting and no validation. A test adds what it needs with `before` and `after`.
Server-side apply removes the fields that its manager stops sending, replaces lists whole, and reports no conflicts.
"""

import copy
import io
import itertools
import json
import queue
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlsplit

import urllib3

from hookrace.cluster.api import APPLY_PATCH, Api
from hookrace.core.kube import Object, dig, labels_of, name_of, namespace_of

_NAMESPACED_KINDS = {
    "v1": "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController "
    "ResourceQuota Secret Service ServiceAccount",
    "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "batch/v1": "CronJob Job",
    "cert-manager.io/v1": "Certificate Issuer",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "networking.k8s.io/v1": "Ingress NetworkPolicy",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding",
}
_CLUSTER_KINDS = {
    "v1": "Namespace Node PersistentVolume",
    "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration ValidatingAdmissionPolicy "
    "ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "apiregistration.k8s.io/v1": "APIService",
    "cert-manager.io/v1": "ClusterIssuer",
    "networking.k8s.io/v1": "IngressClass",
    "node.k8s.io/v1": "RuntimeClass",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "StorageClass",
}
_READ_VERBS = ("get", "list", "watch")
_WRITE_VERBS = ("create", "update", "patch", "apply", "delete", "deletecollection")
_SERVER_OWNED_METADATA = ("uid", "creationTimestamp", "deletionTimestamp", "generation", "resourceVersion")
_TIMESTAMP = "2030-01-01T00:00:00Z"
_REASONS = {400: "BadRequest", 403: "Forbidden", 404: "NotFound", 409: "Conflict", 410: "Expired", 422: "Invalid"}
_GROUP_VERSION_PATH = re.compile(r"/(?:api/(v1)|apis/([^/]+/[^/]+))(?:/(.+))?")
_SELECTOR_TERM = re.compile(r"(!?)([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|(in|notin)\s*\(([^)]*)\))?")


class Status(Exception):
    """An error response. A `before` hook raises it to reject a request."""

    def __init__(self, code: int, message: str = "", reason: str = "", retry_after: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.reason = reason or _REASONS.get(code, "InternalError")
        self.retry_after = retry_after


def call_failure(webhook: str = "gate.example.com", cause: str = "connect: connection refused") -> Status:
    """Return the API server's response when it cannot call a webhook whose failurePolicy is Fail."""
    return Status(
        500,
        f'Internal error occurred: failed calling webhook "{webhook}": failed to call webhook: '
        f'Post "https://gate.default.svc:443/?timeout=10s": dial tcp 10.96.0.10:443: {cause}',
    )


def denial(webhook: str = "gate.example.com", message: str = "not allowed") -> Status:
    """Return the API server's response when a webhook denies a request."""
    return Status(400, f'admission webhook "{webhook}" denied the request: {message}')


@dataclass
class ReceivedRequest:
    """One entry of the server's log. `code` is the status of the response, or 0 if the connection dropped."""

    verb: str
    kind: str
    path: str
    query: dict[str, str]
    headers: urllib3.HTTPHeaderDict
    body: Object | None
    api_version: str = ""
    namespace: str = ""
    name: str = ""
    code: int = 0

    @property
    def dry_run(self) -> bool:
        return "dryRun" in self.query

    @property
    def agent(self) -> str:
        return self.headers["User-Agent"]

    def matches(self, verb: str, kind: str, name: str | None = None) -> bool:
        verb_matches = verb in ("*", self.verb) or (verb == "write" and self.verb in _WRITE_VERBS)
        # Discovery is matched only by its path, so that `fail("*", "*")` fails the request that the test means.
        kind_matches = kind == self.kind or (kind == "*" and not self.kind.startswith("/api"))
        return verb_matches and kind_matches and name in (None, self.name)


@dataclass
class Hook:
    """A test's reaction to some requests. It ends after `times` matches, or when it is cancelled."""

    verb: str
    kind: str
    name: str | None
    action: Callable
    times: int | None = None

    def cancel(self) -> None:
        self.times = 0

    def claims(self, request: ReceivedRequest) -> bool:
        if self.times == 0 or not request.matches(self.verb, self.kind, self.name):
            return False
        if self.times is not None:
            self.times -= 1
        return True


class FakeApiServer:
    """Stores objects, serves them to `self.api`, and logs each request in `self.requests`."""

    def __init__(self, *objects: Object) -> None:
        self.api = Api(self)
        self.requests: list[ReceivedRequest] = []
        self.down = False  # While this is True, every connection is refused.
        # What GET returns for paths that are no resource. A test may add to it.
        self.pages: dict[str, object] = {
            "/openapi/v3": {"paths": {}},
            "/healthz": "ok",
            "/livez": "ok",
            "/readyz": "ok",
            "/metrics": "",
            "/version": {"gitVersion": "v1.34.0"},
        }
        self._lock = threading.RLock()
        self._resources: dict[str, dict[str, Object]] = {}  # by apiVersion, then by plural name
        self._objects: dict[tuple[str, str, str, str], Object] = {}
        self._last_applied: dict[tuple, Object] = {}
        self._history: list[tuple[str, Object]] = []  # The change at index N has the resourceVersion N + 1.
        self._watches: list[_WatchResponse] = []
        self._listeners: list[Callable] = []
        self._unreported: list[tuple[Object, bool]] = []
        self._before: list[Hook] = []
        self._after: list[Hook] = []
        self._serial = itertools.count(1)
        for namespaced, table in ((True, _NAMESPACED_KINDS), (False, _CLUSTER_KINDS)):
            for api_version, kinds in table.items():
                for kind in kinds.split():
                    self.serve_kind(api_version, kind, namespaced=namespaced)
        self.add(*objects)

    # Arranging and inspecting the state. These methods run no hooks and are not logged, but watches see their changes.

    def serve_kind(self, api_version: str, kind: str, *, namespaced: bool = True, plural: str = "") -> None:
        """Add a kind to discovery. Storing a CustomResourceDefinition does this too."""
        plural = plural or _plural(kind)
        verbs = [*_READ_VERBS, *_WRITE_VERBS]
        resource = {"name": plural, "kind": kind, "namespaced": namespaced, "verbs": verbs}
        self._resources.setdefault(api_version, {})[plural] = resource

    def add(self, *objects: Object) -> None:
        """Store the objects as they are given, with their status, in place of any that have the same name."""
        with self._changing():
            for obj in objects:
                self._store(self._with_metadata(obj, self._objects.get(_key(obj)), trusted=True))

    def update(self, obj: Object, changes: Object) -> None:
        """Merge `changes` into the stored object."""
        with self._changing():
            stored = self._objects[_key(obj)]
            self._store(self._with_metadata(_merged(stored, changes), stored, trusted=True))

    def set_status(self, obj: Object, **status: object) -> None:
        self.update(obj, {"status": status})

    def remove(self, obj: Object) -> None:
        """Remove the object at once, whatever finalizers it has."""
        with self._changing():
            if _key(obj) in self._objects:
                self._drop(self._objects[_key(obj)])

    def objects(self, kind: str, namespace: str | None = None) -> list[Object]:
        with self._lock:
            of_kind = [obj for obj in self._objects.values() if obj["kind"] == kind]
            return copy.deepcopy([obj for obj in of_kind if namespace in (None, namespace_of(obj))])

    def names(self, kind: str, namespace: str | None = None) -> list[str]:
        return sorted(name_of(obj) for obj in self.objects(kind, namespace))

    def find(self, kind: str, name: str, namespace: str | None = None) -> Object | None:
        return next((obj for obj in self.objects(kind, namespace) if name_of(obj) == name), None)

    def requests_for(self, verb: str = "*", kind: str = "*", name: str | None = None) -> list[ReceivedRequest]:
        return [request for request in self.requests if request.matches(verb, kind, name)]

    # Changing how requests are answered.

    def before(self, verb: str, kind: str, action: Callable, *, name=None, times=None) -> Hook:
        """Call `action(request)` before a request is served, also for a dry run.

        The action may edit `request.body`, raise a `Status`, or return a dict or a text to answer with.
        """
        self._before.append(Hook(verb, kind, name, action, times))
        return self._before[-1]

    def after(self, verb: str, kind: str, action: Callable, *, name=None, times=None) -> Hook:
        """Call `action(obj)` with the result of each request that succeeds and is not a dry run, as a controller."""
        self._after.append(Hook(verb, kind, name, action, times))
        return self._after[-1]

    def fail(
        self, verb: str, kind: str, error: Exception | None = None, *, name=None, times=None, code=500, **status
    ) -> Hook:
        """Answer with `error`, or with `Status(code, **status)`. An `OSError` drops the connection."""

        def reject(request: ReceivedRequest) -> None:
            raise error or Status(code, **status)

        return self.before(verb, kind, reject, name=name, times=times)

    def on_change(self, listener: Callable[[Object, bool], object]) -> None:
        """Call `listener(obj, gone)` at once after each stored change or removal, however it was made."""
        self._listeners.append(listener)

    def end_watches(self, error: Exception | None = None) -> None:
        """End the open watches: cleanly, with a `Status` as an ERROR event, or by dropping them with an `OSError`."""
        with self._lock:
            watches, self._watches = self._watches, []
        for watch in watches:
            watch.end(error)

    # The transport of `self.api`.

    def send(self, method, url, body, headers, timeout, stream):
        if self.down:
            raise ConnectionRefusedError("connection refused")
        request = self._parse(method, url, body, headers)
        self.requests.append(request)
        try:
            result = self._respond(request)
        except Status as status:
            request.code = status.code
            retry_after = {} if status.retry_after is None else {"Retry-After": str(status.retry_after)}
            return _http_response(status.code, _status_object(status), stream, retry_after)
        request.code = 201 if request.verb == "create" else 200
        if isinstance(result, _WatchResponse):
            return result
        return _http_response(request.code, result, stream)

    def _parse(self, method, url, body, headers) -> ReceivedRequest:
        parts = urlsplit(url)
        verb = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}[method]
        if headers["Content-Type"] == APPLY_PATCH:
            verb = "apply"
        query = dict(parse_qsl(parts.query))
        request = ReceivedRequest(verb, parts.path, parts.path, query, headers, body and json.loads(body))
        match = _GROUP_VERSION_PATH.fullmatch(parts.path)
        if not match or not match[3]:
            return request
        api_version = match[1] or match[2]
        resources = self._resources.get(api_version, {})
        segments = [unquote(segment) for segment in match[3].split("/")]
        if segments[0] == "namespaces" and len(segments) > 2 and segments[2] not in ("finalize", "status"):
            request.namespace, segments = segments[1], segments[2:]
        if segments[0] not in resources:
            return request
        request.api_version = api_version
        request.kind = "/".join([resources[segments[0]]["kind"], *segments[2:3]])
        if len(segments) > 1:
            request.name = segments[1]
        elif verb == "create":
            request.name = name_of(request.body)
        elif verb == "get":
            request.verb = "watch" if "watch" in query else "list"
        elif verb == "delete":
            request.verb = "deletecollection"
        return request

    def _respond(self, request: ReceivedRequest):
        for hook in list(self._before):
            if hook.claims(request):
                answer = hook.action(request)
                if isinstance(answer, dict | str | bytes):
                    return answer
        with self._changing():
            result = self._serve(request)
        if not request.dry_run:
            for hook in list(self._after):
                if hook.claims(request):
                    hook.action(copy.deepcopy(result) if isinstance(result, dict) else result)
        return result

    def _serve(self, request: ReceivedRequest):
        if request.path in self.pages:
            return self.pages[request.path]
        if not request.api_version:
            return self._discovery(request.path)
        kind, _, subresource = request.kind.partition("/")
        key = (request.api_version.rpartition("/")[0], kind, request.namespace, request.name)
        stored = self._objects.get(key)
        if request.verb in ("list", "watch", "deletecollection"):
            return self._serve_collection(request)
        if request.verb == "create" and not subresource:
            return self._create(request)
        if request.verb == "apply":
            return self._apply(request, key)
        if stored is None:
            raise Status(404, f'{_plural(kind)} "{request.name}" not found')
        if request.verb == "delete" or subresource == "eviction":
            return self._delete(stored, request.dry_run)
        if request.verb == "get":
            return "" if subresource in ("log", "proxy") else stored | {"apiVersion": request.api_version}
        if request.verb == "create":  # a subresource that only acts, such as exec or token
            return request.body or {}
        return self._modify(request, stored, subresource)

    def _discovery(self, path: str) -> Object:
        if path == "/apis":
            groups: dict[str, list[Object]] = {}
            for api_version, resources in self._resources.items():
                if "/" in api_version and resources:
                    groups.setdefault(api_version.partition("/")[0], []).append({"groupVersion": api_version})
            return {"groups": [{"preferredVersion": found[0], "versions": found} for found in groups.values()]}
        match = _GROUP_VERSION_PATH.fullmatch(path)
        if match and not match[3] and self._resources.get(match[1] or match[2]):
            return {"resources": list(self._resources[match[1] or match[2]].values())}
        raise Status(404, "the server could not find the requested resource")

    def _serve_collection(self, request: ReceivedRequest):
        if request.verb == "watch":
            watch = _WatchResponse(request)
            for change, obj in self._history[int(request.query.get("resourceVersion", 0)) :]:
                watch.offer(change, obj)
            self._watches.append(watch)
            return watch
        items = [obj for obj in self._objects.values() if _is_selected(request, obj)]
        if request.verb == "deletecollection":
            items = [self._delete(obj, request.dry_run) for obj in items]
        items = [obj | {"apiVersion": request.api_version} for obj in items]
        return {"metadata": {"resourceVersion": str(len(self._history))}, "items": items}

    def _create(self, request: ReceivedRequest) -> Object:
        obj = self._with_metadata(request.body, None)
        if not request.namespace:
            obj["metadata"].pop("namespace", None)
        if not name_of(obj):
            obj["metadata"]["name"] = f"{obj['metadata']['generateName']}{next(self._serial):05}"
        if _key(obj) in self._objects:
            raise Status(409, f'{_plural(obj["kind"])} "{name_of(obj)}" already exists', "AlreadyExists")
        return obj if request.dry_run else self._store(obj)

    def _apply(self, request: ReceivedRequest, key: tuple) -> Object:
        manager = (key, request.query.get("fieldManager"))
        if key in self._objects:
            removals = _removals(self._last_applied.get(manager, {}), request.body)
            applied = _merged(_merged(self._objects[key], removals), request.body)
            result = self._replace(self._objects[key], applied, request.dry_run)
        else:
            result = self._create(request)
        if not request.dry_run:
            self._last_applied[manager] = request.body
        return result

    def _modify(self, request: ReceivedRequest, stored: Object, subresource: str) -> Object:
        expected_version = dig(request.body, "metadata", "resourceVersion")
        if expected_version not in (None, stored["metadata"]["resourceVersion"]):
            raise Status(409, "the object has been modified; please apply your changes to the latest version")
        obj = _merged(stored, request.body) if request.verb == "patch" else request.body
        if subresource == "status":
            obj = stored | {"status": obj.get("status", {})}
        elif subresource == "scale":
            obj = _merged(stored, {"spec": {"replicas": obj["spec"]["replicas"]}})
        elif "status" in stored:
            obj = obj | {"status": stored["status"]}
        return self._replace(stored, obj, request.dry_run)

    def _replace(self, stored: Object, obj: Object, dry_run: bool) -> Object:
        obj = self._with_metadata(obj, stored)
        if "namespace" not in stored["metadata"]:
            obj["metadata"].pop("namespace", None)
        return obj if dry_run or obj == stored else self._store(obj)

    def _delete(self, stored: Object, dry_run: bool) -> Object:
        if dry_run or "deletionTimestamp" in stored["metadata"]:
            return stored
        return self._store(_merged(stored, {"metadata": {"deletionTimestamp": _TIMESTAMP}}))

    def _with_metadata(self, obj: Object, stored: Object | None, trusted: bool = False) -> Object:
        """Return a copy with the metadata that the server owns. Only a `trusted` object may set that itself."""
        obj = copy.deepcopy(obj)
        metadata = obj.setdefault("metadata", {})
        owned = {"uid": f"uid-{next(self._serial)}", "creationTimestamp": _TIMESTAMP, "generation": 1}
        if stored:
            owned = {name: value for name, value in stored["metadata"].items() if name in _SERVER_OWNED_METADATA}
        for name in _SERVER_OWNED_METADATA:
            if not trusted:
                metadata.pop(name, None)
            if name in owned:
                metadata.setdefault(name, owned[name])
        if stored and stored.get("spec") != obj.get("spec"):
            metadata["generation"] = stored["metadata"]["generation"] + 1
        return obj

    def _store(self, obj: Object) -> Object:
        is_deleted = "deletionTimestamp" in obj["metadata"] and not _has_finalizers(obj)
        if is_deleted and _key(obj) in self._objects:
            return self._drop(obj)
        if obj["kind"] == "CustomResourceDefinition":
            self._serve_definition(obj)
        change = "MODIFIED" if _key(obj) in self._objects else "ADDED"
        self._objects[_key(obj)] = self._announce(change, obj)
        return self._objects[_key(obj)]

    def _drop(self, obj: Object) -> Object:
        del self._objects[_key(obj)]
        if obj["kind"] == "CustomResourceDefinition":
            for version in dig(obj, "spec", "versions", default=[]):
                resources = self._resources.get(f"{obj['spec']['group']}/{version['name']}", {})
                resources.pop(obj["spec"]["names"]["plural"], None)
        if obj["kind"] == "Namespace":
            for content in list(self._objects.values()):
                if namespace_of(content) == name_of(obj):
                    self._delete(content, dry_run=False)
        return self._announce("DELETED", obj)

    def _serve_definition(self, definition: Object) -> None:
        spec = definition.get("spec", {})
        for version in spec.get("versions", []):
            if version.get("served", True):
                api_version = f"{spec['group']}/{version['name']}"
                namespaced = spec.get("scope") != "Cluster"
                self.serve_kind(
                    api_version, spec["names"]["kind"], namespaced=namespaced, plural=spec["names"]["plural"]
                )
        definition.setdefault("status", {"conditions": [{"type": "Established", "status": "True"}]})

    def _announce(self, change: str, obj: Object) -> Object:
        """Give the object its next resourceVersion, and send the change to the watches."""
        obj = _merged(obj, {"metadata": {"resourceVersion": str(len(self._history) + 1)}})
        self._history.append((change, obj))
        for watch in self._watches:
            watch.offer(change, obj)
        self._unreported.append((obj, change == "DELETED"))
        return obj

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Hold the lock for the block, and call the listeners once it is released."""
        with self._lock:
            yield
            changes, self._unreported = self._unreported, []
        for obj, gone in changes:
            for listener in self._listeners:
                listener(copy.deepcopy(obj), gone)


class _WatchResponse:
    """The streaming response to a watch. Reading it blocks until there is a change, or `end_watches` is called."""

    status = 200

    def __init__(self, request: ReceivedRequest) -> None:
        self._request = request
        self._lines: queue.SimpleQueue = queue.SimpleQueue()

    def offer(self, change: str, obj: Object) -> None:
        if _is_selected(self._request, obj):
            self._lines.put(json.dumps({"type": change, "object": obj}))

    def end(self, error: Exception | None) -> None:
        if isinstance(error, Status):
            self._lines.put(json.dumps({"type": "ERROR", "object": _status_object(error)}))
        elif error:
            self._lines.put(error)
        self._lines.put(None)

    def stream(self, amount):
        for line in iter(self._lines.get, None):
            if isinstance(line, Exception):
                raise line
            yield line.encode() + b"\n"

    def close(self) -> None:
        pass


def _http_response(code: int, body: object, stream: bool, headers=None) -> urllib3.HTTPResponse:
    if not isinstance(body, str | bytes):
        body = json.dumps(body)
    content = io.BytesIO(body.encode() if isinstance(body, str) else body)
    return urllib3.HTTPResponse(content, headers=headers, status=code, preload_content=not stream)


def _status_object(status: Status) -> Object:
    return {"kind": "Status", "code": status.code, "reason": status.reason, "message": status.message}


def _key(obj: Object) -> tuple[str, str, str, str]:
    return obj["apiVersion"].rpartition("/")[0], obj["kind"], namespace_of(obj), name_of(obj)


def _plural(kind: str) -> str:
    if kind == "Endpoints":
        return "endpoints"
    if kind.endswith("y"):
        return f"{kind[:-1].lower()}ies"
    return kind.lower() + ("es" if kind.endswith("s") else "s")


def _has_finalizers(obj: Object) -> bool:
    return bool(dig(obj, "metadata", "finalizers") or (obj["kind"] == "Namespace" and dig(obj, "spec", "finalizers")))


def _is_selected(request: ReceivedRequest, obj: Object) -> bool:
    group, kind, namespace, _ = _key(obj)
    if (group, kind) != (request.api_version.rpartition("/")[0], request.kind):
        return False
    field_selector = request.query.get("fieldSelector", "")
    fields = {
        term[2]: str(dig(obj, *term[2].split("."), default="")) for term in _SELECTOR_TERM.finditer(field_selector)
    }
    return (
        request.namespace in ("", namespace)
        and _satisfies(request.query.get("labelSelector", ""), labels_of(obj))
        and _satisfies(field_selector, fields)
    )


def _satisfies(selector: str, labels: dict[str, str]) -> bool:
    for absent, key, equality, value, membership, values in _SELECTOR_TERM.findall(selector):
        if equality:
            holds = (labels.get(key) == value) != (equality == "!=")
        elif membership:
            holds = (labels.get(key) in values.replace(" ", "").split(",")) == (membership == "in")
        else:
            holds = (key in labels) != bool(absent)
        if not holds:
            return False
    return True


def _merged(target: object, patch: object):
    """Return a copy of `target` with a JSON merge patch applied."""
    if not isinstance(patch, dict):
        return copy.deepcopy(patch)
    merged = copy.deepcopy(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merged(merged.get(key), value)
    return merged


def _removals(earlier: Object, later: Object) -> Object:
    """Return the merge patch that removes the fields which `earlier` has and `later` lacks."""
    patch: Object = {}
    for key, value in earlier.items():
        if key not in later:
            patch[key] = None
        elif isinstance(value, dict) and isinstance(later[key], dict):
            patch[key] = _removals(value, later[key])
    return patch
