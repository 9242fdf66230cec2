"""Pulls charts that are given by URL. Helm fetches only those charts, using the user's own Helm credentials."""

import ipaddress
import json
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from hookrace.core import progress
from hookrace.core.errors import InputError
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.machine import helm_binary, shell
from hookrace.manifests.reading.limits import TOOL_SECONDS
from hookrace.privacy import PrivateValues

_ARCHIVE_SUFFIXES = (".tgz", ".tar.gz")
_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
_URL_WITH_VERSION = re.compile(r"(?P<chart>\w+://[^/]*/(?:.*/)?[^/:@]+):(?P<version>[^/:@]+)")
_URL_WITH_LOGIN_OR_QUERY = re.compile(r"^\w+://[^/]*@|[?#]")
_LOGIN_OR_QUERY = re.compile(r"(?<=://)[^/\s]*@|\?[^\s\"]*")
_MAX_QUOTED_CHARACTERS = 1000


def is_remote(path: str) -> bool:
    """Return True if a path that the user gave is a URL."""
    return bool(re.match(r"(oci|https?)://", path))


def pull_charts(release: ReleaseSpec, folder: Path) -> tuple[ReleaseSpec, list[str]]:
    """Pull the charts that are given by URL into the folder. Return the release with their archives, and notes."""
    urls = [path for path in (*release.paths, *release.later_parts, *release.earlier_paths) if is_remote(path)]
    unversioned_urls = [url for url in urls if not _names_a_version(url)]
    if release.chart_version is not None and len(unversioned_urls) != 1:
        raise InputError(
            "--chart-version needs exactly one chart URL without a version, "
            f"but {len(unversioned_urls)} such URLs were given. "
            "Add a version to every other URL, as in oci://HOST/NAME:1.2.3, or omit --chart-version."
        )
    archives = {}
    for index, url in enumerate(dict.fromkeys(urls)):
        version = release.chart_version if url in unversioned_urls else None
        archives[url] = _pull(url, version, release.helm.binary, folder / str(index))
    notes = [f"{url} was pulled as {archive.name}." for url, archive in archives.items()]
    return replace(release, pulled_charts=archives), notes


def _names_a_version(url: str) -> bool:
    return url.endswith(_ARCHIVE_SUFFIXES) or "@sha256:" in url or bool(_URL_WITH_VERSION.fullmatch(url))


def _pull(url: str, version: str | None, binary: str | None, folder: Path) -> Path:
    """Pull one chart into a new folder, and return its archive."""
    if _URL_WITH_LOGIN_OR_QUERY.search(url):
        raise InputError(
            "a chart URL contains credentials or a query string, which would appear in hookrace's reports. "
            "Log in with `helm registry login` or `helm repo add`, "
            "and pass the URL without credentials or a query string."
        )
    chart_url = url
    if versioned := _URL_WITH_VERSION.fullmatch(url):
        chart_url, version = versioned["chart"], versioned["version"]
    is_in_chart_repository = not url.startswith("oci://") and not url.endswith(_ARCHIVE_SUFFIXES)
    if is_in_chart_repository and (not version or url.endswith(_MANIFEST_SUFFIXES)):
        raise InputError(
            f"{url} is not a chart archive. "
            "For a chart in a Helm repository, pass REPOSITORY/NAME and --chart-version. "
            "For manifests, download them, or pipe them to `hookrace check -`."
        )
    helm = str(helm_binary.find(binary))
    arguments = _repository_arguments(helm, chart_url) if is_in_chart_repository else [chart_url]
    arguments.append(f"--destination={folder}")
    if version:
        arguments.append(f"--version={version}")
    progress.say(f"Pulling the chart {url}")
    folder.mkdir()
    process = _run_helm(helm, "pull", *arguments)
    if process.exit_status and b"HTTP response to HTTPS client" in process.stderr and _is_on_loopback(url):
        process = _run_helm(helm, "pull", *arguments, "--plain-http")
    if process.exit_status:
        stderr = _LOGIN_OR_QUERY.sub("", PrivateValues().hide(process.stderr.decode(errors="replace"))).strip()
        raise InputError(
            f"{url}: `helm pull` failed:\n{stderr[-_MAX_QUOTED_CHARACTERS:]}\n"
            "Check the name and --chart-version. "
            "If the repository needs a login, run `helm registry login` or `helm repo add`."
        )
    return next(folder.iterdir())


def _repository_arguments(helm: str, chart_url: str) -> list[str]:
    """Return the arguments that name a chart of a classic chart repository.

    Helm has credentials only for repositories that were added with `helm repo add`. It uses the credentials only if
    the chart is named as REPOSITORY/CHART.
    """
    repository_url, _, chart_name = chart_url.rstrip("/").rpartition("/")
    try:
        added_repositories = json.loads(_run_helm(helm, "repo", "list", "--output=json").stdout)
    except ValueError:
        added_repositories = []
    for repository in added_repositories:
        if repository["url"].rstrip("/") == repository_url:
            return [f"{repository['name']}/{chart_name}"]
    looks_like_a_flag = chart_name.startswith("-")
    return [f"--repo={repository_url}", f"./{chart_name}" if looks_like_a_flag else chart_name]


def _is_on_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _run_helm(helm: str, verb: str, *arguments: str) -> shell.Process:
    try:
        return shell.run_unchecked([helm, verb, *arguments], timeout=TOOL_SECONDS)
    except shell.TimedOut:
        raise InputError(
            f"`helm {verb}` took over {TOOL_SECONDS} s. Pull the chart yourself, and pass the path of its archive."
        ) from None
