"""`SourceResolver` gives the local files of a remote source, and fetches each source at most once in a run."""

import os
import threading
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.installers.sources import git_fetch, helm_pull
from hookrace.installers.sources.fetching import FetchFailed, cached_or_fetched
from hookrace.installers.sources.helm_pull import RemoteChart
from hookrace.installers.sources.local_charts import find_chart
from hookrace.installers.sources.unavailable import SourcesUnavailable, UnavailableSource
from hookrace.installers.sources.urls import location_of
from hookrace.machine import helm_binary
from hookrace.privacy.urls import public_url


class SourceResolver:
    """Looks in `[sources]`, then in the cache, and then fetches. Its methods raise SourcesUnavailable.

    Several threads may use one resolver.
    """

    def __init__(self, local_paths: Mapping[str, str] | None = None, *, offline: bool = False) -> None:
        """`local_paths` is the `[sources]` table."""
        self.offline = offline
        self._local_paths = dict(local_paths or {})
        self._local_by_location = {location_of(url): Path(path) for url, path in self._local_paths.items()}
        self._outcomes: dict[str, Path | FetchFailed] = {}
        self._locks: dict[str, threading.Lock] = {}
        for url, path in self._local_paths.items():
            if not os.access(path, os.F_OK):  # Path.exists raises an error for a name that is too long.
                raise InputError(f"[sources] maps {public_url(url)} to {path}, which does not exist. Correct the path.")

    def without_fetching(self) -> "SourceResolver":
        return SourceResolver(self._local_paths, offline=True)

    def chart(self, chart: RemoteChart, helm: str | None) -> Path:
        """Return the chart's folder or archive. `helm` is the value of --helm-bin."""
        try:
            if local := self._mapped_chart(chart):
                return local
            pull = partial(helm_pull.pull, chart, helm_binary.find(helm))
            return next(self._fetch_once(chart.title, pull, can_change=chart.can_change).iterdir())
        except FetchFailed as failure:
            wanted = f"{chart.name} {chart.version}".strip() if chart.name else ""
            raise SourcesUnavailable([UnavailableSource(chart.repository, str(failure), wanted)]) from None

    def git_repository(self, url: str, revision: str) -> Path:
        """Return a folder with the repository's files at a branch, a tag or a commit."""
        revision = revision or "HEAD"
        fetch = partial(git_fetch.fetch, url, revision)
        return self.folder(url, revision, fetch, can_change=git_fetch.can_change(revision))

    def folder(self, url: str, revision: str, fetch: Callable[[Path], None], *, can_change: bool) -> Path:
        """Return a folder with the files of any kind of source. `fetch` fills a folder, or raises FetchFailed."""
        try:
            title = f"{public_url(url)} at {revision}"
            return self.mapped_path(url) or self._fetch_once(title, fetch, can_change=can_change)
        except FetchFailed as failure:
            raise SourcesUnavailable([UnavailableSource(url, str(failure))]) from None

    def mapped_path(self, url: str) -> Path | None:
        """Return the path that `[sources]` gives for exactly this URL."""
        return self._local_by_location.get(location_of(url))

    def _mapped_chart(self, chart: RemoteChart) -> Path | None:
        """Use the longest key of `[sources]` that the chart's URL starts with."""
        location = location_of(chart.url)
        keys = [key for key in self._local_by_location if f"{location}/".startswith(f"{key}/")]
        if not keys:
            return None
        key = max(keys, key=len)
        local, name = self._local_by_location[key], location.rpartition("/")[2]
        if key == location and (local.is_file() or (local / "Chart.yaml").is_file()):
            return local
        if name.endswith(helm_pull.ARCHIVE_SUFFIXES) and (local / name).is_file():
            return local / name
        if found := find_chart(local, name, chart.version):
            return found
        raise FetchFailed(f"[sources] maps it to {local}, which has no chart named {name}")

    def _fetch_once(self, title: str, fetch: Callable[[Path], None], *, can_change: bool) -> Path:
        with self._locks.setdefault(title, threading.Lock()):
            if title not in self._outcomes:
                try:
                    self._outcomes[title] = cached_or_fetched(title, fetch, can_change=can_change, offline=self.offline)
                except FetchFailed as failure:
                    self._outcomes[title] = failure
        outcome = self._outcomes[title]
        if isinstance(outcome, FetchFailed):
            raise outcome
        return outcome
