"""Copies a folder as symbolic links, so that a program can change its kustomization without touching the user's."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from hookrace.installers.kustomize.origins import KUSTOMIZATIONS
from hookrace.manifests.reading import own_output


def linked_copy(folder: Path, scratch: Path, left_out: Collection[str] = ()) -> Path:
    """Recreate the path to the folder inside `scratch`, and return the copy. Only its kustomization is a real file.

    The folders above are recreated too, because a kustomization may refer to paths outside its own folder. `left_out`
    are paths below the folder that the copy does not get.
    """
    folder = folder.resolve()
    original, copy = Path(folder.anchor), scratch
    for name in folder.parts[1:]:
        if os.access(original, os.R_OK):
            for entry in {entry.name for entry in original.iterdir()} - {name}:
                (copy / entry).symlink_to(original / entry)
        original, copy = original / name, copy / name
        copy.mkdir()
    _copy_contents(folder, copy, folder, left_out)
    return copy


def _copy_contents(original: Path, copy: Path, top: Path, left_out: Collection[str]) -> None:
    """Folders are real, because programs that search a folder do not follow links to other folders."""
    names = {entry.name for entry in original.iterdir()}
    for name in names - own_output.outputs_among(original, names) - {".git"}:
        entry = original / name
        if entry.relative_to(top).as_posix() in left_out:
            continue
        if entry.is_dir() and not entry.is_symlink():
            (copy / name).mkdir()
            _copy_contents(entry, copy / name, top, left_out)
        elif original == top and name in KUSTOMIZATIONS:
            shutil.copyfile(entry, copy / name)
        else:
            (copy / name).symlink_to(entry)
