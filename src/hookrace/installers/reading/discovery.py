"""Reads the tree of releases that the input's GitOps custom resources (declarations) define."""

import io
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, ObjectRef
from hookrace.installers.gitops.declaration_errors import LeaveOut
from hookrace.installers.gitops.declarations import DeclaredRelease, ReadingContext
from hookrace.installers.gitops.known_objects import KnownObjects, ObjectIndex
from hookrace.installers.gitops.left_out import SKIPPED, LeftOutRelease, is_skipped
from hookrace.installers.gitops.release_order import ReleaseKey, ReleaseNode, in_install_order, notes_on_order
from hookrace.installers.gitops.tree_facts import MissingReference, TreeFacts
from hookrace.installers.gitops.unusable_values import reporting_unusable_values
from hookrace.installers.reading.attempts import Attempt, FoundDeclaration
from hookrace.installers.reading.reader import read_release
from hookrace.installers.reading.rendered_release import RenderedRelease
from hookrace.installers.reading.root_declarations import RootDeclarations, find_root_declarations
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.sources.unavailable import SourcesUnavailable, UnavailableSource
from hookrace.installers.tools import DECLARATION_READERS, reader_of
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.reading.limits import MAX_RELEASES, LimitError, first_few_messages
from hookrace.privacy import PrivateValues

# The threads mostly wait for Helm, git or a download.
_THREADS = 6
_LACKS_VALUES = "it cannot be rendered without values that the input does not have"

Item = TypeVar("Item")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class DiscoveredReleases:
    """The releases of a tree, in install order. The first holds the objects beside the user's declarations."""

    releases: Sequence[RenderedRelease]
    left_out: Sequence[LeftOutRelease]
    facts: TreeFacts
    notes: Sequence[str]


def discover_releases(
    given: ReleaseSpec, stdin: bytes, skipped: Sequence[str] = (), checkouts: Sequence[Path] = ()
) -> DiscoveredReleases | None:
    """Read the releases that the given release declares, at any depth. Raise one InputError for all that fail.

    Return None if it declares no release, or if its tool is not a GitOps controller and would apply the declarations as
    ordinary objects. `skipped` are the values of --skip-release. `checkouts` are the roots of hookrace's copies of
    earlier git revisions, which may contain the release's paths.
    """
    if given.tool is not None and given.tool not in DECLARATION_READERS:
        return None
    root = find_root_declarations(given, stdin, checkouts)
    if root is None:
        return None
    found_late: list[Object] = []
    while True:
        discovery = _Discovery(root, skipped, found_late)
        discovery.read_tree(stdin)
        # A release that was read with placeholders may turn out to have had its values in another such release.
        newly_found = discovery.objects_found_late()
        if not newly_found:
            return discovery.result()
        found_late += newly_found


