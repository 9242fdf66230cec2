"""Turns a path into raw YAML by reading files, searching folders, and rendering charts and kustomizations.

In this module, a "member" is one file, chart or kustomization at or below the path.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from hookrace.core.errors import InputError
from hookrace.installers import render_commands
from hookrace.installers.helm import remote_charts
from hookrace.installers.kustomize.build_options import BuildOptions
from hookrace.installers.kustomize.origins import KUSTOMIZATIONS, Kustomization
from hookrace.installers.olm.bundle_folder import BUNDLE_MANIFESTS_FOLDER, is_bundle_folder
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.render_commands import CHART_FILE, RENDERED_SUFFIX, is_chart, needs_rendering
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES, MAX_ENTRIES, MAX_FILES, InputAllowance, LimitError
from hookrace.manifests.reading.text_input import SAVED_STDIN_SUFFIX, STDIN, SUFFIXES, Source, decode, read_stdin
from hookrace.privacy.urls import public_url

# Counting these gives a cheap upper bound on the number of YAML nodes, before anything is parsed.
_ENTRY_MARKERS = (b"\n", b",", b"{", b"[", b"- -")


@dataclass(frozen=True)
class ReleaseSource:
    """The content of one file, or the output of one run of Helm or kustomize."""

    name: str
    data: bytes
    # True if a folder search found the file. Non-Kubernetes content in it is then skipped.
    found_in_folder: bool = False
    chart: Path | None = None
    added_subcharts: Sequence[Path] = ()  # the chart's dependencies that its charts/ folder lacks
    kustomization: Kustomization | None = None
    notes: Sequence[str] = ()

    def text(self) -> str:
        """Return the decoded content. Raise InputError if it is not text."""
        return decode(Source(self.name, self.data))


def read_sources(
    path: str, release: ReleaseSpec, stdin: BinaryIO | None, budget: InputAllowance
) -> list[ReleaseSource]:
    """Return the sources at one of the release's paths, and subtract their size from the remaining input limits."""
    sources = []
    try:
        for source in _read_path(path, release, stdin):
            _subtract_from_budget(budget, source)
            sources.append(source)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}. Check the path.") from None
    return sources


def members_of(given: str, build: BuildOptions) -> tuple[Path, list[Path]]:
    """Return the path, and the files, kustomizations and charts of the release that are at or below it.

    The path of a kustomization.yaml or a Chart.yaml is treated as the path of its folder.
    """
    path = Path(given)
    if path.name in (*KUSTOMIZATIONS, CHART_FILE) and path.is_file():
        path = path.parent
    members = _search_folder(path) if path.is_dir() else [path]
    # A GitOps controller accepts an empty folder.
    if not members and not build.builder and not build.skip_marker:
        raise InputError(
            f"{path}: the folder contains no .yaml, .yml or .json file. Pass the folder with the manifests."
        )
    return path, [member for member in members if build.includes(member, path)]


def _subtract_from_budget(budget: InputAllowance, source: ReleaseSource) -> None:
    budget.size -= len(source.data)
    budget.entries -= sum(source.data.count(marker) for marker in _ENTRY_MARKERS)
    if budget.size < 0 or budget.entries < 0:
        limit = f"{MAX_BYTES >> 20} MB" if budget.size < 0 else f"{MAX_ENTRIES:,} lines, commas and brackets"
        raise LimitError(f"{source.name}: the input is over the limit of {limit}. Pass only one install.")


def _read_path(given: str, release: ReleaseSpec, stdin: BinaryIO | None) -> Iterator[ReleaseSource]:
    if given == "-":
        yield ReleaseSource(STDIN, read_stdin(stdin))
    elif given in release.pulled_charts:
        yield _render_chart(given, release.pulled_charts[given], release)
    elif remote_charts.is_remote(given):
        raise InputError(
            "a path is a URL, but only the chart to install can be given by URL. "
            "Download the file, and pass its local path."
        )
    elif not given:
        raise InputError("a path is empty. Pass a file, a folder, or - for standard input.")
    else:
        path, members = members_of(given, release.build)
        if release.build.builder and path.is_dir() and not is_chart(path):
            kustomization = _kustomization_to_build(path, members, release)
            built = release.build.builder.build(kustomization)
            yield ReleaseSource(
                f"{path}{RENDERED_SUFFIX}", built.manifests, kustomization=kustomization, notes=built.notes
            )
        else:
            sources = (_read_member(member, release, found_in_folder=member != path) for member in members)
            marker = release.build.skip_marker
            yield from (
                source for source in sources if not (marker and source.found_in_folder and marker in source.data)
            )


def _read_member(member: Path, release: ReleaseSpec, *, found_in_folder: bool) -> ReleaseSource:
    if member.exists() and is_chart(member):
        return _render_chart(str(member), member, release)
    if member.exists() and needs_rendering(member):
        kustomization = _kustomization_to_build(member, (), release)
        built = render_commands.kustomize(kustomization, member)
        return ReleaseSource(f"{member}{RENDERED_SUFFIX}", built, kustomization=kustomization)
    name = STDIN if member.suffix == SAVED_STDIN_SUFFIX else str(member)
    with member.open("rb") as file:
        return ReleaseSource(name, file.read(MAX_BYTES + 1), found_in_folder)


def _render_chart(name: str, chart: Path, release: ReleaseSpec) -> ReleaseSource:
    rendered = render_commands.render_chart(chart, release.namespace, release.helm)
    return ReleaseSource(
        f"{name}{RENDERED_SUFFIX}", rendered.manifests, chart=chart, added_subcharts=rendered.added_subcharts
    )


def _kustomization_to_build(folder: Path, members: Sequence[Path], release: ReleaseSpec) -> Kustomization:
    kustomization = Kustomization(folder, members)
    if kustomization.remote_resources and release.helm.sources.offline:
        raise InputError(
            f"{folder}: kustomize would fetch {public_url(kustomization.remote_resources[0])}, but --offline is set. "
            "Leave out --offline, or put a copy of that resource into the repository."
        )
    return kustomization


def _search_folder(top: Path) -> list[Path]:
    """Return the manifest files, charts and kustomizations at or below the folder, sorted."""
    members: list[Path] = []
    for folder, subfolders, file_names in own_output.walk(top):
        if needs_rendering(folder):
            members.append(folder)
            subfolders.clear()
        elif is_bundle_folder(folder) and BUNDLE_MANIFESTS_FOLDER in subfolders:
            subfolders[:] = [BUNDLE_MANIFESTS_FOLDER]
        else:
            members += [folder / name for name in file_names if _may_be_manifest(folder / name)]
            if len(members) > MAX_FILES:
                raise LimitError(
                    f"{top}: the folder has more files than the limit of {MAX_FILES:,}. Pass only one install."
                )
    return sorted(members)


def _may_be_manifest(file: Path) -> bool:
    if file.name.startswith(".") or not file.name.lower().endswith(SUFFIXES):
        return False
    # Keep a broken symlink, so that opening it reports an error with its name.
    return file.is_file() or not file.exists()
