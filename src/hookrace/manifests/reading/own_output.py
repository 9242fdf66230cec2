"""What an earlier run wrote among the input, as after `hookrace check .`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from hookrace.core.result import OUTPUT_NAMES, RESULT_FILE

_FIRST_BYTES = b'{"schema_version": '


def outputs_among(folder: str | Path, names: Iterable[str]) -> set[str]:
    """The output folder may be the input's own, so only hookrace's files are picked out."""
    with suppress(OSError), Path(folder, RESULT_FILE).open("rb") as file:
        if file.read(len(_FIRST_BYTES)) == _FIRST_BYTES:
            return set(names).intersection(OUTPUT_NAMES)
    return set()


def walk(top: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As os.walk, without that output and without hidden folders."""
    for name, folders, files in os.walk(top):
        ours = outputs_among(name, [*folders, *files])
        folders[:] = [each for each in folders if each not in ours and not each.startswith(".")]
        yield Path(name), folders, [each for each in files if each not in ours]


def without_output(chart: Path, scratch: Path) -> Path:
    """Helm loads every file in a chart's folder, and refuses a large one, as a report can be. It follows links."""
    if not chart.is_dir():
        return chart
    outputs = [folder for folder, _, _ in walk(chart) if outputs_among(folder, [RESULT_FILE])]

    def mirror(folder: Path, link: Path) -> None:
        if not any(each.is_relative_to(folder) for each in outputs):
            link.symlink_to(folder.absolute())
            return
        link.mkdir()
        names = [each.name for each in folder.iterdir()]
        for name in set(names) - outputs_among(folder, names):
            mirror(folder / name, link / name)

    if outputs:
        mirror(chart, scratch / chart.resolve().name)
    return scratch / chart.resolve().name if outputs else chart
