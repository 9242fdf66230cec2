"""Resolves the charts that the user gives by URL."""

import re
from dataclasses import replace

from hookrace.core.errors import InputError
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.sources.helm_pull import ARCHIVE_SUFFIXES, RemoteChart
from hookrace.privacy.urls import public_url

_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
_URL_WITH_VERSION = re.compile(r"(?P<chart>\w+://[^/]*/(?:.*/)?[^/:@]+):(?P<version>[^/:@]+)")


def is_remote(path: str) -> bool:
    """Return True if a path that the user gave is a URL."""
    return bool(re.match(r"(oci|https?)://", path))


def pull_charts(release: ReleaseSpec) -> tuple[ReleaseSpec, list[str]]:
    """Return the release with a local copy of each chart that is given by URL, and notes."""
    urls = [path for path in (*release.paths, *release.later_parts, *release.earlier_paths) if is_remote(path)]
    unversioned_urls = [url for url in urls if not _names_a_version(url)]
    if release.chart_version is not None and len(unversioned_urls) != 1:
        raise InputError(
            "--chart-version needs exactly one chart URL without a version, "
            f"but {len(unversioned_urls)} such URLs were given. "
            "Add a version to every other URL, as in oci://HOST/NAME:1.2.3, or omit --chart-version."
        )
    archives = {}
    for url in dict.fromkeys(urls):
        chart = _parse_url(url, release.chart_version if url in unversioned_urls else None)
        archives[url] = release.helm.sources.chart(chart, release.helm.binary)
    notes = [f"{url} was pulled as {archive.name}." for url, archive in archives.items()]
    return replace(release, pulled_charts=archives), notes


def _names_a_version(url: str) -> bool:
    return url.endswith(ARCHIVE_SUFFIXES) or "@sha256:" in url or bool(_URL_WITH_VERSION.fullmatch(url))


def _parse_url(url: str, version: str | None) -> RemoteChart:
    if public_url(url) != url:
        raise InputError(
            "a chart URL contains credentials or a query string, which would appear in hookrace's reports. "
            "Log in with `helm registry login` or `helm repo add`, "
            "and pass the URL without credentials or a query string."
        )
    chart_url = url
    if versioned := _URL_WITH_VERSION.fullmatch(url):
        chart_url, version = versioned["chart"], versioned["version"]
    if url.startswith("oci://") or url.endswith(ARCHIVE_SUFFIXES):
        return RemoteChart(chart_url, version=version or "")
    if not version or url.endswith(_MANIFEST_SUFFIXES):
        raise InputError(
            f"{url} is not a chart archive. "
            "For a chart in a Helm repository, pass REPOSITORY/NAME and --chart-version. "
            "For manifests, download them, or pipe them to `hookrace check -`."
        )
    repository, _, name = chart_url.rstrip("/").rpartition("/")
    return RemoteChart(repository, name, version)
