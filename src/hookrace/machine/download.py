"""Downloads files and verifies their checksums, with the system's certificate authorities and proxy settings."""

import hashlib
import http.client
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

import tenacity

from hookrace.core import clock, stop
from hookrace.core.errors import MachineError

T = TypeVar("T")
R = TypeVar("R")

_NETWORK_ERRORS = (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError)


def download(url: str, sha256: str, target: Path, advice: str) -> Path:
    """Download to `target`, or raise a MachineError that ends with `advice`."""
    try:
        actual_sha256 = _fetch(url, target)
    except _NETWORK_ERRORS as error:
        raise MachineError(f"cannot download {url}: {error}. {advice}") from error
    if actual_sha256 != sha256:
        raise MachineError(
            f"{url} has the SHA-256 {actual_sha256}, but {sha256} is pinned, so the file was not used. {advice}"
        )
    return target


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `work(item)` for each item, four at a time. The first failure or an interrupt cancels the rest."""
    pool = ThreadPoolExecutor(4)
    try:
        futures = [pool.submit(work, item) for item in items]
        for future in futures:
            while not wait([future], timeout=0.2).done:
                stop.raise_if_requested()
            future.result()
        return [future.result() for future in futures]
    finally:
        # A stalled download must not hold up Ctrl-C.
        pool.shutdown(wait=not stop.requested.is_set(), cancel_futures=True)


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= 500
    return isinstance(error, _NETWORK_ERRORS)


@tenacity.retry(
    retry=tenacity.retry_if_exception(_is_transient),
    stop=tenacity.stop_after_attempt(3),
    wait=tenacity.wait_fixed(1),
    sleep=clock.sleep,
    reraise=True,
)
def _fetch(url: str, target: Path) -> str:
    """Write the response to `target`, and return its SHA-256."""
    checksum = hashlib.sha256()
    request = urllib.request.Request(url, headers={"User-Agent": "hookrace"})
    with urllib.request.urlopen(request, timeout=120) as response, target.open("wb") as file:
        while chunk := response.read(1 << 18):
            stop.raise_if_requested()
            checksum.update(chunk)
            file.write(chunk)
    return checksum.hexdigest()
