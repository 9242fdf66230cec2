"""Works out which files made up a release at a git revision, when files have since been moved, merged or deleted."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.core.kube import dig, name_of
from hookrace.installers import render_commands
from hookrace.manifests.git import repository
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import InputAllowance
from hookrace.manifests.reading.parsing import parse
from hookrace.manifests.reading.text_input import SUFFIXES, Source, decode

KindAndName = tuple[str, str]


class FileHistory:
    """Traces the current paths of a release back to a revision. All paths are relative to the repository root."""

    def __init__(self, revision: repository.GitRevision, checkout: Path, current_paths: Sequence[Path]) -> None:
        self._revision = revision
        self._working_tree = revision.root
        self._checkout = checkout  # holds the files of the revision
        self._current_paths = current_paths
        self.notes: list[str] = []  # for the user: how each moved or deleted file was treated

    def earlier_paths(self) -> list[Path]:
        """Return the files and folders of the release at the revision."""
        traced: list[Path] = []
        for path in self._current_paths:
            traced += self._earlier_names_of(path)
        traced = list(dict.fromkeys(traced))
        return [*traced, *self._removed_release_files(traced)]

    def moved_from(self, path: Path) -> Path | None:
        """Return the path that a file or folder had at the revision, or None if it has not moved.

        git tracks only files. A folder counts as moved if all the files that were renamed into it came from one other
        folder.
        """
        if self._existed(path):
            return None
        sources = set()
        for new, old in self._revision.old_paths_of_renamed_files.items():
            if new.is_relative_to(path):
                path_in_folder = new.relative_to(path).parts
                depth = len(old.parts) - len(path_in_folder)
                if old.parts[depth:] == path_in_folder:
                    sources.add(Path(*old.parts[:depth]))
        if len(sources) != 1:
            return None
        source = sources.pop()
        return None if (self._working_tree / source).is_dir() else source

    def _existed(self, path: Path) -> bool:
        return os.path.lexists(self._checkout / path)

    def _earlier_names_of(self, path: Path) -> list[Path]:
        if source := self.moved_from(path):
            self.notes.append(f"{path} was named {source} at that revision.")
            return [source]
        moved_in = self._manifests_moved_into(path)
        self.notes += [
            f"{old} has since moved into {path}, so it is included in the earlier version." for old in moved_in
        ]
        if self._existed(path):
            return [*moved_in, path]
        if not moved_in:
            self.notes.append(f"{path} did not exist at that revision.")
        return moved_in

    def _manifests_moved_into(self, path: Path) -> list[Path]:
        if render_commands.needs_rendering(self._working_tree / path):
            return []
        return [
            old
            for new, old in self._revision.old_paths_of_renamed_files.items()
            if new.is_relative_to(path)
            and not _is_under_any(old, self._current_paths)
            and objects_in(self._checkout / old)
        ]

    def _removed_release_files(self, traced: Sequence[Path]) -> list[Path]:
        """Return the earlier version's files that git cannot trace, because they were merged, rewritten or deleted.

        Whether such a file belonged to the release is decided from the Kubernetes objects that it contained.
        """
        release_folders = {path.parent for path in (*self._current_paths, *traced) if (self._checkout / path).is_file()}
        has_new_path = not all(self._existed(path) for path in self._current_paths)
        candidates = [
            path
            for path in (*self._revision.deleted_files, *self._revision.old_paths_of_renamed_files.values())
            if not _is_under_any(path, traced) and (has_new_path or path.parent in release_folders)
        ]
        if not candidates:
            return []
        earlier_objects = _objects_under(self._checkout, traced)
        current_objects = _objects_under(self._working_tree, self._current_paths)
        parts = []
        for path in sorted(candidates, key=lambda path: path.parent not in release_folders):
            objects = {(kind, name) for kind, name in objects_in(self._checkout / path) if kind != "Namespace"}
            if not objects:
                continue
            # A file that defines the same objects as another file is an alternative way to install, so it is not part
            # of the release.
            is_an_alternative = objects & earlier_objects
            if not is_an_alternative and (objects & current_objects or self._is_whole_folder_given(path.parent)):
                parts.append(path)
                earlier_objects |= objects
                self.notes.append(f"{path} no longer exists, and is included in the earlier version.")
            elif path.parent in release_folders:
                self.notes.append(f"{path} no longer exists, and is not included in the earlier version.")
        return parts

    def _is_whole_folder_given(self, folder: Path) -> bool:
        """Return True if the user named every manifest in the folder, as a shell's `*` does."""
        files = (self._working_tree / folder).glob("*")
        manifests = {file.relative_to(self._working_tree) for file in files if objects_in(file)}
        return bool(manifests) and manifests.issubset(self._current_paths)


def objects_in(file: Path) -> set[KindAndName]:
    """Return the kind and name of each Kubernetes object in the file. A file that cannot be read has none."""
    if file.name.startswith(".") or not file.name.lower().endswith(SUFFIXES):
        return set()
    try:
        documents = list(parse(decode(Source(file.name, file.read_bytes())), file.name, InputAllowance()))
    except (OSError, InputError):
        return set()
    items = []
    for document in documents:
        content = dig(document.value, "items", default=document.value)
        items += content if isinstance(content, list) else [content]
    return {(str(dig(item, "kind")), name_of(item)) for item in items if dig(item, "apiVersion")}


def _objects_under(root: Path, paths: Sequence[Path]) -> set[KindAndName]:
    objects: set[KindAndName] = set()
    for path in paths:
        objects |= objects_in(root / path)
        for folder, _, names in own_output.walk(root / path):
            for name in names:
                objects |= objects_in(folder / name)
    return objects


def _is_under_any(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
