"""A copy of the sources, laid out as they are, in which changes are tried."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hookrace.fixes.edited_text import Draft, Edit
from hookrace.fixes.generated import why_generated
from hookrace.install import saved_inputs
from hookrace.installers import render_commands
from hookrace.installers.kustomize.origins import Kustomization
from hookrace.installers.releases import Input
from hookrace.manifests.git import repository
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES
from hookrace.manifests.reading.sources import members_of

_BOM = "\ufeff"
_NEAR = 2000  # characters


class NoChange(Exception):
    """Says why the source cannot be changed."""


class UnsafeChange(NoChange):
    """A change would fix this install, but would be wrong for another or publish too much."""


class SourceCopy:
    def __init__(self, root: Path, base: Path, diff_of: Callable[[Path, str, Sequence[Edit]], str]) -> None:
        """Only the files below `base` may be changed, since a diff counts its paths from there.

        `diff_of` raises UnsafeChange for edits that cannot be published.
        """
        self._root, self.base, self._diff_of = root / "copy", base, diff_of
        self.version = 0  # goes up whenever a file is written
        self.drafts: dict[Path, Draft] = {}  # by the real path of the user's file

    def of(self, release: Input) -> Input:
        """The same release, read from the copy."""
        for each in sources_of(release):
            self._take(each)

        def moved(given: Sequence[str]) -> tuple[str, ...]:
            return tuple(str(self.place(Path(each))) if _is_a_path(each, release) else each for each in given)

        helm = replace(release.helm, values=moved(release.helm.values))
        return replace(release, paths=moved(release.paths), then=moved(release.then), helm=helm)

    def place(self, path: Path) -> Path:
        return self._root.joinpath(*path.resolve().parts[1:])

    def text(self, file: Path) -> str:
        return self._draft(file).text.removeprefix(_BOM)

    def edit(self, file: Path, edits: Sequence[Edit]) -> None:
        draft = self._draft(file)
        shift = draft.text.startswith(_BOM)
        after = draft.after([Edit(start + shift, end + shift, new) for start, end, new in edits])
        # Only the new edits and their neighbours, so that a file with many fixes does not take quadratic time.
        new = set(after.edits) - set(draft.edits)
        start, end = min((edit.start for edit in new), default=0), max((edit.end for edit in new), default=0)
        near = [edit for edit in after.edits if edit.end >= start - _NEAR and edit.start <= end + _NEAR]
        self._diff_of(file.resolve(), after.original, near)
        self.drafts[file.resolve()] = after
        self._write(file, after.text)

    @property
    def diff(self) -> str:
        return "".join(self._diff_of(file, draft.original, draft.edits) for file, draft in self.drafts.items())

    @contextmanager
    def trying(self, file: Path, text: str) -> Iterator[None]:
        """Give the file that text for a moment, with no change to its draft."""
        present = self._draft(file).text
        self._write(file, text)
        try:
            yield
        finally:
            self._write(file, present)

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        drafts = dict(self.drafts)
        try:
            yield
        except Exception:
            for file, draft in self.drafts.items():
                if draft is not drafts.get(file):
                    self._write(file, drafts.get(file, Draft.of(draft.original)).text)
            self.drafts = drafts
            raise

    def apply(self, diff: str) -> None:
        """With the real git, as the user will."""
        (file := self._root.with_name("fixes.diff")).write_bytes(diff.encode(errors="surrogateescape"))
        repository.apply(file, self.place(self.base), self.place(top_above(self.base)))

    def _write(self, file: Path, text: str) -> None:
        self.place(file).write_bytes(text.encode())
        self.version += 1

    def _draft(self, file: Path) -> Draft:
        if (real := file.resolve()) in self.drafts:
            return self.drafts[real]
        if not self.place(real).is_file():
            raise NoChange(f"{file} is not among the sources")
        if not real.is_relative_to(self.base):
            raise NoChange(f"{file} is outside this folder")
        try:
            text = self.place(real).read_bytes().decode()
        except UnicodeDecodeError:
            raise NoChange(f"{file} is not UTF-8") from None
        if why := why_generated(real, text.removeprefix(_BOM)):
            raise NoChange(f"{file} is generated ({why}), so change what it is made from")
        return Draft.of(text)

    def _take(self, path: Path) -> None:
        """A link becomes one inside the copy, so that no write can reach the user's file."""
        copy = self.place(path.parent) / path.name
        if os.path.lexists(copy) or not path.exists():
            return
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink():
            copy.symlink_to(self.place(path))
            for each in _files_in(path.resolve()):
                self._take(each)
        elif path.is_file() and path.stat().st_size <= MAX_BYTES:
            shutil.copyfile(path, copy)


def sources_of(release: Input) -> Iterator[Path]:
    yield from map(Path, release.helm.values)
    for given in (each for each in (*release.paths, *release.then) if _is_a_path(each, release)):
        top, members = members_of(given, release.build)
        for member in members:
            yield from [member] if member != top and member.is_symlink() else []
            yield from (
                _files_in(member)
                if render_commands.is_chart(member) or member.is_file()
                else Kustomization(member).files
            )
        yield from Kustomization(top, members).files if release.build.edits else []


def top_above(folder: Path) -> Path:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def _is_a_path(given: str, release: Input) -> bool:
    return given != "-" and given not in release.pulled and not given.endswith(saved_inputs.STDIN_SUFFIX)


def _files_in(path: Path) -> Iterator[Path]:
    """With the links to folders."""
    if not path.is_dir():
        yield path
    for folder, folders, files in own_output.walk(path):
        yield from (folder / each for each in (*files, *(each for each in folders if (folder / each).is_symlink())))
