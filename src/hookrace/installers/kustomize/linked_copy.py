"""Copies a folder as symbolic links, so that a program can change its kustomization without touching the user's."""

import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path

import yaml

from hookrace.core.errors import InputError
from hookrace.core.kube import Object
from hookrace.installers.kustomize.origins import KUSTOMIZATIONS
from hookrace.manifests.reading import own_output


def linked_copy(folder: Path, scratch: Path, left_out: Collection[str] = ()) -> Path:
    """Recreate the path to the folder inside `scratch`, and return the copy. Only its kustomization is a real file.

    The folders above are recreated too, because a kustomization may refer to paths outside its own folder. `left_out`
    are paths below the folder that the copy does not get.
    """
    folder = folder.resolve()
    copy = writable_folder(folder.parent, scratch) / folder.name
    copy.unlink(missing_ok=True)
    copy.mkdir()
    _copy_contents(folder, copy, folder, left_out)
    return copy


def writable_folder(folder: Path, scratch: Path) -> Path:
    """Make the copy of a resolved path a real folder, and likewise the folders above. Their other entries are links."""
    original, copy = Path(folder.anchor), scratch
    if not any(scratch.iterdir()):
        _link_entries(original, copy)
    for name in folder.parts[1:]:
        original, copy = original / name, copy / name
        if copy.is_symlink() or not copy.is_dir():
            copy.unlink(missing_ok=True)
            copy.mkdir()
            _link_entries(original, copy)
    return copy


def read_kustomization(file: Path, original_folder: Path) -> Object:
    try:
        return dict(yaml.safe_load(file.read_bytes()) or {})
    except (yaml.YAMLError, ValueError, TypeError):
        raise InputError(
            f"{original_folder / file.name}: this is not a valid kustomization. "
            "Run `kustomize build` on its folder to see why."
        ) from None


def write_kustomization(file: Path, content: Object) -> None:
    """Replace the file in a writable folder. JSON quotes every string, so kustomize takes none for a number."""
    file.unlink()  # It may be a link to the user's file.
    file.write_text(json.dumps(content, default=str, ensure_ascii=False), encoding="utf-8")


def _link_entries(original: Path, copy: Path) -> None:
    if original.is_dir() and os.access(original, os.R_OK):
        for entry in original.iterdir():
            (copy / entry.name).symlink_to(entry)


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
