"""Finds the releases that the input's GitOps custom resources (declarations) define, including nested releases.

In this module, a "member" is one file, chart or kustomization at or below a release's path.
"""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.core.kube import Object
from hookrace.installers.gitops.declaration_errors import RemoteSourceError
from hookrace.installers.gitops.declarations import DeclarationReader, DeclaredRelease
from hookrace.installers.gitops.release_order import ReleaseKey, ReleaseNode, in_install_order, notes_on_order
from hookrace.installers.gitops.source_repository import SourceRepository
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.kustomize.origins import KUSTOMIZATIONS, Kustomization
from hookrace.installers.reading.reader import read_release
from hookrace.installers.reading.sources import ReleaseSource, members_of
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.render_commands import is_chart
from hookrace.installers.tools import TOOLS
from hookrace.manifests.manifest import Document
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES

_MAX_RELEASES = 100
_READERS_BY_OPTION = {tool.option: tool.declaration_reader for tool in TOOLS if tool.declaration_reader}
_GITOPS_API_GROUPS = "|".join(reader.api_group_pattern for reader in _READERS_BY_OPTION.values())
_GITOPS_API_VERSION = re.compile(rf"apiVersion\W+({_GITOPS_API_GROUPS})/")


def discover_releases(
    given: ReleaseSpec, stdin: bytes, checkouts: Sequence[Path] = ()
) -> tuple[list[ReleaseSpec], list[str]]:
    """Expand the given release into the releases that it declares. Return them in install order, with notes.

    The given release is returned unchanged if it declares no release, or if its tool is not a GitOps controller and
    would apply the declarations as ordinary objects. `checkouts` are the roots of hookrace's copies of earlier git
    revisions, which may contain the release's paths.
    """
    if given.tool is not None and given.tool not in _READERS_BY_OPTION:
        return [given], []
    discovery = _Discovery(stdin, checkouts)
    discovery.add(given, declared=None, parent=None)
    if len(discovery.tree) == 1:
        return [given], []
    *kinds, last_kind = [kind for reader in _READERS_BY_OPTION.values() for kind in reader.release_kinds]
    source_note = f"Each {', '.join(kinds)} and {last_kind} is read from the working tree."
    return in_install_order(discovery.tree), [*notes_on_order(discovery.tree), source_note]


@dataclass(frozen=True)
class _Declaration:
    """A declaration that has been found, but not yet read."""

    document: Document
    member: Path  # the file, chart or kustomization that holds it
    tool_option: str

    @property
    def reader(self) -> DeclarationReader:
        return _READERS_BY_OPTION[self.tool_option]


