"""Reads from one context of the user's, with GET requests alone. The real kubectl logs in as the user's own would."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode

from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import Object, dig
from hookrace.machine import binaries, pins, scratch, shell
from hookrace.manifests.kinds import plural_of

_PAGE = 200
_REQUEST_SECONDS = 30


class Reader:
    def __init__(self, context: str, kubeconfig: str | None) -> None:
        if kubeconfig is not None and not Path(kubeconfig).is_file():
            raise InputError(f"--kubeconfig {kubeconfig} is not a file. Check the path.")
        program = shutil.which("kubectl") or binaries.find("kubectl", pins.DEFAULT_KUBERNETES)
        self._kubectl: list[str | Path] = [program, *([] if kubeconfig is None else [f"--kubeconfig={kubeconfig}"])]
        self._context = context
        self.unread: list[str] = []
        try:
            known = shell.run([*self._kubectl, "config", "get-contexts", "--output=name"]).splitlines()
        except shell.Failed:  # its words could quote a key
            raise InputError(
                f"{kubeconfig or 'the kubeconfig'} cannot be read. Run `kubectl config view` to see why."
            ) from None
        if context not in known:
            raise InputError(f"there is no context {context!r}. Accepted: {', '.join(known) or 'none'}.")

    def items(self, api_version: str, kind: str, namespace: str = "") -> list[Object] | None:
        """None if that is forbidden."""
        try:
            return list(
                self._pages(_collection(api_version, kind, namespace), {"apiVersion": api_version, "kind": kind})
            )
        except _Forbidden:
            self.unread.append(f"the {plural_of(kind)}" + (f" of {namespace}" if namespace else ""))
            return None

    def named(self, api_version: str, kind: str, name: str) -> Object | None:
        try:
            return self._get(f"{_collection(api_version, kind, '')}/{name}") or None
        except _Forbidden:
            self.unread.append(f"the {kind} {name}")
            return None

    def _pages(self, path: str, kind: Object) -> Iterator[Object]:
        token = ""
        while True:
            page = self._get(f"{path}?{urlencode({'limit': _PAGE, 'continue': token})}")
            yield from (kind | each for each in dig(page, "items", default=[]))
            if not (token := dig(page, "metadata", "continue")):
                return

    def _get(self, path: str) -> Object:
        """Empty if it is not there."""
        flags = [f"--context={self._context}", f"--request-timeout={_REQUEST_SECONDS}s"]
        with scratch.folder() as cache:
            try:
                found: Object = json.loads(
                    shell.run([*self._kubectl, *flags, f"--cache-dir={cache}", "get", "--raw", path])
                )
            except shell.Failed as failure:
                if "(Forbidden)" in failure.errors:
                    raise _Forbidden from None
                if "(NotFound)" in failure.errors:
                    return {}
                said = (failure.errors.strip().splitlines() or ["it gave no reason"])[-1]
                raise MachineError(f"cannot read from the context {self._context}: {said}") from None
        return found


class _Forbidden(Exception): ...


def _collection(api_version: str, kind: str, namespace: str) -> str:
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/{'apis' if '/' in api_version else 'api'}/{api_version}{scope}/{plural_of(kind)}"
