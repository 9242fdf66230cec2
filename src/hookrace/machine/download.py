"""Checksummed downloads."""

import hashlib
import http.client
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

import tenacity

from hookrace.core import stop
from hookrace.core.errors import MachineError

T = TypeVar("T")
R = TypeVar("R")

_NETWORK_ERRORS = (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError)


def download(url: str, sha256: str, to: Path, advice: str) -> Path:
    try:
        found = _fetch(url, to)
    except _NETWORK_ERRORS as error:
        raise MachineError(f"cannot download {url}: {error}. {advice}") from error
    if found != sha256:
        raise MachineError(f"{url} has the SHA-256 {found}, but {sha256} is pinned, so it was not used. {advice}")
    return to


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    pool = ThreadPoolExecutor(4)
    try:
        futures = [pool.submit(work, item) for item in items]
        for future in futures:
            while not wait([future], timeout=0.2).done:
                stop.check()
            future.result()
        return [future.result() for future in futures]
    finally:
        # A stalled download must not hold up Ctrl-C.
        pool.shutdown(wait=not stop.requested.is_set(), cancel_futures=True)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= 500
    return isinstance(error, _NETWORK_ERRORS)


@tenacity.retry(
    retry=tenacity.retry_if_exception(_may_pass),
    stop=tenacity.stop_after_attempt(3),
    wait=tenacity.wait_fixed(1),
    sleep=stop.sleep,
    reraise=True,
)
def _fetch(url: str, to: Path) -> str:
    checksum = hashlib.sha256()
    request = urllib.request.Request(url, headers={"User-Agent": "hookrace"})
    with urllib.request.urlopen(request, timeout=120) as response, to.open("wb") as file:
        while chunk := response.read(1 << 18):
            stop.check()
            checksum.update(chunk)
            file.write(chunk)
    return checksum.hexdigest()