class _Discovery:
    """Builds the tree of releases, level by level.

    A declaration may refer to an object of any other release. So a declaration that misses an object is read again
    once all the releases that can be read without it have been.
    """

    def __init__(self, root: RootDeclarations, skipped: Sequence[str], known_in_advance: Sequence[Object]) -> None:
        self._root = root
        self._skipped = skipped
        self._objects = ObjectIndex()
        self._objects.add(known_in_advance)
        # For each missing object: the first declaration that names it, and the field.
        self._missing: dict[ObjectRef, tuple[Document, str]] = {}
        self._notes: list[str] = []
        self._private = PrivateValues()
        self._tree: dict[ReleaseKey, ReleaseNode] = {}
        self._manifests: dict[ReleaseKey, Manifest] = {}
        self._seen: set[ObjectRef] = set()
        self._pending: list[FoundDeclaration] = []
        self._cluster = ""  # the cluster under test. Empty for the cluster on which the controller runs
        self._for_other_clusters: dict[str, list[FoundDeclaration]] = {}
        self._left_out: list[LeftOutRelease] = []
        self._failures: list[tuple[str, InputError]] = []

    def read_tree(self, stdin: bytes) -> None:
        self._tree[None] = ReleaseNode(self._root.release, None, None)
        self._manifests[None] = read_release(self._root.release, io.BytesIO(stdin))
        self._remember_objects(self._manifests[None])
        for declarations in (self._root.declarations, self._root.fallbacks):
            self._queue(declarations, parent=None)
            self._read_pending()
        self._notes += self._choose_another_cluster_if_needed()

    def objects_found_late(self) -> list[Object]:
        """Return the objects that were missing when a declaration required them, and that are known by now."""
        known = KnownObjects(self._objects)
        return list(filter(None, (known.find(ref.kind, ref.namespace, ref.name) for ref in self._missing)))

    def result(self) -> DiscoveredReleases:
        self._raise_failures()
        for cluster, declarations_of_cluster in self._for_other_clusters.items():
            reason = f"it is installed on another cluster, {self._private.hide(cluster)}"
            self._left_out += [LeftOutRelease(declaration.name, reason) for declaration in declarations_of_cluster]
        tree = {key: self._with_controller_settings(node) for key, node in self._tree.items()}
        releases = [RenderedRelease(spec, self._manifests[key]) for key, spec in in_install_order(tree).items()]
        missing = [
            MissingReference(declaration, ref, field, list(self._objects.by_kind.get(ref.kind, ())))
            for ref, (declaration, field) in self._missing.items()
        ]
        notes = [
            *self._notes,
            *notes_on_order(tree),
            "A source in this repository is read from the working tree, at any revision.",
        ]
        namespaces = frozenset(
            ObjectRef("", "Namespace", "", document.ref.namespace) for document in self._root.declarations
        )
        return DiscoveredReleases(releases, self._left_out, TreeFacts(missing, namespaces, self._private), notes)

    def _queue(self, documents: Sequence[Document], parent: ReleaseKey) -> None:
        for document in documents:
            if reader_of(document.obj) and document.ref not in self._seen:
                self._seen.add(document.ref)
                self._pending.append(FoundDeclaration(document, parent))
        if len(self._seen) > MAX_RELEASES:
            raise LimitError(
                f"the input declares more releases than the limit of {MAX_RELEASES}. "
                "Pass the manifests of only one cluster."
            )

    def _read_pending(self) -> None:
        while self._pending:
            attempts = _in_parallel(self._attempt, self._pending)
            least_doubt = min(attempt.doubt for attempt in attempts)
            self._pending = [attempt.declaration for attempt in attempts if attempt.doubt > least_doubt]
            settled = [attempt for attempt in attempts if attempt.doubt == least_doubt]
            self._private |= PrivateValues.of_objects(
                secret for attempt in settled for secret in attempt.known.secrets_read
            )
            for attempt, manifest in zip(settled, _in_parallel(_render, settled), strict=True):
                self._record(attempt, manifest)

    def _attempt(self, declaration: FoundDeclaration) -> Attempt:
        reader, document, known = declaration.reader, declaration.document, KnownObjects(self._objects)
        given = self._root.release
        helm = given.helm.without_values()
        repository = self._root.repository
        if is_skipped(declaration.name, self._skipped):  # It is read only to learn which objects it defines.
            helm = replace(helm, sources=helm.sources.without_fetching())
            repository = repository.with_sources(helm.sources)
        defaults = ReleaseSpec(name=declaration.name, images=given.images, tool=reader.tool_option, helm=helm)
        context = ReadingContext(defaults, repository, known)
        try:
            with reporting_unusable_values(document):
                documents = reader.expand(document, context)
                if documents != [document] or reader.cluster_of(document.obj) not in ("", self._cluster):
                    return Attempt(declaration, documents, known)
                declared = reader.read(document, context)
            return Attempt(
                declaration, replace(declared, release=self._without_secrets_in_urls(declared.release)), known
            )
        except (LeaveOut, InputError) as error:
            return Attempt(declaration, error, known)

    def _without_secrets_in_urls(self, release: ReleaseSpec) -> ReleaseSpec:
        """Reports use a remote chart's URL as its path, and a parent may have substituted a token into that URL."""
        titles = {title: self._private.hide(title) for title in release.pulled_charts}
        return replace(
            release,
            paths=tuple(titles.get(path, path) for path in release.paths),
            pulled_charts={titles[title]: folder for title, folder in release.pulled_charts.items()},
        )

    def _record(self, attempt: Attempt, rendered: Manifest | LeaveOut | InputError | None) -> None:
        declaration, outcome = attempt.declaration, attempt.outcome
        failure = outcome if isinstance(outcome, Exception) else rendered
        if isinstance(rendered, Manifest):
            self._remember_objects(rendered)
        if is_skipped(declaration.name, self._skipped):
            documents = rendered.documents if isinstance(rendered, Manifest) else ()
            defined = frozenset(document.ref for document in documents)
            self._left_out.append(LeftOutRelease(declaration.name, SKIPPED, defined))
            return
        for ref, field in attempt.known.required_but_missing.items():
            self._missing.setdefault(ref, (declaration.document, field))
        if isinstance(failure, LeaveOut):
            self._left_out.append(LeftOutRelease(declaration.name, self._private.hide(str(failure))))
        elif isinstance(failure, InputError) and attempt.may_be_due_to_placeholders(failure):
            self._left_out.append(LeftOutRelease(declaration.name, _LACKS_VALUES))
        elif isinstance(failure, InputError):
            self._failures.append((declaration.name, failure))
        elif outcome == [declaration.document]:
            cluster = declaration.reader.cluster_of(declaration.document.obj)
            self._for_other_clusters.setdefault(cluster, []).append(declaration)
        elif isinstance(outcome, list):
            self._queue(outcome, declaration.parent)
        elif isinstance(outcome, DeclaredRelease) and isinstance(rendered, Manifest):
            key = declaration.document.ref
            self._tree[key] = ReleaseNode(_declaring_releases(outcome.release), outcome, declaration.parent)
            self._manifests[key] = replace(rendered, notes=[*rendered.notes, *outcome.notes])
            self._queue(rendered.controller_objects, parent=key)

    def _remember_objects(self, manifest: Manifest) -> None:
        self._objects.add(document.obj for document in (*manifest.documents, *manifest.controller_objects))

    def _choose_another_cluster_if_needed(self) -> list[str]:
        """A hub's own cluster may have no webhook. Then test the first cluster that the hub manages, and say so."""
        has_webhook = any(manifest.every_webhook for manifest in self._manifests.values())
        if has_webhook or not self._for_other_clusters:
            return []
        self._cluster = min(self._for_other_clusters)
        self._pending = self._for_other_clusters.pop(self._cluster)
        self._read_pending()
        return [f"The controller's own cluster has no webhook, so the releases of {self._cluster} are installed too."]

    def _with_controller_settings(self, node: ReleaseNode) -> ReleaseNode:
        """Apply the settings of the controller itself, which any release of the tree may hold."""
        reader = reader_of(node.declared.document.obj) if node.declared else None
        if node.declared is None or reader is None:
            return node
        declared = replace(node.declared, release=node.release)
        declared = reader.with_controller_settings(declared, KnownObjects(self._objects))
        return ReleaseNode(declared.release, declared, node.parent)

    def _raise_failures(self) -> None:
        unavailable: list[UnavailableSource] = []
        broken: list[tuple[str, InputError]] = []
        for name, error in self._failures:
            if isinstance(error, SourcesUnavailable):
                unavailable += [source.without(self._private) for source in error.needed_by(name).sources]
            else:
                broken.append((name, error))
        if unavailable and not broken:
            raise SourcesUnavailable(unavailable)
        if broken:
            lines = first_few_messages(
                [f"in the release {name}: {self._private.hide(str(error))}" for name, error in broken]
            )
            names = json.dumps(list(dict.fromkeys(name for name, _ in self._failures)))
            lines.append(
                f"To check the other releases, put this line at the top of hookrace.toml: skip-release = {names}"
            )
            raise InputError(
                "\n".join([*lines, *([f"Also, {SourcesUnavailable(unavailable)}"] if unavailable else [])])
            )


def _render(attempt: Attempt) -> Manifest | LeaveOut | InputError | None:
    if not isinstance(attempt.outcome, DeclaredRelease):
        return None
    try:
        return read_release(_declaring_releases(attempt.outcome.release))
    except (LeaveOut, InputError) as error:
        return error


def _declaring_releases(release: ReleaseSpec) -> ReleaseSpec:
    return replace(release, build=replace(release.build, declares_releases=True))


def _in_parallel(function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(function, items))
