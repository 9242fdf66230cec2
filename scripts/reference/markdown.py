"""Markdown building blocks. A page is a sequence of blocks, which blank lines separate."""

import inspect
import re
from collections.abc import Iterable, Iterator, Sequence

# In plain text: a code span, which is kept; a flag or a TOML table, which becomes a code span; or Markdown syntax.
_SPECIAL = re.compile(r"(`[^`]*`)|((?<![\w-])--[a-z][a-z-]*[a-z]|\[\[\w+\]\]|\[\w+\.\w+\])|([<*\\])")


def prose(text: str) -> str:
    """Return plain text from the source code as one paragraph of Markdown."""

    def convert(match: re.Match[str]) -> str:
        code_span, literal, syntax = match.groups()
        return code_span or (code(literal) if literal else f"\\{syntax}")

    return _SPECIAL.sub(convert, " ".join(text.split()))


def docstring_blocks(docstring: str | None) -> Iterator[str]:
    """Yield the paragraphs of a docstring. An indented paragraph is a code example."""
    for paragraph in inspect.cleandoc(docstring or "").split("\n\n"):
        yield paragraph if paragraph.startswith("    ") else prose(paragraph)


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def code_list(texts: Iterable[str]) -> str:
    return ", ".join(map(code, texts))


def code_block(language: str, text: str) -> str:
    return f"```{language}\n{text.rstrip()}\n```"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table without the columns that are empty in every row, or "" if there are no rows."""
    columns = [(heading, "---", *cells) for heading, *cells in zip(headings, *rows, strict=True) if any(cells)]
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in zip(*columns, strict=True)]
    return "\n".join(f"| {line} |" for line in lines)
