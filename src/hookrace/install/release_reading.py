"""Reads and renders the releases of an install, and the earlier versions of them that --from names."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hookrace.core import progress
from hookrace.core.errors import InputError
from hookrace.core.kube import ObjectRef
from hookrace.install.earlier_releases import EarlierReleases
from hookrace.install.git_history.checkout import GIT_PREFIX
from hookrace.install.release_selection import select_releases
from hookrace.install.release_specs import error_with_release_name, require_distinct_names
from hookrace.install.shared_crds import SharedCrds, render_release
from hookrace.install.temporary_folders import TemporaryFolders
from hookrace.installers.gitops.left_out import SKIPPED, LeftOutRelease, is_skipped
from hookrace.installers.gitops.tree_facts import TreeFacts
from hookrace.installers.helm import remote_charts
from hookrace.installers.reading.discovery import discover_releases
from hookrace.installers.reading.rendered_release import RenderedRelease
from hookrace.installers.release_spec import Prerequisite, ReleaseSpec
from hookrace.installers.render_commands import is_chart
from hookrace.installers.sources.unavailable import SourcesUnavailable, UnavailableSource
from hookrace.installers.tools import notes_on_ignored_annotations
from hookrace.machine import capacity

# How many pods the releases without webhooks may bring a cluster to. A node runs at most 110, Kubernetes' own included.
_PODS_PER_CORE = 12
_MAX_PODS = 80


@dataclass(frozen=True)
class ReadReleases:
    """The result of `read_releases`."""

    current: Sequence[RenderedRelease]
    earlier: EarlierReleases
    left_out: Sequence[LeftOutRelease]
    tree: TreeFacts | None  # None if no path declares releases for a GitOps controller
    notes: Sequence[str]
    temporary_folders: TemporaryFolders


def read_releases(specs: Sequence[ReleaseSpec], stdin: bytes, skipped: Sequence[str] = ()) -> ReadReleases:
    """Read each release, any releases that it declares (for a GitOps controller), and their earlier versions.

    `skipped` are the values of --skip-release.
    """
    collector = _ReleaseCollector(stdin, skipped)
    unavailable: list[UnavailableSource] = []
    for spec in specs:
        try:
            collector.add(spec)
        except SourcesUnavailable as error:
            unavailable += error.needed_by(spec.name).sources
        except InputError as error:
            raise error_with_release_name(spec.name, error) from None
    if unavailable:
        raise SourcesUnavailable(unavailable)
    require_distinct_names([release.spec.name for release in collector.current])  # declared releases included
    left_out_names = [release.name for release in collector.left_out]
    unused = [glob for glob in skipped if not any(is_skipped(name, [glob]) for name in left_out_names)]
    return ReadReleases(
        collector.current,
        collector.earlier,
        _with_distinct_names(collector.left_out),
        collector.tree and collector.tree | TreeFacts(substituted_secrets=collector.earlier.substituted_secrets),
        [*collector.notes, *collector.earlier.notes, *(f"skip-release {glob} matches no release." for glob in unused)],
        collector.folders,
    )


class _ReleaseCollector:
    """Collects the releases in order, because reading a release may need the CRDs of the preceding releases."""

    def __init__(self, stdin: bytes, skipped: Sequence[str]) -> None:
        self.stdin = stdin
        self.skipped = skipped
        self.left_out: list[LeftOutRelease] = []
        self.folders = TemporaryFolders()
        self.current: list[RenderedRelease] = []
        self.earlier = EarlierReleases(stdin, skipped, self.folders)
        self.tree: TreeFacts | None = None
        self.notes: list[str] = []

    def add(self, given: ReleaseSpec) -> None:
        """Add a release that the user named, together with the releases that it declares."""
        if given.name and is_skipped(given.name, self.skipped):
            self.left_out.append(LeftOutRelease(given.name, SKIPPED, self._objects_if_local(given)))
            return
        given = self._with_pulled_charts(given)
        added = self._add_current(given)
        if given.earlier_paths:
            self.earlier.add(given, added, self.current)
        earlier = filter(None, (self.earlier.by_release.get(release.spec.name) for release in added))
        # The chart that declares the releases may have no object of its own, and so be no release.
        if not any(is_chart(Path(path)) for path in given.paths):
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
        pulled, notes = remote_charts.pull_charts(given)
        self.notes += notes
        return pulled

    def _objects_if_local(self, spec: ReleaseSpec) -> frozenset[ObjectRef]:
        """Return the objects of a release that is skipped, as far as they can be read without fetching anything."""
        offline = replace(spec, helm=replace(spec.helm, sources=spec.helm.sources.without_fetching()))
        with suppress(InputError):
            return frozenset(document.ref for document in render_release(offline, self.stdin, self.current).documents)
        return frozenset()

    def _add_current(self, given: ReleaseSpec) -> list[RenderedRelease]:
        discovered = discover_releases(given, self.stdin, self.skipped)
        if discovered is None:
            added = [RenderedRelease(given, render_release(given, self.stdin, self.current))]
        else:
            selected, not_needed = select_releases(discovered.releases, self.current, max_pods=_max_pods())
            crds = SharedCrds([*self.current, *selected], self.stdin)
            added = [_after(self.current, crds.applied_to(release)) for release in selected]
            self.tree = (self.tree or TreeFacts()) | discovered.facts
            self.left_out += [*discovered.left_out, *not_needed]
            self.notes += discovered.notes
        self.current += added
        return added


def _after(earlier_tables: Sequence[RenderedRelease], declared: RenderedRelease) -> RenderedRelease:
    """Make a declared release wait for the releases of the [[release]] tables before its own."""
    waits = [Prerequisite(release.spec.name) for release in earlier_tables]
    return declared._replace(spec=replace(declared.spec, prerequisites=(*waits, *(declared.spec.prerequisites or ()))))


def _max_pods() -> int:
    return min(_PODS_PER_CORE * capacity.cores(), _MAX_PODS)


def _with_distinct_names(releases: Sequence[LeftOutRelease]) -> list[LeftOutRelease]:
    """Number the releases that share a name, as a Kustomization and its HelmRelease often do."""
    uses = Counter[str]()
    distinct = []
    for release in releases:
        uses[release.name] += 1
        number = uses[release.name]
        distinct.append(release if number == 1 else replace(release, name=f"{release.name} ({number})"))
    return distinct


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
