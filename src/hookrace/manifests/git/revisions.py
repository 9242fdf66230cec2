"""The input's paths as they were at a git revision: the whole release, or else an error that says what is missing."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.installers import render_commands
from hookrace.installers.helm import dependencies
from hookrace.installers.kustomize.origins import KUSTOMIZATIONS
from hookrace.manifests.git import repository
from hookrace.manifests.git.moved_files import Moves, objects_in
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.sources import SUFFIXES

PREFIX = "git:"
_LFS_POINTER = b"version https://git-lfs"


class Checkout:
    """Whole trees go into `folder`, since a kustomization may reach beyond its own."""

    def __init__(self, given: str, folder: Path) -> None:
        self._given, self._name, self._folder = given, given.removeprefix(PREFIX), folder
        self._trees: dict[Path, _Tree] = {}
        self.notes: list[str] = []

    def paths_for(self, paths: Sequence[str]) -> list[str]:
        try:
            wanted: dict[_Tree, list[Path]] = {}
            for path in paths:
                if path == "-":
                    raise InputError("it needs paths to look up, and - is none. Give the earlier release as a file.")
                tree, where = self._find(path)
                wanted.setdefault(tree, []).append(where)
            found = [str(each) for tree, mine in wanted.items() for each in tree.release(mine)]
            if not found:
                raise InputError(f"{', '.join(paths)} did not exist at that revision. Give its files of then by path.")
        except InputError as error:
            raise InputError(f"--from {self._given}: {error}") from None
        self.notes = [f"--from {self._given}: {note}" for tree in wanted for note in tree.notes]
        return found

    @property
    def roots(self) -> list[Path]:
        return [each.copy for each in self._trees.values()]

    def as_in_git(self, text: str) -> str:
        """The copies are gone by the time that anyone reads a message."""
        for tree in self._trees.values():
            text = text.replace(f"{tree.copy}/", f"{self._name}:").replace(str(tree.copy), f"{self._name}:.")
        return text

    def _find(self, path: str) -> tuple["_Tree", Path]:
        """A link inside the repository is not followed yet, since it may have led elsewhere then."""
        written, real = Path(os.path.normpath(Path.cwd() / path)), Path(os.path.realpath(path))
        top = repository.top_of(real if real.is_dir() else real.parent, path)
        where = (written if written.is_relative_to(top) else real).relative_to(top)
        is_a_marker = where.name in (*KUSTOMIZATIONS, render_commands.CHART)
        return self._tree(top), where.parent if is_a_marker else where

    def _tree(self, top: Path) -> "_Tree":
        if top not in self._trees:
            self._trees[top] = _Tree(top, self._name, self._folder / str(len(self._trees)))
        return self._trees[top]


class _Tree:
    """Paths count from the top of the repository."""

    def __init__(self, top: Path, name: str, folder: Path) -> None:
        self.top, self.copy, self._index = top, folder / "tree", folder / "index"
        self._name, self._revision = name, repository.Revision(top, name)
        self.notes: list[str] = []
        folder.mkdir(parents=True)
        self._revision.write_to(self.copy, self._index)

    def release(self, paths: Sequence[Path]) -> list[Path]:
        for path in paths:
            self._add_submodules(self._revision, self.copy, path)
            self._refuse_ignored(path)
        moves = Moves(self._revision, self.copy, paths)
        found, self.notes = moves.earlier_paths(), moves.notes
        for path in found:
            self._add_submodules(self._revision, self.copy, path)
            self._check_files(path)
        for path in paths:
            self._add_dependencies(self.copy / (moves.moved_from(path) or path), self.top / path)
        return [self.copy / each for each in found]

    def _add_dependencies(self, then: Path, today: Path) -> None:
        for folder, folders, _ in own_output.walk(then):
            if render_commands.needs_rendering(folder):
                folders.clear()
            if render_commands.is_chart(folder) and (
                missing := dependencies.supply(folder, today / folder.relative_to(then))
            ):
                what = f"git does not hold the chart's dependency {missing}, and today's may be another"
                raise self._by_hand(what, folder.relative_to(self.copy), "helm dependency build")

    def _add_submodules(self, revision: repository.Revision, copy: Path, path: Path) -> None:
        for submodule, commit in revision.submodules.items():
            is_inside = (copy / submodule).is_relative_to(self.copy / path) or (self.copy / path).is_relative_to(
                copy / submodule
            )
            if not (is_inside or render_commands.needs_rendering(self.copy / path)) or any(
                (copy / submodule).iterdir()
            ):
                continue
            try:
                inner = repository.Revision(revision.top / submodule, commit)
                inner.write_to(copy / submodule, self._index)
            except InputError:
                if is_inside:
                    what = f"the submodule {submodule} was then at {commit[:12]}, which is not here"
                    raise self._by_hand(what, path, "git submodule update --init --recursive", within=True) from None
            else:
                self._add_submodules(inner, copy / submodule, path)

    def _check_files(self, path: Path) -> None:
        root = self.copy / path
        for each in [
            root,
            *(folder / name for folder, *names in own_output.walk(root) for name in (*names[0], *names[1])),
        ]:
            shown, is_read = each.relative_to(self.copy), each.name.lower().endswith((*SUFFIXES, ".tgz", ".tpl"))
            if each.is_symlink() and (target := Path(os.path.realpath(each))).is_relative_to(self.top):  # today's file
                each.unlink()
                each.symlink_to(self.copy / target.relative_to(self.top))
            if each.is_symlink() and (
                is_read or each == root or (each.is_dir() and render_commands.needs_rendering(root))
            ):
                if not each.exists() or not each.resolve().is_relative_to(self.copy):
                    raise self._by_hand(f"{shown} is a link to something that git does not hold", path)
            elif is_read and each.is_file() and each.read_bytes().startswith(_LFS_POINTER):
                raise self._by_hand(f"{shown} is kept in Git LFS", path)

    def _refuse_ignored(self, path: Path) -> None:
        if render_commands.needs_rendering(self.top / path):
            return
        read = {folder / each for folder, _, files in own_output.walk(self.top / path) for each in files}
        for each in self._revision.ignored_in(path):
            is_read = each == path or (self.top / each in read and "charts" not in each.relative_to(path).parts)
            if is_read and objects_in(self.top / each):
                raise self._by_hand(f"git ignores {each}, so it does not have that part of the release", path)

    def _by_hand(self, what: str, path: Path, command: str = "", *, within: bool = False) -> InputError:
        there = shlex.quote(str(Path("../earlier", path)))
        step = f"run `{command}` there" if within else f"run `{command} {there}`" if command else "complete it there"
        checkout = shlex.join(["git", "worktree", "add", "--detach", "../earlier", self._name])
        return InputError(f"{what}. Check that release out with `{checkout}`, {step}, and pass --from {there}.")
