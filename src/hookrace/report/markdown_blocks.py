"""Lists, tables and code blocks in GitHub's Markdown."""

import re
from collections.abc import Iterator, Sequence

from hookrace.report.text import escape_markdown as escape
from hookrace.report.text import one_line


def bullet_list(heading: str, items: Sequence[str]) -> Iterator[str]:
    """Yield one block, or none if there are no items."""
    if items:
        yield f"### {heading}\n\n" + "\n".join(f"- {escape(item)}" for item in items)


def table(headers: Sequence[str], escaped_rows: Sequence[Sequence[str]]) -> str:
    rows = [[escape(header) for header in headers], ["---"] * len(headers), *escaped_rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def code_block(code: str, language: str = "") -> str:
    """The fence is longer than any run of backticks in the code, so the code cannot close it."""
    fence = "`" * max(3, _longest_run_of_backticks(code) + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def inline_code(text: str) -> str:
    """Return the text as a code span, which needs no escapes and so can also be copied from the Markdown source."""
    line = one_line(text)
    fence = "`" * (_longest_run_of_backticks(line) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _longest_run_of_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
