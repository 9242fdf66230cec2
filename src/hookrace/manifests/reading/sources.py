"""From paths to text: files, folders, standard input, and the encodings that editors and shells write."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from hookrace.core.errors import InputError
from hookrace.installers import render_commands
from hookrace.installers.helm import remote_charts
from hookrace.installers.kustomize.origins import KUSTOMIZATIONS, Kustomization
from hookrace.installers.kustomize.overlays import Build
from hookrace.installers.releases import Input
from hookrace.machine import scratch
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES, MAX_ENTRIES, MAX_FILES, Budget, LimitError

STDIN = "<stdin>"
SAVED_STDIN_SUFFIX = ".stdin"  # marks a file that holds the standard input of an earlier run
_STARTS_AN_ENTRY = (b"\n", b",", b"{", b"[", b"- -")
SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Source:
    name: str
    data: bytes
    found: bool = False  # in a folder, where files that are not manifests are expected
    chart: Path | None = None
    kustomization: Kustomization | None = None


def gather(path: str, release: Input, stdin: BinaryIO | None, budget: Budget) -> list[Source]:
    sources = []
    try:
        for source in _sources(path, release, stdin):
            budget.size -= len(source.data)
            budget.entries -= sum(map(source.data.count, _STARTS_AN_ENTRY))
            if budget.size < 0 or budget.entries < 0:
                limit = f"{MAX_BYTES >> 20} MB" if budget.size < 0 else f"{MAX_ENTRIES:,} lines, commas and brackets"
                raise LimitError(f"{source.name}: the input is over the limit of {limit}. Pass only one install.")
            sources.append(source)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}. Check the path.") from None
    return sources


def piped(stdin: BinaryIO | None = None) -> bytes:
    stream = stdin or sys.stdin.buffer
    if stream.isatty():
        raise InputError(f"{STDIN}: nothing is piped in. Try `helm template CHART | hookrace check -`.")
    return stream.read(MAX_BYTES + 1)


def _sources(given: str, release: Input, stdin: BinaryIO | None) -> Iterator[Source]:
    if given == "-":
        yield Source(STDIN, piped(stdin))
        return
    if archive := release.pulled.get(given):
        yield Source(
            f"{given}{render_commands.RENDERED}",
            render_commands.render(archive, release.namespace, release.helm),
            chart=archive,
        )
        return
    if remote_charts.is_remote(given):
        raise InputError("a path is a URL, and only the install's chart can be one. Download the file.")
    if not given:
        raise InputError("a path is empty. Pass a file, a folder, or - for standard input.")
    path, members = members_of(given, release.build)
    if release.build.edits and path.is_dir() and not render_commands.is_chart(path):
        with scratch.folder() as folder:
            copy = release.build.edited_copy(path, members, folder)
            data = render_commands.kustomize(
                path, copy, release.build, "--load-restrictor=LoadRestrictionsNone", members=members
            )
        yield Source(f"{path}{render_commands.RENDERED}", data, kustomization=Kustomization(path, members))
        return
    for member in members:
        if member.exists() and render_commands.needs_rendering(member):
            name, data = (
                f"{member}{render_commands.RENDERED}",
                render_commands.render(member, release.namespace, release.helm),
            )
            if render_commands.is_chart(member):
                yield Source(name, data, chart=member)
            else:
                yield Source(name, data, kustomization=Kustomization(member))
        else:
            with member.open("rb") as file:
                yield Source(
                    STDIN if member.suffix == SAVED_STDIN_SUFFIX else str(member),
                    file.read(MAX_BYTES + 1),
                    found=member != path,
                )


def members_of(given: str, build: Build) -> tuple[Path, list[Path]]:
    """The path, and the files, kustomizations and charts that it stands for."""
    path = Path(given)
    if path.name in (*KUSTOMIZATIONS, render_commands.CHART) and path.is_file():
        path = path.parent
    return path, [each for each in (_walk(path) if path.is_dir() else [path]) if build.takes(each, path)]


def _walk(top: Path) -> list[Path]:
    members: list[Path] = []
    for folder, folders, files in own_output.walk(top):
        if render_commands.needs_rendering(folder):
            members.append(folder)
            folders.clear()
            continue
        if (folder / "metadata/annotations.yaml").is_file() and "manifests" in folders:  # an OLM bundle
            folders[:] = ["manifests"]
            continue
        wanted = (folder / each for each in files if each.lower().endswith(SUFFIXES) and not each.startswith("."))
        members += (each for each in wanted if each.is_file() or not each.exists())  # a broken link is then named
        if len(members) > MAX_FILES:
            raise LimitError(f"{top}: it holds over the limit of {MAX_FILES:,} files. Pass only one install.")
    if not members:
        raise InputError(f"{top}: it holds no .yaml, .yml or .json file. Pass the folder with the manifests.")
    return sorted(members)


def decode(source: Source) -> str:
    data = source.data
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{source.name}:{line}: this is not {error.encoding.upper()} text. Save it as UTF-8."
        ) from None
    # Joining files with cat leaves marks in the middle, and a final Ctrl-Z comes from DOS tools.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")
