"""Reads and renders the releases of an install, and the earlier versions of them that --from names."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hookrace.core import progress
from hookrace.core.errors import InputError
from hookrace.core.kube import ObjectRef
from hookrace.install.git_history.checkout import GIT_PREFIX, Checkout
from hookrace.install.release_selection import select_releases
from hookrace.install.release_specs import error_with_release_name, require_distinct_names
from hookrace.install.temporary_folders import TemporaryFolders
from hookrace.installers.gitops.left_out import SKIPPED, LeftOutRelease, describe_left_out, is_skipped
from hookrace.installers.helm import remote_charts
from hookrace.installers.reading.discovery import discover_releases
from hookrace.installers.reading.reader import read_release
from hookrace.installers.reading.rendered_release import RenderedRelease
from hookrace.installers.release_spec import Prerequisite, ReleaseSpec
from hookrace.installers.render_commands import is_chart
from hookrace.installers.sources.unavailable import SourcesUnavailable, UnavailableSource
from hookrace.installers.tools import notes_on_ignored_annotations, tool_option_for_earlier_version
from hookrace.machine import capacity
from hookrace.manifests.kinds import kind_of_crd
from hookrace.manifests.manifest import Manifest

# How many pods the releases without webhooks may bring a cluster to. A node runs at most 110, Kubernetes' own included.
_PODS_PER_CORE = 12
_MAX_PODS = 80


@dataclass(frozen=True)
class ReadReleases:
    """The result of `read_releases`."""

    current: Sequence[RenderedRelease]
    earlier: Mapping[str, RenderedRelease]  # by the name of the current release
    left_out: Sequence[LeftOutRelease]
    notes: Sequence[str]
    temporary_folders: TemporaryFolders
    from_arguments: Sequence[str]  # the values of --from
    checkouts: Sequence[Checkout]

    def error_about_earlier_version(self, error: InputError) -> InputError:
        """Return the error with a prefix that says that it concerns the earlier version (--from)."""
        return _in_earlier_release(error, self.from_arguments, self.checkouts)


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
    if not collector.current:
        raise InputError("\n".join(["no release is left to check.", *describe_left_out(collector.left_out)]))
    left_out_names = [release.name for release in collector.left_out]
    unused = [glob for glob in skipped if not any(is_skipped(name, [glob]) for name in left_out_names)]
    return ReadReleases(
        collector.current,
        collector.earlier,
        _with_distinct_names(collector.left_out),
        [*collector.notes, *(f"skip-release {glob} matches no release." for glob in unused)],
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

    def __init__(self, stdin: bytes, skipped: Sequence[str]) -> None:
        self.stdin = stdin
        self.skipped = skipped
        self.left_out: list[LeftOutRelease] = []
        self.folders = TemporaryFolders()
        self.current: list[RenderedRelease] = []
        self.earlier: dict[str, RenderedRelease] = {}
        self.notes: list[str] = []
        self.from_arguments: list[str] = []
        self.checkouts: list[Checkout] = []

    def add(self, given: ReleaseSpec) -> None:
        """Add a release that the user named, together with the releases that it declares."""
        if given.name and is_skipped(given.name, self.skipped):
            self.left_out.append(LeftOutRelease(given.name, SKIPPED, self._objects_if_local(given)))
            return
        given = self._with_pulled_charts(given)
        added = self._add_current(given)
        if given.earlier_paths:
            self._add_earlier(given, added)
        earlier = [self.earlier[release.spec.name] for release in added if release.spec.name in self.earlier]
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
            added = [self._with_other_releases_crds(release, [*self.current, *selected]) for release in selected]
            added = [_after(self.current, release) for release in added]
            self.left_out += [*discovered.left_out, *not_needed]
            self.notes += discovered.notes
        self.current += added
        return added

    def _with_other_releases_crds(
        self, release: RenderedRelease, releases: Sequence[RenderedRelease]
    ) -> RenderedRelease:
        """Render a declared release again if the CRDs of the other releases change its objects.

        They say which kinds have no namespace. A tool that runs `helm template` also tells the chart that they exist.
        """
        spec, manifest = release
        others = [other for other in releases if other is not release]
        kinds = [kind_of_crd(crd) for other in others for crd in other.manifest.crds.values()]
        is_namespaced = {(kind.group, kind.kind): kind.namespaced for kind in kinds}
        refs = [document.ref for document in manifest.documents]
        has_wrong_scope = any(is_namespaced.get((ref.group, ref.kind)) is (not ref.namespace) for ref in refs)
        if (
            kinds
            and manifest.charts
            and not any(document.origin.deploy_tool.installs_chart for document in manifest.documents)
        ):
            versions = [(kind.api_version(version), kind.kind) for kind in kinds for version in kind.versions]
            served = sorted({name for version, kind in versions for name in (version, f"{version}/{kind}")})
            spec = replace(spec, helm=replace(spec.helm, api_versions=spec.helm.api_versions or tuple(served)))
        if spec is release.spec and not has_wrong_scope:
            return release
        try:
            return RenderedRelease(spec, replace(render_release(spec, self.stdin, others), notes=manifest.notes))
        except InputError as error:
            raise error_with_release_name(spec.name, error) from None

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
            if discovered := discover_releases(root_spec, self.stdin, self.skipped, repository_roots):
                names = {release.spec.name for release in current}
                with_objects = [release for release in discovered.releases if release.manifest.documents]
                earlier = [release for release in with_objects if release.spec.name in names] or with_objects
                earlier = [self._with_other_releases_crds(release, earlier) for release in earlier]
            else:
                earlier = [RenderedRelease(root_spec, render_release(root_spec, self.stdin, self.current))]
        except InputError as error:
            raise _in_earlier_release(error, self.from_arguments, self.checkouts) from None
        by_name = {release.spec.name: release for release in earlier}
        if len(earlier) == len(current) == 1:  # Pair single releases even if their names differ.
            by_name = {current[0].spec.name: earlier[0]}
        for spec, _ in current:
            if match := by_name.get(spec.name):
                self.earlier[spec.name] = match._replace(
                    spec=replace(
                        match.spec,
                        name=spec.name,
                        waits_for_earlier_releases=spec.waits_for_earlier_releases,
                        prerequisites=spec.prerequisites,
                    )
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
            checkout = Checkout(argument, self.folders.new(), offline=given.helm.sources.offline)
            paths += checkout.paths_for([*given.paths, *given.later_parts])
            roots += checkout.roots
            self.notes += checkout.notes
            self.checkouts.append(checkout)
        return paths, roots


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
