"""Finds the releases that an input declares, and those that they declare in turn."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, ObjectRef, dig
from hookrace.install.reader import read_release
from hookrace.installers import render_commands
from hookrace.installers.argocd import application
from hookrace.installers.flux import resources
from hookrace.installers.gitops import gitops_kinds
from hookrace.installers.gitops.declared_release import Declared, Repository, not_read
from hookrace.installers.gitops.release_order import Node, in_order
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.kustomize.origins import KUSTOMIZATIONS, Kustomization
from hookrace.installers.releases import Input
from hookrace.manifests.manifest import Document, Manifest, ToolName
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES
from hookrace.manifests.reading.sources import Source, decode, members_of

_MOST_RELEASES = 100


def releases_in(given: Input, stdin: bytes, checkouts: Sequence[Path] = ()) -> tuple[list[Input], list[str]]:
    """In their order, and notes. It is alone if it declares none, or if its tool would only store the objects."""
    finder = _Finder(stdin, checkouts)
    if given.tool in (None, ToolName.ARGOCD, ToolName.FLUX):
        finder.visit(given, None)
    if len(finder.nodes) < 2:
        return [given], []
    releases, notes = in_order(finder.nodes)
    return releases, [*notes, "Each Application, Kustomization and HelmRelease is read from the working tree."]


class _Finder:
    def __init__(self, stdin: bytes, checkouts: Sequence[Path]) -> None:
        self._stdin, self._checkouts = stdin, checkouts
        self.nodes: dict[ObjectRef | None, Node] = {}  # None is what the user has named
        self._objects: list[Object] = []  # that a declaration may refer to

    def visit(self, release: Input, declared: Declared | None, parent: ObjectRef | None = None) -> None:
        ref = declared.document.ref if declared else None
        node = self.nodes[ref] = Node(release, declared, parent)
        if len(self.nodes) > _MOST_RELEASES:
            raise InputError(
                f"the input declares over the limit of {_MOST_RELEASES} releases. Pass only one cluster's."
            )
        found = {member: self._declarations_in(member, release) for member in self._members_that_may_declare(release)}
        found = {member: [each for each in all_ if each.ref not in self.nodes] for member, all_ in found.items()}
        if not any(found.values()) and not (declared and found):
            return
        # A folder that holds both a declaration and its source must not be installed twice.
        claimed = {path for member, all_ in found.items() for each in all_ for path in self._claims(each, member)}
        node.release = replace(
            release, build=replace(release.build, without=frozenset(claimed), declares_releases=True)
        )
        self._objects += [each.obj for each in self._read(node.release).documents]
        for member, documents in found.items():
            if node.release.build.takes(Path(member), Path(member)):
                for each in (each for each in documents if each.ref not in self.nodes):
                    child = self._declared_by(each, release)
                    self.visit(child.release, child, ref)

    def _members_that_may_declare(self, release: Input) -> Iterator[str]:
        """As far as their text tells, since rendering a chart takes time. Reading says what is wrong with a path."""
        for path in release.paths:
            with suppress(InputError, OSError):
                top, members = (Path(), []) if path == "-" else members_of(path, release.build)
                if path == "-" and _mentions_one(self._stdin):
                    yield path
                mentioning = [each for each in members if any(map(_mentions_one, _texts_of(each)))]
                yield from map(str, [top] if mentioning and release.build.edits else mentioning)

    def _declarations_in(self, member: str, release: Input) -> list[Document]:
        documents = self._read(replace(release, paths=(member,))).documents
        self._objects += [each.obj for each in documents]
        return [each for each in documents if gitops_kinds.kind_of(each.obj) in gitops_kinds.DECLARING]

    def _read(self, release: Input) -> Manifest:
        return read_release(replace(release, then=(), registered=None), io.BytesIO(self._stdin))

    def _claims(self, document: Document, member: str) -> set[Path]:
        """Not so a source that holds the declaration itself, as that of Flux's bootstrap does."""
        repository, claimed = Repository(document, self._checkouts), set[Path]()
        spec = document.obj.get("spec")
        sources = dig(spec, "sources") or [dig(spec, "source"), spec, {"path": dig(spec, "chart", "spec", "chart")}]
        for path in (dig(each, "path") for each in sources if isinstance(sources, list)):
            with suppress(InputError):  # reading the declaration says so
                found = Path(repository.find(path)) if isinstance(path, str) else None
                claimed |= {each.resolve() for each in (found, *_bases_of(found))} if found else set()
        return {each for each in claimed if not Path(member).resolve().is_relative_to(each)}

    def _declared_by(self, document: Document, parent: Input) -> Declared:
        kind, repository = gitops_kinds.kind_of(document.obj), Repository(document, self._checkouts)
        base = Input(
            images=parent.images, helm=HelmOptions(binary=parent.helm.binary, kubernetes=parent.helm.kubernetes)
        )
        if kind == gitops_kinds.APPLICATION_SET:
            raise not_read(document, "generators")
        if kind == gitops_kinds.APPLICATION:
            return application.declared_by(document, base, repository)
        read = resources.kustomization if kind == gitops_kinds.KUSTOMIZATION else resources.helm_release
        return read(document, base, repository, self._objects)


def _bases_of(folder: Path) -> list[Path]:
    return [each.parent if each.name in KUSTOMIZATIONS else each for each in Kustomization(folder).files]


def _texts_of(member: Path) -> Iterator[bytes]:
    files = [member]
    if render_commands.is_chart(member):
        files = [folder / each for folder, _, names in own_output.walk(member / "templates") for each in names]
    elif member.is_dir():
        files = Kustomization(member).files
    for each in (each for each in files if each.is_file()):
        with each.open("rb") as file:
            yield file.read(MAX_BYTES)


def _mentions_one(data: bytes) -> bool:
    with suppress(InputError):
        return bool(gitops_kinds.MENTION.search(decode(Source("", data))))
    return False
