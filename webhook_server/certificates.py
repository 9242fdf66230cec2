"""Stand-ins for programs that generate a webhook's certificate and inject its CA.

A stand-in replaces a container whose image is not available. It uses the pod's ServiceAccount, so it has the same RBAC
permissions as the real program.
"""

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

_POLL_SECONDS = 0.5
_REJECTED_WATCH_RETRY_SECONDS = 5
# A real controller takes about this long to notice that a caBundle was overwritten and to restore it.
_REACTION_SECONDS = 1
_ONLY_METADATA = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}


class Keeper:
    """Writes certificates into Secrets and the CA into caBundles, and restores them if they are overwritten."""

    def __init__(self, work: Object) -> None:
        """`work` lists the `secrets` and `bundles` to write, the `ca`, and the delays `secret_lag` and `bundle_lag`."""
        self._work, self._start_time = work, time.monotonic()
        # for each API path, the last resourceVersion that had the correct caBundle
        self._verified_resource_versions: dict[str, object] = {}
        self._logged_messages: set[str] = set()
        self._watched_paths: set[str] = set()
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
            time.sleep(_POLL_SECONDS)
            if all_correct and self._watched_paths == paths:
                self._changed.wait()

    def _watch(self, path: str) -> None:
        """Wake up `run` whenever the object changes. If the ServiceAccount may not watch the object, `run` polls."""
        while True:
            with suppress(OSError, HTTPException):
                for _ in api.changes(path, _ONLY_METADATA):
                    self._watched_paths.add(path)
                    self._changed.set()
            was_watched = path in self._watched_paths
            self._watched_paths.discard(path)
            self._changed.set()
            time.sleep(_POLL_SECONDS if was_watched else _REJECTED_WATCH_RETRY_SECONDS)

    def _reconcile(self) -> bool:
        """Write every Secret and caBundle whose delay has passed. Return True if all of them are now correct."""
        work, waited = self._work, time.monotonic() - self._start_time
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
        # Read only the metadata first, because a CRD can be a megabyte.
        status, metadata_only = api.call("GET", path, headers=_ONLY_METADATA)
        if status == 200 and self._verified_resource_versions.get(path) == metadata_only["metadata"]["resourceVersion"]:
            return True
        if (obj := self._read(path)) is None:
            return False
        stale = [config for config in client_configs_of(obj, webhooks) if config.get("caBundle") != self._work["ca"]]
        if not stale:
            self._verified_resource_versions[path] = obj["metadata"]["resourceVersion"]
            return True
        if path in self._verified_resource_versions:
            time.sleep(_REACTION_SECONDS)
        for config in stale:
            config["caBundle"] = self._work["ca"]
        return self._write(path, obj, "webhooks" if "webhooks" in obj else "spec")

    def _read(self, path: str) -> Object | None:
        """Get the object, and fall back to a list. A controller reads through its cache, so its Role may lack `get`."""
        status, found = api.call("GET", path)
        if status == 403:
            collection, _, name = path.rpartition("/")
            status, listed = api.call("GET", f"{collection}?fieldSelector=metadata.name%3D{name}")
            found = next(iter(listed.get("items") or []), {}) if status == 200 else listed
        return found if status == 200 and found else None

    def _write(self, path: str, obj: Object, field: str) -> bool:
        """Update the object. If the ServiceAccount lacks the `update` verb, patch only `field` instead."""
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
        if text not in self._logged_messages:
            self._logged_messages.add(text)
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
    """Imitate kube-webhook-certgen: `create` keeps an existing Secret, and `patch` fails if a target is missing."""
    time.sleep(task["lag"])
    if task["failure_policy"] not in ("", "Ignore", "Fail"):
        _fail(f"patch-failure-policy {task['failure_policy']} is not valid")
    if task["patch_mode"] not in (None, "update", "patch"):
        _fail(f"patch-mode {task['patch_mode']} is not valid")
    if not task["data"] and not task["patches"]:
        _fail("the flags name no host to create a certificate for, and no object to patch")
    status, secret = api.call("GET", task["secret"])
    if status == 404 and task["data"]:
        collection, _, name = task["secret"].rpartition("/")
        new = {"metadata": {"name": name}, "type": task["secret_type"], "data": task["data"]}
        secret = _body_or_exit(api.call("POST", collection, new))
    else:
        secret = _body_or_exit((status, secret))
    if not (ca := secret.get("data", {}).get(task["ca_name"])):
        _fail(f"the Secret has no key {task['ca_name']}")
    # The real kube-webhook-certgen accepts the failure policy Ignore, but does not write it.
    policy = {"failurePolicy": "Fail"} if task["failure_policy"] == "Fail" else {}
    for path in task["patches"]:
        obj = _body_or_exit(api.call("GET", path))
        is_configuration = obj["kind"].endswith("WebhookConfiguration")
        if task["patch_mode"] != "patch" or not is_configuration:
            _update_bundle(path, obj, ca, policy)
        if task["patch_mode"] and is_configuration:  # The fork that has --patch-mode also applies after an update.
            _apply_bundle(path, obj, ca, policy)
        log(f"patched {obj['kind']} {obj['metadata']['name']}")


def _update_bundle(path: str, obj: Object, ca: str, policy: Object) -> None:
    for client in client_configs_of(obj):
        client["caBundle"] = ca
        client.pop("insecureSkipTLSVerify", None)
    for webhook in obj.get("webhooks", []):
        webhook.update(policy)
    _body_or_exit(api.call("PUT", path, obj))


def _apply_bundle(path: str, configuration: Object, ca: str, policy: Object) -> None:
    """Write the caBundle with a forced server-side apply, which needs the RBAC verb `patch` instead of `update`."""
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
