"""Finds the GitOps custom resources (declarations) in the paths that the user gave.

Those paths may also hold the files that the declarations install, which must not be installed a second time. In this
module, a "member" is one file, chart or kustomization at or below a path.
"""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.installers.gitops.declaration_errors import LeaveOut
from hookrace.installers.gitops.declarations import ReadingContext
from hookrace.installers.gitops.known_objects import KnownObjects, ObjectIndex
from hookrace.installers.gitops.source_repository import SourceRepository, path_in
from hookrace.installers.gitops.unusable_values import reporting_unusable_values
from hookrace.installers.kustomize.origins import KUSTOMIZATIONS, Kustomization
from hookrace.installers.reading.reader import read_release
from hookrace.installers.reading.sources import ReleaseSource, members_of
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.render_commands import CHART_FILE, is_chart
from hookrace.installers.tools import DECLARATION_READERS, reader_of
from hookrace.manifests.manifest import Document
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES

_GITOPS_API_GROUPS = "|".join(reader.api_group_pattern for reader in DECLARATION_READERS.values())
_GITOPS_API_VERSION = re.compile(rf"apiVersion\W+({_GITOPS_API_GROUPS})/")


@dataclass(frozen=True)
class RootDeclarations:
    """What the user's paths declare."""

    release: ReleaseSpec  # the objects beside the declarations
    repository: SourceRepository
    declarations: Sequence[Document]
    # The declarations in a folder that another declaration installs, as a bootstrapped cluster's folder is. They
    # count only if that declaration does not yield them, because it may patch them.
    fallbacks: Sequence[Document]


@dataclass(frozen=True)
class _Found:
    document: Document
    member: Path  # the resolved path of the member that holds the declaration
    sources: frozenset[Path]  # the resolved paths that the declaration installs

    def is_in(self, paths: frozenset[Path]) -> bool:
        return not paths.isdisjoint((self.member, *self.member.parents))


def find_root_declarations(given: ReleaseSpec, stdin: bytes, checkouts: Sequence[Path]) -> RootDeclarations | None:
    """Return None if the paths declare no release."""
    release = replace(given, build=replace(given.build, declares_releases=True))
    documents = list(_declarations_by_member(release, stdin))
    if not documents:
        return None
    first_member, first_document = documents[0]
    # A chart's document may come from a subchart that was fetched, and so be outside the repository.
    file_in_repository = str(first_member / CHART_FILE) if is_chart(first_member) else first_document.file
    repository = SourceRepository(file_in_repository, given.helm.sources, checkouts)
    found = [_Found(document, member, _sources_of(document, given, repository)) for member, document in documents]
    self_managed = [declaration for declaration in found if declaration.is_in(declaration.sources)]
    all_sources = frozenset[Path]().union(*(declaration.sources for declaration in found))
    nested_sources = all_sources.difference(*(declaration.sources for declaration in self_managed))
    outermost = [declaration for declaration in found if not declaration.is_in(nested_sources)]
    first = [
        declaration for declaration in outermost if declaration in self_managed or not declaration.is_in(all_sources)
    ]
    return RootDeclarations(
        replace(release, build=replace(release.build, other_sources=all_sources)),
        repository,
        [declaration.document for declaration in first],
        [declaration.document for declaration in outermost if declaration not in first],
    )


def _declarations_by_member(release: ReleaseSpec, stdin: bytes) -> Iterator[tuple[Path, Document]]:
    for member in dict.fromkeys(_members_that_may_declare(release, stdin)):
        only_member = replace(release, paths=(member,), later_parts=(), registered_dump_path=None)
        for document in read_release(only_member, io.BytesIO(stdin)).controller_objects:
            if reader_of(document.obj):
                yield Path(member).resolve(), document


def _members_that_may_declare(release: ReleaseSpec, stdin: bytes) -> Iterator[str]:
    """Yield the members whose raw text mentions a GitOps API group. Rendering every chart would take too long."""
    for path in release.paths:
        if path == "-":
            if _mentions_gitops_group(stdin):
                yield path
            continue
        with suppress(InputError, OSError):  # Reading the release will report what is wrong with the path.
            _, members = members_of(path, release.build)
            yield from (str(member) for member in members if _may_declare(member, release))


def _may_declare(member: Path, release: ReleaseSpec) -> bool:
    # A subchart that makes declarations out of values cannot be searched before it is fetched.
    values_files = [member / "values.yaml", *map(Path, release.helm.values_files)] if is_chart(member) else []
    return any(map(_mentions_gitops_group, _contents_of(_files_of(member)))) or any(
        reader.values_pattern and re.search(reader.values_pattern, content)
        for content in _contents_of(values_files)
        for reader in DECLARATION_READERS.values()
    )


def _sources_of(declaration: Document, given: ReleaseSpec, repository: SourceRepository) -> frozenset[Path]:
    """Return the paths of this repository that the declaration installs."""
    reader = reader_of(declaration.obj)
    assert reader is not None
    defaults = ReleaseSpec(helm=given.helm.without_values())
    paths: set[Path] = set()
    # Reading the declaration will report any error.
    with suppress(InputError, LeaveOut), reporting_unusable_values(declaration):
        for document in reader.expand(declaration, ReadingContext(defaults, repository, KnownObjects(ObjectIndex()))):
            for url, path in reader.source_paths(document.obj):
                if repository.is_local(url, [path]) and (source := path_in(repository.root_of("", "", [path]), path)):
                    paths.update(entry.resolve() for entry in (Path(source), *_kustomize_inputs(Path(source))))
    return frozenset(paths)


def _kustomize_inputs(folder: Path) -> list[Path]:
    """Return the files and base folders that a kustomization in the folder is built from."""
    return [file.parent if file.name in KUSTOMIZATIONS else file for file in Kustomization(folder).files]


def _files_of(member: Path) -> list[Path]:
    """Return a file itself, a chart's templates, or the files that a kustomization names."""
    if is_chart(member):
        return [folder / name for folder, _, names in own_output.walk(member / "templates") for name in names]
    return Kustomization(member).files if member.is_dir() else [member]


def _contents_of(files: Sequence[Path]) -> Iterator[bytes]:
    for file in files:
        if file.is_file():
            with file.open("rb") as opened:
                yield opened.read(MAX_BYTES)


def _mentions_gitops_group(data: bytes) -> bool:
    try:
        return bool(_GITOPS_API_VERSION.search(ReleaseSource("", data).text()))
    except InputError:
        return False
