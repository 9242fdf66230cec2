"""Reads and renders the releases of an install, and the earlier versions of them that --from names."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hookrace.core import progress
from hookrace.core.errors import InputError
from hookrace.install.git_history.checkout import GIT_PREFIX, Checkout
from hookrace.install.inputs import RenderedRelease
from hookrace.install.release_specs import error_with_release_name, require_distinct_names
from hookrace.install.temporary_folders import TemporaryFolders
from hookrace.installers.helm import remote_charts
from hookrace.installers.reading.discovery import discover_releases
from hookrace.installers.reading.reader import read_release
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.tools import notes_on_ignored_annotations, tool_option_for_earlier_version
from hookrace.manifests.manifest import Manifest


@dataclass(frozen=True)
class ReadReleases:
    """The result of `read_releases`."""

    current: Sequence[RenderedRelease]
    earlier: Mapping[str, RenderedRelease]  # by the name of the current release
    notes: Sequence[str]
    temporary_folders: TemporaryFolders
    from_arguments: Sequence[str]  # the values of --from
    checkouts: Sequence[Checkout]

    def error_about_earlier_version(self, error: InputError) -> InputError:
        """Return the error with a prefix that says that it concerns the earlier version (--from)."""
        return _in_earlier_release(error, self.from_arguments, self.checkouts)


def read_releases(specs: Sequence[ReleaseSpec], stdin: bytes) -> ReadReleases:
    """Read each release, any releases that it declares (for a GitOps controller), and their earlier versions."""
    collector = _ReleaseCollector(stdin)
    for spec in specs:
        try:
            collector.add(spec)
        except InputError as error:
            raise error_with_release_name(spec.name, error) from None
    require_distinct_names([release.spec.name for release in collector.current])  # declared releases included
    return ReadReleases(
        collector.current,
        collector.earlier,
        collector.notes,
        collector.folders,
        collector.from_arguments,
        collector.checkouts,
    )


def render_release(spec: ReleaseSpec, stdin: bytes, others: Sequence[RenderedRelease]) -> Manifest:
    """Read one release. The CRDs in the `others` releases determine which of its custom objects are namespaced."""
    crds = [crd for release in others for crd in release.manifest.crds.values()]
    return read_release(spec, io.BytesIO(stdin), crds)


class _ReleaseCollector:
    """Collects the releases in order, because reading a release may need the CRDs of the preceding releases."""

    def __init__(self, stdin: bytes) -> None:
        self.stdin = stdin
        self.folders = TemporaryFolders()
        self.current: list[RenderedRelease] = []
        self.earlier: dict[str, RenderedRelease] = {}
        self.notes: list[str] = []
        self.from_arguments: list[str] = []
        self.checkouts: list[Checkout] = []

    def add(self, given: ReleaseSpec) -> None:
        """Add a release that the user named, together with the releases that it declares."""
        given = self._with_pulled_charts(given)
        added = self._add_current(given)
        if given.earlier_paths:
            self._add_earlier(given, added)
        earlier = [self.earlier[release.spec.name] for release in added if release.spec.name in self.earlier]
        _refuse_unused_helm_flags(given, [*added, *earlier])
        documents = [document for release in added for document in release.manifest.documents]
        for note in notes_on_ignored_annotations(documents):
            self.notes.append(note)
            progress.say(note)

    def _with_pulled_charts(self, given: ReleaseSpec) -> ReleaseSpec:
        has_urls = any(
            remote_charts.is_remote(path) for path in (*given.paths, *given.later_parts, *given.earlier_paths)
        )
        if not has_urls and given.chart_version is None:
            return given
        is_from_git = any(path.startswith(GIT_PREFIX) for path in given.earlier_paths)
        if is_from_git and any(remote_charts.is_remote(path) for path in given.paths):
            raise InputError(
                "--from git:REF cannot be used with a chart URL. Pass the earlier chart as --from URL:VERSION."
            )
        pulled, notes = remote_charts.pull_charts(given, self.folders.new())
        self.notes += notes
        return pulled

    def _add_current(self, given: ReleaseSpec) -> list[RenderedRelease]:
        specs, notes = discover_releases(given, self.stdin)
        self.notes += notes
        added = []
        waits = False  # If a skipped release waits for its predecessors, the next release inherits that wait.
        for spec in specs:
            waits |= spec.waits_for_earlier_releases
            try:
                manifest = render_release(spec, self.stdin, self.current)
            except InputError as error:
                raise (error if spec.name == given.name else error_with_release_name(spec.name, error)) from None
            release = RenderedRelease(replace(spec, waits_for_earlier_releases=waits), manifest)
            if not _only_declares_other_releases(release):
                self.current.append(release)
                added.append(release)
                waits = False
        return added

    def _add_earlier(self, given: ReleaseSpec, current: Sequence[RenderedRelease]) -> None:
        self.from_arguments += [argument for argument in given.earlier_paths if argument not in self.from_arguments]
        paths, repository_roots = self._earlier_paths(given)
        root_spec = replace(
            given,
            paths=tuple(paths),
            later_parts=(),
            earlier_paths=(),
            tool=tool_option_for_earlier_version(given.tool),
        )
        try:
            specs, _ = discover_releases(root_spec, self.stdin, repository_roots)
            earlier = [RenderedRelease(spec, render_release(spec, self.stdin, self.current)) for spec in specs]
        except InputError as error:
            raise _in_earlier_release(error, self.from_arguments, self.checkouts) from None
        earlier = [release for release in earlier if not _only_declares_other_releases(release)]
        by_name = {release.spec.name: release for release in earlier}
        if len(earlier) == len(current) == 1:  # Pair single releases even if their names differ.
            by_name = {current[0].spec.name: earlier[0]}
        for spec, _ in current:
            if match := by_name.get(spec.name):
                self.earlier[spec.name] = match._replace(
                    spec=replace(match.spec, name=spec.name, waits_for_earlier_releases=spec.waits_for_earlier_releases)
                )
            else:
                self.notes.append(
                    f"--from has no earlier version of the release {spec.name}, so the release is upgraded from its "
                    "current version."
                )

    def _earlier_paths(self, given: ReleaseSpec) -> tuple[list[str], list[Path]]:
        """Return the paths that the --from values resolve to, and the roots of any git checkouts made for them."""
        paths: list[str] = []
        roots: list[Path] = []
        for argument in given.earlier_paths:
            if not argument.startswith(GIT_PREFIX):
                paths.append(argument)
                continue
            checkout = Checkout(argument, self.folders.new())
            paths += checkout.paths_for([*given.paths, *given.later_parts])
            roots += checkout.roots
            self.notes += checkout.notes
            self.checkouts.append(checkout)
        return paths, roots


def _only_declares_other_releases(release: RenderedRelease) -> bool:
    return release.spec.build.declares_releases and not release.manifest.documents


def _in_earlier_release(error: InputError, from_arguments: Sequence[str], checkouts: Sequence[Checkout]) -> InputError:
    message = f"in the earlier version, --from {' '.join(from_arguments)}:\n{error}"
    for checkout in checkouts:
        message = checkout.with_git_paths(message)
    return InputError(message)


def _refuse_unused_helm_flags(given: ReleaseSpec, releases: Sequence[RenderedRelease]) -> None:
    """Raise InputError if a flag for Helm is given and there is no chart for it to apply to."""
    if any(release.manifest.charts for release in releases if release.spec.helm == given.helm):
        return
    origins = [document.origin for release in releases for document in release.manifest.documents]
    helm = given.helm
    unused: dict[str, object] = {"--values": helm.values_files or None, "--helm-set": helm.set_arguments or None}
    # Values cannot affect piped `helm template` output. --release and --helm-bin still apply to it, because Helm
    # installs that output under a release name.
    if not given.name and not any(origin.deploy_tool.installs_chart or origin.chart for origin in origins):
        unused |= {"--release": helm.release_name, "--helm-bin": helm.binary}
    if flags := [flag for flag, value in unused.items() if value is not None]:
        raise InputError(
            f"{flags[0]} applies only to a Helm chart, and {' '.join(given.paths)} is not a chart. Pass the chart's "
            "folder, or remove the flag."
        )
