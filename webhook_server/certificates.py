"""What the stand-ins do for programs that make a certificate: with the pod's own account, so RBAC decides."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPException
from typing import Any, NoReturn

from webhook_server import api
from webhook_server.protocol import log

Object = dict[str, Any]

_PAUSE_SECONDS, _REFUSED_SECONDS = 0.5, 5
# A controller takes a moment to see a change and to undo it.
_REACTION_SECONDS = 1
_ONLY_METADATA = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}


class Keeper:
    """Fills Secrets and caBundles, and fills them again if something else writes there."""

    def __init__(self, work: Object) -> None:
        self._work, self._began = work, time.monotonic()
        self._in_order: dict[str, object] = {}  # the version in which each object was last seen to be
        self._said: set[str] = set()
        self._watched: set[str] = set()
        self._changed = threading.Event()

    def run(self, *, once: bool) -> None:
        paths = {each["path"] for each in (*self._work["secrets"], *self._work["bundles"])}
        if not once:
            for path in paths:
                threading.Thread(target=self._watch, args=(path,), daemon=True).start()
        while True:
            self._changed.clear()
            try:
                is_in_order = self._keep()
            except OSError as error:
                is_in_order = False
                self._say(f"the API server does not answer: {error}")
            if is_in_order and once:
                return
            time.sleep(_PAUSE_SECONDS)
            if is_in_order and self._watched == paths:
                self._changed.wait()

    def _watch(self, path: str) -> None:
        """Where its account may not, `run` keeps asking."""
        while True:
            with suppress(OSError, HTTPException):
                for _ in api.changes(path, _ONLY_METADATA):
                    self._watched.add(path)
                    self._changed.set()
            was_watched = path in self._watched
            self._watched.discard(path)
            self._changed.set()
            time.sleep(_PAUSE_SECONDS if was_watched else _REFUSED_SECONDS)

    def _keep(self) -> bool:
        work, waited = self._work, time.monotonic() - self._began
        if waited < work["secret_lag"]:
            return False
        done = [self._fill(each["path"], each["data"]) for each in work["secrets"]]
        if waited < work["secret_lag"] + work["bundle_lag"]:
            return False
        return all([*done, *(self._inject(each["path"], each["webhooks"]) for each in work["bundles"])])

    def _fill(self, path: str, data: Object) -> bool:
        secret = self._read(path)
        if secret is None:
            collection, _, name = path.rpartition("/")
            return self._said_ok(api.call("POST", collection, {"metadata": {"name": name}, "data": data}))
        held = secret.get("data", {})
        return data.items() <= held.items() or self._write(path, secret | {"data": held | data}, "data")

    def _inject(self, path: str, webhooks: list[str]) -> bool:
        status, brief = api.call("GET", path, headers=_ONLY_METADATA)  # a CRD can be a megabyte
        if status == 200 and self._in_order.get(path) == brief["metadata"]["resourceVersion"]:
            return True
        if (obj := self._read(path)) is None:
            return False
        if not (stale := [each for each in clients_of(obj, webhooks) if each.get("caBundle") != self._work["ca"]]):
            self._in_order[path] = obj["metadata"]["resourceVersion"]
            return True
        if path in self._in_order:
            time.sleep(_REACTION_SECONDS)
        for each in stale:
            each["caBundle"] = self._work["ca"]
        return self._write(path, obj, "webhooks" if "webhooks" in obj else "spec")

    def _read(self, path: str) -> Object | None:
        """Some may only list, as a controller's cache does."""
        status, found = api.call("GET", path)
        if status == 403:
            collection, _, name = path.rpartition("/")
            status, listed = api.call("GET", f"{collection}?fieldSelector=metadata.name%3D{name}")
            found = next(iter(listed.get("items") or []), {}) if status == 200 else listed
        return found if status == 200 and found else None

    def _write(self, path: str, obj: Object, field: str) -> bool:
        answer = api.call("PUT", path, obj)
        if answer[0] == 403:
            change = {"metadata": {"resourceVersion": obj["metadata"]["resourceVersion"]}, field: obj[field]}
            answer = api.call("PATCH", path, change, {"Content-Type": "application/merge-patch+json"})
        return self._said_ok(answer)

    def _said_ok(self, answer: tuple[int, Object]) -> bool:
        status, body = answer
        self._say(body["message"] if status >= 400 else f"wrote {body['kind']} {body['metadata']['name']}")
        return status < 400

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            log(text)


def clients_of(obj: Object, webhooks: list[str] | None = None) -> Iterator[Object]:
    """The parts that hold a caBundle: of a configuration, a CRD or an APIService."""
    yield from (each["clientConfig"] for each in obj.get("webhooks", []) if not webhooks or each["name"] in webhooks)
    spec = obj.get("spec", {})
    if "webhook" in spec.get("conversion", {}):
        yield spec["conversion"]["webhook"]["clientConfig"]
    if "service" in spec:
        yield spec


def certgen(task: Object) -> None:
    """As kube-webhook-certgen: `create` keeps a Secret that is there, and `patch` fails on anything that is not."""
    time.sleep(task["lag"])
    if task["failure_policy"] not in ("", "Ignore", "Fail"):
        _fail(f"patch-failure-policy {task['failure_policy']} is not valid")
    if task["patch_mode"] not in ("update", "patch"):
        _fail(f"patch-mode {task['patch_mode']} is not valid")
    status, secret = api.call("GET", task["secret"])
    if status == 404 and task["data"]:
        collection, _, name = task["secret"].rpartition("/")
        new = {"metadata": {"name": name}, "type": task["secret_type"], "data": task["data"]}
        secret = _answer(api.call("POST", collection, new))
    else:
        secret = _answer((status, secret))
    if not (ca := secret.get("data", {}).get(task["ca_name"])):
        _fail(f"the Secret has no key {task['ca_name']}")
    # The real program accepts Ignore and does nothing with it.
    policy = {"failurePolicy": "Fail"} if task["failure_policy"] == "Fail" else {}
    for path in task["patches"]:
        obj = _answer(api.call("GET", path))
        if task["patch_mode"] == "patch" and obj["kind"].endswith("WebhookConfiguration"):
            _apply_bundle(path, obj, ca, policy)
        else:
            _update_bundle(path, obj, ca, policy)
        log(f"patched {obj['kind']} {obj['metadata']['name']}")


def _update_bundle(path: str, obj: Object, ca: str, policy: Object) -> None:
    for client in clients_of(obj):
        client["caBundle"] = ca
        client.pop("insecureSkipTLSVerify", None)
    for webhook in obj.get("webhooks", []):
        webhook.update(policy)
    _answer(api.call("PUT", path, obj))


def _apply_bundle(path: str, configuration: Object, ca: str, policy: Object) -> None:
    """By a forced server-side apply, which needs the verb patch and not update."""
    names = [webhook["name"] for webhook in configuration.get("webhooks", [])]
    applied = {
        "apiVersion": configuration["apiVersion"],
        "kind": configuration["kind"],
        "metadata": {"name": configuration["metadata"]["name"]},
        "webhooks": [{"name": name, "clientConfig": {"caBundle": ca}} | policy for name in names],
    }
    headers = {"Content-Type": "application/apply-patch+yaml"}
    _answer(api.call("PATCH", f"{path}?fieldManager=kube-webhook-certgen&force=true", applied, headers))


def _answer(answer: tuple[int, Object]) -> Object:
    return answer[1] if answer[0] < 400 else _fail(answer[1]["message"])


def _fail(why: str) -> NoReturn:
    log(f"fatal: {why}")
    sys.exit(1)
