"""Stand-ins for programs that generate a certificate. They use the pod's service account, so RBAC applies."""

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
        self._correct_versions: dict[str, object] = {}  # by path, the last resourceVersion with the right caBundle
        self._logged: set[str] = set()
        self._watched: set[str] = set()
        self._changed = threading.Event()

    def run(self, *, once: bool) -> None:
        paths = {target["path"] for target in (*self._work["secrets"], *self._work["bundles"])}
        if not once:
            for path in paths:
                threading.Thread(target=self._watch, args=(path,), daemon=True).start()
        while True:
            self._changed.clear()
            try:
                all_correct = self._reconcile()
            except OSError as error:
                all_correct = False
                self._log_once(f"the API server does not answer: {error}")
            if all_correct and once:
                return
            time.sleep(_PAUSE_SECONDS)
            if all_correct and self._watched == paths:
                self._changed.wait()

    def _watch(self, path: str) -> None:
        """Wake `run` when the object changes. If the service account may not watch it, `run` polls."""
        while True:
            with suppress(OSError, HTTPException):
                for _ in api.changes(path, _ONLY_METADATA):
                    self._watched.add(path)
                    self._changed.set()
            was_watched = path in self._watched
            self._watched.discard(path)
            self._changed.set()
            time.sleep(_PAUSE_SECONDS if was_watched else _REFUSED_SECONDS)

    def _reconcile(self) -> bool:
        work, waited = self._work, time.monotonic() - self._began
        if waited < work["secret_lag"]:
            return False
        done = [self._fill_secret(secret["path"], secret["data"]) for secret in work["secrets"]]
        if waited < work["secret_lag"] + work["bundle_lag"]:
            return False
        done += [self._inject_ca_bundle(bundle["path"], bundle["webhooks"]) for bundle in work["bundles"]]
        return all(done)

    def _fill_secret(self, path: str, data: Object) -> bool:
        secret = self._read(path)
        if secret is None:
            collection, _, name = path.rpartition("/")
            return self._log_result(api.call("POST", collection, {"metadata": {"name": name}, "data": data}))
        current_data = secret.get("data", {})
        return data.items() <= current_data.items() or self._write(path, secret | {"data": current_data | data}, "data")

    def _inject_ca_bundle(self, path: str, webhooks: list[str]) -> bool:
        status, metadata_only = api.call("GET", path, headers=_ONLY_METADATA)  # a CRD can be a megabyte
        if status == 200 and self._correct_versions.get(path) == metadata_only["metadata"]["resourceVersion"]:
            return True
        if (obj := self._read(path)) is None:
            return False
        stale = [config for config in client_configs_of(obj, webhooks) if config.get("caBundle") != self._work["ca"]]
        if not stale:
            self._correct_versions[path] = obj["metadata"]["resourceVersion"]
            return True
        if path in self._correct_versions:
            time.sleep(_REACTION_SECONDS)
        for config in stale:
            config["caBundle"] = self._work["ca"]
        return self._write(path, obj, "webhooks" if "webhooks" in obj else "spec")

    def _read(self, path: str) -> Object | None:
        """Get the object, or list it: a controller reads through its cache, so its role may lack `get`."""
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
        return self._log_result(answer)

    def _log_result(self, answer: tuple[int, Object]) -> bool:
        status, body = answer
        self._log_once(body["message"] if status >= 400 else f"wrote {body['kind']} {body['metadata']['name']}")
        return status < 400

    def _log_once(self, text: str) -> None:
        if text not in self._logged:
            self._logged.add(text)
            log(text)


def client_configs_of(obj: Object, webhooks: list[str] | None = None) -> Iterator[Object]:
    """Yield the parts of a webhook configuration, a CRD or an APIService that hold a caBundle."""
    for webhook in obj.get("webhooks", []):
        if not webhooks or webhook["name"] in webhooks:
            yield webhook["clientConfig"]
    spec = obj.get("spec", {})
    if "webhook" in spec.get("conversion", {}):
        yield spec["conversion"]["webhook"]["clientConfig"]
    if "service" in spec:
        yield spec


def certgen(task: Object) -> None:
    """Act as kube-webhook-certgen, whose `create` keeps an existing Secret and whose `patch` needs its objects."""
    time.sleep(task["lag"])
    if task["failure_policy"] not in ("", "Ignore", "Fail"):
        _fail(f"patch-failure-policy {task['failure_policy']} is not valid")
    if task["patch_mode"] not in ("update", "patch"):
        _fail(f"patch-mode {task['patch_mode']} is not valid")
    status, secret = api.call("GET", task["secret"])
    if status == 404 and task["data"]:
        collection, _, name = task["secret"].rpartition("/")
        new = {"metadata": {"name": name}, "type": task["secret_type"], "data": task["data"]}
        secret = _body_or_exit(api.call("POST", collection, new))
    else:
        secret = _body_or_exit((status, secret))
    if not (ca := secret.get("data", {}).get(task["ca_name"])):
        _fail(f"the Secret has no key {task['ca_name']}")
    # The real program accepts Ignore and does nothing with it.
    policy = {"failurePolicy": "Fail"} if task["failure_policy"] == "Fail" else {}
    for path in task["patches"]:
        obj = _body_or_exit(api.call("GET", path))
        if task["patch_mode"] == "patch" and obj["kind"].endswith("WebhookConfiguration"):
            _apply_bundle(path, obj, ca, policy)
        else:
            _update_bundle(path, obj, ca, policy)
        log(f"patched {obj['kind']} {obj['metadata']['name']}")


def _update_bundle(path: str, obj: Object, ca: str, policy: Object) -> None:
    for client in client_configs_of(obj):
        client["caBundle"] = ca
        client.pop("insecureSkipTLSVerify", None)
    for webhook in obj.get("webhooks", []):
        webhook.update(policy)
    _body_or_exit(api.call("PUT", path, obj))


def _apply_bundle(path: str, configuration: Object, ca: str, policy: Object) -> None:
    """Write the caBundle by a forced server-side apply, which needs the verb patch and not update."""
    names = [webhook["name"] for webhook in configuration.get("webhooks", [])]
    applied = {
        "apiVersion": configuration["apiVersion"],
        "kind": configuration["kind"],
        "metadata": {"name": configuration["metadata"]["name"]},
        "webhooks": [{"name": name, "clientConfig": {"caBundle": ca}} | policy for name in names],
    }
    headers = {"Content-Type": "application/apply-patch+yaml"}
    _body_or_exit(api.call("PATCH", f"{path}?fieldManager=kube-webhook-certgen&force=true", applied, headers))


def _body_or_exit(answer: tuple[int, Object]) -> Object:
    return answer[1] if answer[0] < 400 else _fail(answer[1]["message"])


def _fail(why: str) -> NoReturn:
    log(f"fatal: {why}")
    sys.exit(1)
