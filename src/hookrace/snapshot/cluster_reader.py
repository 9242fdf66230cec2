"""Reads objects from one context of the user's kubeconfig, using only GET requests.

The requests go through kubectl, so that authentication works exactly as it does for the user.
"""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode

from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import Object, dig
from hookrace.machine import binaries, pins, scratch, shell
from hookrace.manifests.kinds import plural_of

_PAGE_SIZE = 200
_REQUEST_TIMEOUT_SECONDS = 30


class ClusterReader:
    """Lists and gets objects, and records which objects RBAC did not allow it to read."""

    def __init__(self, context: str, kubeconfig: str | None) -> None:
        if kubeconfig is not None and not Path(kubeconfig).is_file():
            raise InputError(f"--kubeconfig {kubeconfig} is not a file. Check the path.")
        self._kubectl: list[str | Path] = [shutil.which("kubectl") or binaries.find("kubectl", pins.DEFAULT_KUBERNETES)]
        if kubeconfig is not None:
            self._kubectl.append(f"--kubeconfig={kubeconfig}")
        self._context = context
        # descriptions of the objects that could not be read, such as "the services of acme"
        self.forbidden_reads: list[str] = []
        try:
            contexts = shell.run([*self._kubectl, "config", "get-contexts", "--output=name"]).splitlines()
        except shell.Failed:  # Do not show kubectl's message, which could quote a private key.
            raise InputError(
                f"{kubeconfig or 'the kubeconfig'} cannot be read. Run `kubectl config view` to see why."
            ) from None
        if context not in contexts:
            raise InputError(f"there is no context {context!r}. Accepted: {', '.join(contexts) or 'none'}.")

    def list_objects(self, api_version: str, kind: str, namespace: str = "") -> list[Object] | None:
        """Return all objects of the kind, or None if listing them is forbidden."""
        try:
            items = list(self._get_all_pages(_collection_path(api_version, kind, namespace)))
        except _Forbidden:
            self.forbidden_reads.append(f"the {plural_of(kind)}" + (f" of {namespace}" if namespace else ""))
            return None
        # The items of a list response have no apiVersion or kind.
        return [{"apiVersion": api_version, "kind": kind} | item for item in items]

    def get_namespace(self, name: str) -> Object | None:
        """Return the Namespace, or None if it does not exist or reading it is forbidden."""
        try:
            return self._get(f"/api/v1/namespaces/{name}") or None
        except _Forbidden:
            self.forbidden_reads.append(f"the Namespace {name}")
            return None

    def _get_all_pages(self, path: str) -> Iterator[Object]:
        continue_token = ""
        while True:
            page = self._get(f"{path}?{urlencode({'limit': _PAGE_SIZE, 'continue': continue_token})}")
            yield from dig(page, "items", default=[])
            continue_token = dig(page, "metadata", "continue")
            if not continue_token:
                return

    def _get(self, path: str) -> Object:
        """Return the response's body, or an empty object for 404 Not Found."""
        flags = [f"--context={self._context}", f"--request-timeout={_REQUEST_TIMEOUT_SECONDS}s"]
        try:
            with scratch.folder() as cache_folder:  # keeps kubectl from writing into the user's ~/.kube
                output = shell.run([*self._kubectl, *flags, f"--cache-dir={cache_folder}", "get", "--raw", path])
        except shell.Failed as failure:
            if "(Forbidden)" in failure.errors:
                raise _Forbidden from None
            if "(NotFound)" in failure.errors:
                return {}
            last_line = (failure.errors.strip().splitlines() or ["kubectl printed no error"])[-1]
            raise MachineError(f"cannot read from the context {self._context}: {last_line}") from None
        body: Object = json.loads(output)
        return body


class _Forbidden(Exception):
    """The API server answered 403 Forbidden."""


def _collection_path(api_version: str, kind: str, namespace: str) -> str:
    root = "apis" if "/" in api_version else "api"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/{root}/{api_version}{scope}/{plural_of(kind)}"
