"""Pulls one chart with the real Helm, which uses the user's own logins."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from hookrace.installers.sources.fetching import FetchFailed
from hookrace.installers.sources.urls import is_network_url, is_on_loopback, location_of, quote_error
from hookrace.machine import shell
from hookrace.manifests.reading.limits import MAX_BYTES, TOOL_SECONDS
from hookrace.privacy.urls import public_url

ARCHIVE_SUFFIXES = (".tgz", ".tar.gz")
_CHART_NAME = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*")
_ONE_VERSION = re.compile(r"v?\d+\.\d+\.\d+([-+_][\w.+-]+)?|sha256:[0-9a-f]+")


@dataclass(frozen=True)
class RemoteChart:
    """A chart in a chart repository or in an OCI registry, or else the URL of a chart's archive."""

    repository: str  # a URL, which may contain a login
    name: str = ""  # empty if `repository` is the URL of the chart itself
    version: str = ""  # one version, a range of versions, or an OCI digest. Empty means the newest version

    @property
    def url(self) -> str:
        """The URL of the chart itself, without any login."""
        return f"{public_url(self.repository).rstrip('/')}/{self.name}".rstrip("/")

    @property
    def title(self) -> str:
        """How reports name the chart."""
        return f"{self.url}:{self.version}" if self.version else self.url

    @property
    def can_change(self) -> bool:
        """True if a later pull may give another chart."""
        return not is_one_version(self.version) and "@sha256:" not in self.repository


def is_one_version(version: str) -> bool:
    """Return False for a range of versions, such as 1.x."""
    return bool(_ONE_VERSION.fullmatch(version))


def pull(chart: RemoteChart, helm: Path, folder: Path) -> None:
    """Put the chart's archive into an empty folder. Raise FetchFailed if that fails."""
    if not is_network_url(chart.repository) or "://" not in chart.repository:
        raise FetchFailed("this is not the URL of a chart repository or of a registry")
    if (chart.name and not _CHART_NAME.fullmatch(chart.name)) or not chart.version.isprintable():
        raise FetchFailed("the chart's name or version is not valid")
    flags, reference = _flags_and_reference(chart, helm)
    flags.append(f"--destination={folder}")
    process = _run(helm, "pull", *flags, "--", reference)
    if process.exit_status and b"HTTP response to HTTPS client" in process.stderr and is_on_loopback(chart.repository):
        process = _run(helm, "pull", *flags, "--plain-http", "--", reference)
    if process.exit_status:
        raise FetchFailed(
            f"`helm pull` failed (if it needs a login, run `helm registry login` or `helm repo add`): "
            f"{quote_error(process.stderr, chart.repository)}"
        )
    (archive,) = folder.iterdir()
    if archive.stat().st_size > MAX_BYTES:
        raise FetchFailed(f"the chart is over the limit of {MAX_BYTES >> 20} MB")
    if not archive.name.endswith(ARCHIVE_SUFFIXES):  # The server chooses the name.
        archive.rename(folder / "chart.tgz")


def added_repositories(helm: Path) -> dict[str, str]:
    """Return the URL of each repository of `helm repo add`, by its name."""
    try:
        listed = json.loads(_run(helm, "repo", "list", "--output=json").stdout)
    except ValueError:  # Helm prints no list if it has no repository.
        return {}
    return {repository["name"]: repository["url"] for repository in listed}


def _flags_and_reference(chart: RemoteChart, helm: Path) -> tuple[list[str], str]:
    if chart.version.startswith("sha256:"):
        return [], f"{chart.url}@{chart.version}"
    flags = [f"--version={chart.version}"] if chart.version else []
    if not chart.name or chart.repository.startswith("oci://"):
        return flags, f"{chart.repository.rstrip('/')}/{chart.name}".rstrip("/")
    # Helm uses the login of an added repository only if the chart is named as REPOSITORY/CHART.
    for name, url in added_repositories(helm).items():
        if location_of(url) == location_of(chart.repository):
            return flags, f"{name}/{chart.name}"
    return [f"--repo={chart.repository}", *flags], chart.name


def _run(helm: Path, *arguments: str) -> shell.Process:
    try:
        return shell.run_unchecked([helm, *arguments], timeout=TOOL_SECONDS)
    except shell.TimedOut:
        raise FetchFailed(f"`helm {arguments[0]}` took over {TOOL_SECONDS} s") from None
