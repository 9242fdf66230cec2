"""Excludes hookrace's own reports from the input.

A run such as `hookrace check .` writes them into the input folder.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from hookrace.core.result import OUTPUT_NAMES, RESULT_FILE

_START_OF_A_RESULT = b'{"schema_version": '


def outputs_among(folder: str | Path, names: Iterable[str]) -> set[str]:
    """Return the `names` in the folder that hookrace wrote. The folder may contain the user's own files too."""
    with suppress(OSError), Path(folder, RESULT_FILE).open("rb") as file:
        if file.read(len(_START_OF_A_RESULT)) == _START_OF_A_RESULT:
            return set(names).intersection(OUTPUT_NAMES)
    return set()


def walk(top: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Walk a folder as os.walk does, but skip hookrace's output and hidden folders."""
    for folder, subfolders, files in os.walk(top):
        outputs = outputs_among(folder, [*subfolders, *files])
        subfolders[:] = [name for name in subfolders if name not in outputs and not name.startswith(".")]
        yield Path(folder), subfolders, [name for name in files if name not in outputs]


def without_output(source: Path, scratch: Path) -> Path:
    """Return the source folder, or a mirror of it in `scratch` without hookrace's output, if it contains any.

    Helm needs this, because it loads every file in a chart's folder and rejects large files such as a report.
    """
    if not source.is_dir():
        return source
    output_folders = [folder for folder, _, _ in walk(source) if outputs_among(folder, [RESULT_FILE])]
    if not output_folders:
        return source
    mirror = scratch / source.resolve().name
    _mirror_with_links(source, mirror, output_folders)
    return mirror


def _mirror_with_links(original: Path, mirror: Path, output_folders: Sequence[Path]) -> None:
    if not any(folder.is_relative_to(original) for folder in output_folders):
        mirror.symlink_to(original.absolute())
        return
    mirror.mkdir()
    names = {entry.name for entry in original.iterdir()}
    for name in names - outputs_among(original, names):
        _mirror_with_links(original / name, mirror / name, output_folders)
