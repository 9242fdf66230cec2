"""Reads each release, and its earlier release, and joins them into one manifest."""

import io
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from hookrace.core import progress
from hookrace.core.errors import InputError
from hookrace.core.kube import ObjectRef, annotations_of, describe, labels_of
from hookrace.install.reader import read_release
from hookrace.installers.argocd import sync_annotations
from hookrace.installers.gitops.discovery import releases_in
from hookrace.installers.helm import remote_charts
from hookrace.installers.releases import Input, in_release, require_distinct
from hookrace.machine import scratch
from hookrace.manifests.git import revisions
from hookrace.manifests.manifest import Document, Manifest, ToolName
from hookrace.manifests.reading.sources import piped


@dataclass(frozen=True)
class Loaded:
    release: Input
    manifest: Manifest


class Loader:
    def __init__(self, given: Sequence[Input]) -> None:
        named = [path for each in given for path in (*each.paths, *each.then, *each.earlier, each.registered)]
        self.stdin = piped() if "-" in named else b""
        self.notes: list[str] = []
        self.current: list[Loaded] = []
        self.earlier: dict[str, Loaded] = {}  # by the name of the release
        self._from: list[str] = []
        self._checkouts: list[revisions.Checkout] = []
        self._folders = ExitStack()  # they stay, since Helm reads a chart again as it installs
        weakref.finalize(self, self._folders.close)
        for each in given:
            try:
                self._load(self._with_its_charts(each))
            except InputError as error:
                raise in_release(each.name, error) from None
        require_distinct([each.release.name for each in self.current])  # an Application names its own

    def again(self, release: Input) -> Loaded:
        return Loaded(release, self._read(release))

    def as_an_upgrade(self, loaded: Loaded, kubeconfig: Path | None) -> Loaded:
        """Its charts rendered again. Only Helm itself tells them of the upgrade, and lets them see the cluster."""
        release = loaded.release
        if not loaded.manifest.charts:
            return loaded
        if any(each.origin.by_helm for each in loaded.manifest.documents):
            release = replace(release, helm=replace(release.helm, upgrade=True, kubeconfig=kubeconfig))
        return Loaded(loaded.release, self._read(release))

    def of_the_earlier(self, error: InputError) -> InputError:
        message = f"in the earlier release, --from {' '.join(self._from)}:\n{error}"
        for checkout in self._checkouts:
            message = checkout.as_in_git(message)
        return InputError(message)

    def _with_its_charts(self, given: Input) -> Input:
        """--chart-version is for the one URL that has no version of its own."""
        urls = [each for each in (*given.paths, *given.then, *given.earlier) if remote_charts.is_remote(each)]
        open_ones = [each for each in urls if not remote_charts.has_its_version(each)]
        if given.chart_version is not None and len(open_ones) != 1:
            raise InputError(
                f"--chart-version goes with one chart's URL that has no version, and {len(open_ones)} are given. "
                "Write a version after each other one, as in oci://HOST/NAME:1.2.3, or leave the flag out."
            )
        if not urls:
            return given
        if any(map(remote_charts.is_remote, given.paths)) and any(
            each.startswith(revisions.PREFIX) for each in given.earlier
        ):
            raise InputError("--from git:REF cannot go with a chart's URL. Give the earlier chart as URL:VERSION.")
        folder, pulled = self._folders.enter_context(scratch.folder()), dict[str, Path]()
        for at, url in enumerate(dict.fromkeys(urls)):
            version = given.chart_version if url in open_ones else None
            pulled[url] = remote_charts.pull(url, version, given.helm.binary, folder / str(at))
            self.notes.append(f"{url} was pulled as {pulled[url].name}.")
        return replace(given, pulled=pulled)

    def _load(self, given: Input) -> None:
        releases, notes = releases_in(given, self.stdin)
        self.notes += notes
        own, waits = [], False
        for each in releases:
            waits |= each.waits
            loaded = Loaded(replace(each, waits=waits), self._read(each, given))
            if loaded.manifest.documents or not each.build.declares_releases:
                self.current.append(loaded)
                own.append(loaded)
                waits = False
        if given.earlier:
            self._load_earlier(given, own)
        self._refuse_helm_flags(given, [*own, *(self.earlier.get(each.release.name, each) for each in own)])
        self._say_if_waves_are_ignored(own)

    def _read(self, release: Input, given: Input | None = None) -> Manifest:
        definitions = [crd for each in self.current for crd in each.manifest.crds.values()]
        try:
            return read_release(release, io.BytesIO(self.stdin), definitions)
        except InputError as error:
            raise (in_release(release.name, error) if given and release.name != given.name else error) from None

    def _load_earlier(self, given: Input, own: Sequence[Loaded]) -> None:
        folder = self._folders.enter_context(scratch.folder())
        checkouts = {
            each: revisions.Checkout(each, folder / str(at))
            for at, each in enumerate(given.earlier)
            if each.startswith(revisions.PREFIX)
        }
        self._from += [each for each in given.earlier if each not in self._from]
        self._checkouts += checkouts.values()
        mine = [*given.paths, *given.then]
        paths = [
            one for each in given.earlier for one in (checkouts[each].paths_for(mine) if each in checkouts else [each])
        ]
        self.notes += [note for each in checkouts.values() for note in each.notes]
        tool = None if given.tool is ToolName.HELM else given.tool
        try:
            roots = [root for each in checkouts.values() for root in each.roots]
            earlier, _ = releases_in(
                replace(given, paths=tuple(paths), then=(), earlier=(), tool=tool), self.stdin, roots
            )
            then = [Loaded(each, self._read(each)) for each in earlier]
            then = [each for each in then if each.manifest.documents or not each.release.build.declares_releases]
            by_name = {each.release.name: each for each in then}
            for name, waits in ((each.release.name, each.release.waits) for each in own):
                if found := then[0] if len(then) == len(own) == 1 else by_name.get(name):
                    self.earlier[name] = Loaded(replace(found.release, name=name, waits=waits), found.manifest)
                else:
                    self.notes.append(f"--from has no release {name}, so that is upgraded from itself.")
        except InputError as error:
            raise self.of_the_earlier(error) from None

    def _refuse_helm_flags(self, given: Input, loaded: Sequence[Loaded]) -> None:
        """Helm's piped output is past its values, but a Helm still installs it."""
        if any(each.manifest.charts for each in loaded if each.release.helm == given.helm):
            return
        has_a_use = given.name or any(
            one.origin.by_helm or one.origin.chart for each in loaded for one in each.manifest.documents
        )
        if flags := (replace(given.helm, binary=None, release=None) if has_a_use else given.helm).flags():
            raise InputError(
                f"{flags[0]} goes with a chart, and {' '.join(given.paths)} is none. "
                "Give the chart's folder, or leave the flag out."
            )

    def _say_if_waves_are_ignored(self, loaded: Sequence[Loaded]) -> None:
        for each in (each for one in loaded for each in one.manifest.documents):
            if each.origin.tool is not ToolName.ARGOCD and annotations_of(each.obj).keys() & {
                sync_annotations.WAVE,
                sync_annotations.HOOK,
            }:
                self.notes.append(
                    f"{each.file}:{each.line}: {describe(each.obj)} has a sync wave or a hook of Argo CD, which "
                    f"{each.origin.tool.partition('-')[0]} ignores. If Argo CD installs it, pass --tool argocd."
                )
                progress.say(self.notes[-1])
                return


