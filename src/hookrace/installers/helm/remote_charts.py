"""Charts that are given by a URL. Helm pulls just that chart, with the user's own logins."""

import ipaddress
import json
import re
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from hookrace.core import progress
from hookrace.core.errors import InputError
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.machine import helm_binary
from hookrace.manifests.reading.limits import TOOL_SECONDS
from hookrace.privacy import PrivateValues

_ARCHIVES = (".tgz", ".tar.gz")
_VERSIONED = re.compile(r"(\w+://[^/]*/(?:.*/)?[^/:@]+):([^/:@]+)")


def is_remote(given: str) -> bool:
    return bool(re.match(r"(oci|https?)://", given))


def has_its_version(url: str) -> bool:
    return url.endswith(_ARCHIVES) or "@sha256:" in url or bool(_VERSIONED.fullmatch(url))


def pull(url: str, version: str | None, binary: str | None, folder: Path) -> Path:
    """Returns its archive."""
    if re.search(r"^\w+://[^/]*@|[?#]", url):
        raise InputError(
            "a URL has a login or a query, and reports name the URL. "
            "Log in with `helm registry login` or `helm repo add`, and give the URL alone."
        )
    reference, version = found.groups() if (found := _VERSIONED.fullmatch(url)) else (url, version)
    is_in_a_repository = not url.startswith("oci://") and not url.endswith(_ARCHIVES)
    if is_in_a_repository and (not version or url.endswith((".yaml", ".yml", ".json"))):
        raise InputError(
            f"{url} is no chart's archive. For a chart of a repository, give REPOSITORY/NAME and --chart-version. "
            "For manifests, download them, or pipe them to `hookrace check -`."
        )
    program = str(helm_binary.find(binary))
    command = [program, "pull", *(_in_a_repository(program, reference) if is_in_a_repository else [reference])]
    command += [f"--destination={folder}", *([f"--version={version}"] if version else [])]
    progress.say(f"Pulling the chart {url}")
    folder.mkdir()
    done = _run(command)
    if done.returncode and "HTTP response to HTTPS client" in done.stderr and _is_on_loopback(url):
        done = _run([*command, "--plain-http"])
    if done.returncode:
        said = re.sub(r"(://)[^/\s]*@|\?[^\s\"]*", r"\1", PrivateValues().hide(done.stderr)).strip()[-1000:]
        raise InputError(
            f"{url}: `helm pull` failed:\n{said}\n"
            "Check the name and --chart-version. If it needs a login, run `helm registry login` or `helm repo add`."
        )
    return next(folder.iterdir())


def _in_a_repository(program: str, reference: str) -> list[str]:
    """Helm has a login only for a repository that was added, and uses it only under that one's name."""
    repository, _, name = reference.rstrip("/").rpartition("/")
    with suppress(ValueError):
        for each in json.loads(_run([program, "repo", "list", "--output=json"]).stdout):
            if each["url"].rstrip("/") == repository:
                return [f"{each['name']}/{name}"]
    return [f"--repo={repository}", f"./{name}" if name.startswith("-") else name]


def _is_on_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=TOOL_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise InputError(
            f"`helm {command[1]}` took over {TOOL_SECONDS} s. Pull the chart, and give its archive."
        ) from None


def pull_charts(release: ReleaseSpec, folder: Path) -> tuple[ReleaseSpec, list[str]]:
    """Pull the charts that are given by URL into the folder. Return the release with their archives, and notes."""
    urls = [path for path in (*release.paths, *release.then, *release.earlier) if is_remote(path)]
    unversioned_urls = [url for url in urls if not has_its_version(url)]
    if release.chart_version is not None and len(unversioned_urls) != 1:
        raise InputError(
            f"--chart-version goes with one chart's URL that has no version, and {len(unversioned_urls)} are given. "
            "Write a version after each other one, as in oci://HOST/NAME:1.2.3, or leave the flag out."
        )
    archives = {}
    for index, url in enumerate(dict.fromkeys(urls)):
        version = release.chart_version if url in unversioned_urls else None
        archives[url] = pull(url, version, release.helm.binary, folder / str(index))
    notes = [f"{url} was pulled as {archive.name}." for url, archive in archives.items()]
    return replace(release, pulled=archives), notes
