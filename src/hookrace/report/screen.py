"""Write lines and tables to a terminal or a log, safely."""

import os
import textwrap
from collections.abc import Sequence
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hookrace.report import text

LOG_WIDTH = 120


class Screen:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._terminal = file.isatty()
        colour = self._terminal and not os.environ.get("NO_COLOR")
        self._console = Console(
            file=file,
            force_terminal=colour,
            color_system="auto" if colour else None,
            width=None if self._terminal else LOG_WIDTH,
        )

    def line(self, words: str = "", style: str = "", indent: int = 0) -> None:
        """Prose. It is wrapped only for a terminal, so that a log can be searched."""
        lines = [" " * indent + text.printable(words)]
        if self._terminal and words:
            width = max(self._console.width, 40)
            lines = textwrap.wrap(lines[0], width, subsequent_indent=" " * (indent + 3), break_on_hyphens=False)
        self._show(Text("\n".join(lines), style))

    def verbatim(self, words: str, indent: int = 0) -> None:
        """Something to copy, so never wrapped or clipped."""
        self._show(Text(" " * indent + text.command(words)))

    def heading(self, words: str, style: str = "") -> None:
        self.line()
        self.line(words, f"bold {style}")

    def fits(self, headers: Sequence[str], rows: Sequence[Sequence[str | Text]]) -> bool:
        return sum(max(map(len, column)) + 3 for column in zip(headers, *rows, strict=True)) <= self._console.width + 1

    def table(self, headers: Sequence[str], rows: Sequence[Sequence[str | Text]], keys: int = 1) -> None:
        """A table too wide for the screen is shown in parts, each with the first `keys` columns."""
        cells = [
            [Text(text.one_line(cell, 200)) if isinstance(cell, str) else cell for cell in row]
            for row in (headers, *rows)
        ]
        widths = [max(cell.cell_len for cell in column) + 3 for column in zip(*cells, strict=True)]
        parts: list[list[int]] = []
        for index in range(keys, len(headers)):
            if not parts or sum(widths[column] for column in [*parts[-1], index]) > self._console.width + 1:
                parts.append(list(range(keys)))
            parts[-1].append(index)
        for part in parts:
            if part is not parts[0]:
                self.line()
            table = Table(box=box.SIMPLE_HEAD if self._terminal else box.ASCII2, show_edge=False)
            for column in part:
                table.add_column(cells[0][column], overflow="fold")
            for row in cells[1:]:
                table.add_row(*(row[column] for column in part))
            self._show(table)

    def _show(self, item: Text | Table) -> None:
        with self._console.capture() as capture:
            self._console.print(item, soft_wrap=isinstance(item, Text))
        # Folding a cell can bring "::" to the start of a line.
        output = text.defuse("".join(line.rstrip() + "\n" for line in capture.get().splitlines()))
        encoding = self._console.encoding
        self._file.write(output.encode(encoding, "backslashreplace").decode(encoding))
        self._file.flush()
