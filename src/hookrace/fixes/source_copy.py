"""A copy of the user's sources, in the same layout, in which edits are tried and can be undone."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hookrace.fixes.fix_errors import CannotChangeSource
from hookrace.fixes.generated_files import evidence_that_file_is_generated
from hookrace.fixes.source_files import files_below, is_local_path, repository_root, source_files_of
from hookrace.fixes.text.diff_writer import DiffWriter
from hookrace.fixes.text.edits import Edit, EditedText
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.git import repository
from hookrace.manifests.reading.limits import MAX_BYTES

_BYTE_ORDER_MARK = "\ufeff"
_NEARBY_CHARACTERS = 2000  # how far around a new edit to check that the diff is safe to publish


class SourceCopy:
    """A copy of the user's sources. The methods take the paths of the original files, but read and write the copies."""

    def __init__(self, scratch_folder: Path, base_folder: Path, diff_writer: DiffWriter) -> None:
        """Only files below `base_folder` may be changed, because the paths in the diff are relative to that folder."""
        self._root = scratch_folder / "copy"
        self._base_folder = base_folder
        self.diff_writer = diff_writer
        self.version = 0  # Incremented on every write, so that cached renders can be invalidated.
        self._edited: dict[Path, EditedText] = {}  # by the resolved path of the user's file

    def copy_release(self, release: ReleaseSpec) -> ReleaseSpec:
        """Copy the release's files, and return the release with its paths pointing into the copy."""
        for file in source_files_of(release):
            self._copy_file(file)

        def in_copy(paths: Sequence[str]) -> tuple[str, ...]:
            return tuple(str(self.path_in_copy(Path(path))) if is_local_path(path, release) else path for path in paths)

        helm = replace(release.helm, values_files=in_copy(release.helm.values_files))
        if helm.replaced_defaults:
            helm = replace(helm, replaced_defaults=in_copy(helm.replaced_defaults))
        return replace(release, paths=in_copy(release.paths), later_parts=in_copy(release.later_parts), helm=helm)

    def path_in_copy(self, path: Path) -> Path:
        return self._root.joinpath(*path.resolve().parts[1:])

    def text_of(self, file: Path) -> str:
        """Return the file's current text. Raise CannotChangeSource if the file must not be edited."""
        return self._editable(file).text.removeprefix(_BYTE_ORDER_MARK)

    def edit(self, file: Path, edits: Sequence[Edit]) -> None:
        """Apply edits whose offsets refer to `text_of(file)`.

        Raise UnsafeChange if their diff could reveal a secret.
        """
        before = self._editable(file)
        shift = 1 if before.text.startswith(_BYTE_ORDER_MARK) else 0
        after = before.with_edits([Edit(start + shift, end + shift, text) for start, end, text in edits])
        self._require_publishable(file, before, after)
        self._edited[file.resolve()] = after
        self._write(file, after.text)

    @property
    def diff(self) -> str:
        return "".join(self.diff_writer.diff_of(file, text.original, text.edits) for file, text in self._edited.items())

    @contextmanager
    def temporarily_replaced(self, file: Path, text: str) -> Iterator[None]:
        """Replace the file's text for the duration of the `with` block, without recording an edit."""
        current_text = self._editable(file).text
        self._write(file, text)
        try:
            yield
        finally:
            self._write(file, current_text)

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        """Undo the edits that were made in the `with` block if the block raises an exception."""
        edited_before = dict(self._edited)
        try:
            yield
        except Exception:
            for file, text in self._edited.items():
                if text is not edited_before.get(file):
                    self._write(file, edited_before[file].text if file in edited_before else text.original)
            self._edited = edited_before
            raise

    def git_apply(self, diff: str) -> None:
        """Apply a diff to the copy with the real git, as the user will."""
        diff_file = self._root.with_name("fixes.diff")
        diff_file.write_bytes(diff.encode(errors="surrogateescape"))
        root = repository_root(self._base_folder)
        repository.apply(diff_file, self.path_in_copy(self._base_folder), self.path_in_copy(root))

    def _require_publishable(self, file: Path, before: EditedText, after: EditedText) -> None:
        # Check only the new edits and nearby edits. Checking all edits each time would take quadratic time.
        new_edits = set(after.edits) - set(before.edits)
        start = min((edit.start for edit in new_edits), default=0) - _NEARBY_CHARACTERS
        end = max((edit.end for edit in new_edits), default=0) + _NEARBY_CHARACTERS
        nearby_edits = [edit for edit in after.edits if edit.end >= start and edit.start <= end]
        self.diff_writer.diff_of(file.resolve(), after.original, nearby_edits)

    def _write(self, file: Path, text: str) -> None:
        self.path_in_copy(file).write_bytes(text.encode())
        self.version += 1

    def _editable(self, file: Path) -> EditedText:
        resolved = file.resolve()
        if resolved in self._edited:
            return self._edited[resolved]
        if not self.path_in_copy(resolved).is_file():
            raise CannotChangeSource(f"{file} is not one of the install's source files")
        if not resolved.is_relative_to(self._base_folder):
            raise CannotChangeSource(f"{file} is outside this folder")
        try:
            text = self.path_in_copy(resolved).read_bytes().decode()
        except UnicodeDecodeError:
            raise CannotChangeSource(f"{file} is not UTF-8") from None
        if evidence := evidence_that_file_is_generated(resolved, text.removeprefix(_BYTE_ORDER_MARK)):
            raise CannotChangeSource(
                f"{file} is generated ({evidence}), so change the source that it is generated from"
            )
        return EditedText.unedited(text)

    def _copy_file(self, path: Path) -> None:
        copy = self.path_in_copy(path.parent) / path.name
        if os.path.lexists(copy) or not path.exists():
            return
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink():
            # The new link points into the copy, so that no write can reach the user's file.
            copy.symlink_to(self.path_in_copy(path))
            for linked_file in files_below(path.resolve()):
                self._copy_file(linked_file)
        elif path.is_file() and path.stat().st_size <= MAX_BYTES:
            shutil.copyfile(path, copy)