def joined(loaded: Sequence[Loaded]) -> Manifest:
    """Each document then has the name of its release, and a stage after those of the releases that it waits for."""
    if len(loaded) == 1 and not loaded[0].release.name:
        return loaded[0].manifest
    kept: dict[ObjectRef, Document] = {}
    first_stage, next_stage = 0, 0
    for each in loaded:
        first_stage = next_stage if each.release.waits else first_stage
        for document in each.manifest.documents:
            origin = replace(document.origin, release=each.release.name)
            placed = replace(document, stage=first_stage + document.stage, origin=origin)
            kept[placed.ref] = _in_both(kept[placed.ref], placed) if placed.ref in kept else placed
            next_stage = max(next_stage, placed.stage + 2)  # one is left for what its servers register
    manifests = [each.manifest for each in loaded]
    webhooks = {
        one.key: replace(one, configuration=kept[one.configuration.ref]) for each in manifests for one in each.webhooks
    }
    return Manifest(
        list(kept.values()),
        list(webhooks.values()),
        manifests[0].namespace,
        [note for each in manifests for note in each.notes],
        [chart for each in manifests for chart in each.charts],
        [sample for each in manifests for sample in each.samples],
        {one.release.name: one.manifest.namespace for one in loaded},
    )


def _in_both(first: Document, later: Document) -> Document:
    """Each release's tool still gets its own, and so meets the other's."""
    origin = replace(first.origin, again=(*first.origin.again, later))
    if first.obj["kind"] == "Namespace":
        metadata = first.obj["metadata"] | {"labels": labels_of(first.obj) | labels_of(later.obj)}
        origin = replace(origin, shipped=origin.shipped or first.obj)
        return replace(first, obj=first.obj | {"metadata": metadata}, origin=origin)
    if first.obj != later.obj:
        raise InputError(
            f"{later.file}:{later.line}: the releases {first.origin.release} and {later.origin.release} both have "
            f"{describe(later.obj)}, and differ in it. Leave it out of one of them."
        )
    return replace(first, origin=origin)