class _Discovery:
    """Builds the tree of releases, depth first."""

    def __init__(self, stdin: bytes, checkouts: Sequence[Path]) -> None:
        self._stdin = stdin
        self._checkouts = checkouts
        self._known_objects: list[Object] = []  # every object read so far, which declarations may refer to
        self.tree: dict[ReleaseKey, ReleaseNode] = {}

    def add(self, release: ReleaseSpec, declared: DeclaredRelease | None, parent: ReleaseKey) -> None:
        """Add a release to the tree, and then the releases that its source declares."""
        key = declared.document.ref if declared else None
        self.tree[key] = ReleaseNode(release, declared, parent)
        if len(self.tree) > _MAX_RELEASES:
            raise InputError(
                f"the input declares more releases than the limit of {_MAX_RELEASES}. "
                "Pass the manifests of only one cluster."
            )
        members = list(dict.fromkeys(self._members_that_may_declare(release)))
        declarations: list[_Declaration] = []
        for member in members:
            declarations += self._new_declarations_in(member, release)
        # Do not return early for a declared release that mentions GitOps objects, even if it has no new declaration. It
        # may contain its own declaration, or objects that configure the controller, and `declares_releases` must be set
        # so that those objects are not installed.
        if not declarations and not (declared and members):
            return
        # A folder may hold both a declaration and that declaration's source, which must not be installed twice.
        other_sources = frozenset[Path]().union(*map(self._source_paths, declarations))
        build = replace(release.build, other_sources=other_sources, declares_releases=True)
        release = replace(release, build=build)
        self.tree[key] = ReleaseNode(release, declared, parent)
        self._read_documents(release)
        for declaration in declarations:
            is_in_this_release = build.includes(declaration.member, declaration.member)
            if is_in_this_release and declaration.document.ref not in self.tree:
                child = self._read_declaration(declaration, release)
                self.add(child.release, child, parent=key)

    def _members_that_may_declare(self, release: ReleaseSpec) -> Iterator[str]:
        """Yield the members whose raw text mentions a GitOps API group. Rendering every chart would take too long."""
        for path in release.paths:
            if path == "-":
                if _mentions_gitops_group(self._stdin):
                    yield path
                continue
            with suppress(InputError, OSError):  # Reading the release will report what is wrong with the path.
                top, members = members_of(path, release.build)
                matching_members = [
                    member for member in members if any(map(_mentions_gitops_group, _raw_texts(member)))
                ]
                if matching_members and release.build.kustomization_edits:
                    matching_members = [top]  # The edits apply to the folder as a whole.
                yield from map(str, matching_members)

    def _new_declarations_in(self, member: str, release: ReleaseSpec) -> Iterator[_Declaration]:
        for document in self._read_documents(replace(release, paths=(member,))):
            for option, reader in _READERS_BY_OPTION.items():
                if reader.is_declaration(document.obj) and document.ref not in self.tree:
                    yield _Declaration(document, Path(member), option)

    def _read_documents(self, release: ReleaseSpec) -> Sequence[Document]:
        """Read the release's main paths, and remember their objects for declarations to refer to."""
        documents = read_release(
            replace(release, later_parts=(), registered_dump_path=None), io.BytesIO(self._stdin)
        ).documents
        self._known_objects += [document.obj for document in documents]
        return documents

    def _source_paths(self, declaration: _Declaration) -> set[Path]:
        """Return the paths that the declared release installs, except those that hold the declaration itself."""
        repository = SourceRepository(declaration.document, self._checkouts)
        paths: set[Path] = set()
        for path in declaration.reader.source_paths(declaration.document.obj):
            if isinstance(path, str):
                with suppress(InputError):  # Reading the declaration will report the error.
                    source = Path(repository.find(path))
                    paths.update(included.resolve() for included in (source, *_kustomize_inputs(source)))
        return {path for path in paths if not declaration.member.resolve().is_relative_to(path)}

    def _read_declaration(self, declaration: _Declaration, parent: ReleaseSpec) -> DeclaredRelease:
        helm = HelmOptions(binary=parent.helm.binary, kubernetes_version=parent.helm.kubernetes_version)
        defaults = ReleaseSpec(images=parent.images, tool=declaration.tool_option, helm=helm)
        repository = SourceRepository(declaration.document, self._checkouts)
        try:
            return declaration.reader.read(declaration.document, defaults, repository, self._known_objects)
        except RemoteSourceError as error:
            options = " or ".join(f'"{option}"' for option in _READERS_BY_OPTION)
            raise InputError(
                f"{error} hookrace does not fetch remote sources. "
                "Download the source with `helm pull` or `git clone`, and list each release as a "
                f"[[release]] table in hookrace.toml, with its path and tool = {options}. "
                "To apply this custom resource as an ordinary object instead, pass --tool kubectl."
            ) from None


def _kustomize_inputs(folder: Path) -> list[Path]:
    """Return the files and base folders that a kustomization in the folder is built from."""
    return [file.parent if file.name in KUSTOMIZATIONS else file for file in Kustomization(folder).files]


def _raw_texts(member: Path) -> Iterator[bytes]:
    """Yield the content of a file, of a chart's templates, or of the files that a kustomization names."""
    files: list[Path] = []
    if is_chart(member):
        for folder, _, names in own_output.walk(member / "templates"):
            files += [folder / name for name in names]
    else:
        files = Kustomization(member).files if member.is_dir() else [member]
    for file in files:
        if file.is_file():
            with file.open("rb") as opened:
                yield opened.read(MAX_BYTES)


def _mentions_gitops_group(data: bytes) -> bool:
    try:
        return bool(_GITOPS_API_VERSION.search(ReleaseSource("", data).text()))
    except InputError:
        return False
