"""Prints lines and tables to a terminal or a log, and escapes whatever either would act on."""

import os
import textwrap
from collections.abc import Sequence
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hookrace.report.text import escape_ci_commands, one_line, printable, printable_command

LOG_WIDTH = 120
_COLUMN_GAP = 3

TableRows = Sequence[Sequence[str | Text]]


class Screen:
    """An output stream. If it is a terminal it gets colour and wrapped lines, and otherwise plain text."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._is_terminal = file.isatty()
        use_colour = self._is_terminal and not os.environ.get("NO_COLOR")
        self._console = Console(
            file=file,
            force_terminal=use_colour,
            color_system="auto" if use_colour else None,
            width=None if self._is_terminal else LOG_WIDTH,
        )

    def line(self, text: str = "", style: str = "", indent: int = 0) -> None:
        """Print prose. It is wrapped only for a terminal, so that a log can be searched."""
        line = " " * indent + printable(text)
        if self._is_terminal and text:
            width = max(self._console.width, 40)
            line = textwrap.fill(line, width, subsequent_indent=" " * (indent + 3), break_on_hyphens=False)
        self._print(Text(line, style))

    def verbatim(self, text: str, indent: int = 0) -> None:
        """Print something that the reader may copy, without wrapping or shortening it."""
        self._print(Text(" " * indent + printable_command(text)))

    def heading(self, text: str, style: str = "") -> None:
        self.line()
        self.line(text, f"bold {style}")

    def section(self, heading: str, lines: Sequence[str]) -> None:
        """Print a heading with its lines indented below it, or nothing if there are no lines."""
        if lines:
            self.heading(heading)
        for line in lines:
            self.line(line, indent=2)

    def fits(self, headers: Sequence[str], rows: TableRows) -> bool:
        """Return True if the table can be printed in one part."""
        columns = zip(headers, *rows, strict=True)
        return self._columns_fit([max(map(len, column)) for column in columns])

    def table(self, headers: Sequence[str], rows: TableRows, key_columns: int = 1) -> None:
        """Print a table. One that is too wide is printed in parts, and each part repeats the first `key_columns`."""
        header_cells, *body = ([_as_text(cell) for cell in row] for row in (headers, *rows))
        widths = [max(cell.cell_len for cell in column) for column in zip(header_cells, *body, strict=True)]
        for number, columns in enumerate(self._split_columns(widths, key_columns)):
            if number:
                self.line()
            table = Table(box=box.SIMPLE_HEAD if self._is_terminal else box.ASCII2, show_edge=False)
            for column in columns:
                table.add_column(header_cells[column], overflow="fold")
            for row in body:
                table.add_row(*(row[column] for column in columns))
            self._print(table)

    def _split_columns(self, widths: list[int], key_columns: int) -> list[list[int]]:
        """Return the indexes of the columns of each part of a table."""
        parts: list[list[int]] = []
        for column in range(key_columns, len(widths)):
            if not parts or not self._columns_fit([widths[index] for index in (*parts[-1], column)]):
                parts.append(list(range(key_columns)))
            parts[-1].append(column)
        return parts

    def _columns_fit(self, widths: list[int]) -> bool:
        return sum(width + _COLUMN_GAP for width in widths) <= self._console.width + 1

    def _print(self, renderable: Text | Table) -> None:
        with self._console.capture() as capture:
            self._console.print(renderable, soft_wrap=isinstance(renderable, Text))
        # Escape again, because folding a table's cell can bring "::" to the start of a line.
        output = escape_ci_commands("".join(line.rstrip() + "\n" for line in capture.get().splitlines()))
        encoding = self._console.encoding
        self._file.write(output.encode(encoding, "backslashreplace").decode(encoding))
        self._file.flush()


def _as_text(cell: str | Text) -> Text:
    return Text(one_line(cell, 200)) if isinstance(cell, str) else cell
