"""From text to documents, with syntax errors put in the user's terms."""

import json
import re
from collections.abc import Iterator

import yaml

from hookrace.core.errors import InputError
from hookrace.manifests.reading.duplicate_keys import swallowing_repeat
from hookrace.manifests.reading.limits import Budget, too_deep
from hookrace.manifests.reading.parsed import Parsed
from hookrace.manifests.reading.yaml_events import Builder, Malformed

RENDER_ADVICE = "Render it first (helm template, envsubst or the like), or pass the chart's folder."
_TEMPLATE = re.compile(r"\{\{|\{%|<%|^\s*\$\{")
_ADVICE = (
    (r"^ *\t", "Indent with spaces, not tabs."),
    (r"^```", "Remove the Markdown fence."),
    (r"\xa0", "Replace the no-break space on this line or the one before with a plain one."),
    (r"^\s*(//|/\*)", "Remove the comment: JSON has none, and YAML's start with #."),
    (r"^(<{7}|={7}|>{7})", "Resolve the merge conflict."),
)
_USUAL_ADVICE = "Check the indentation, quotes and brackets there."
_SPACE = re.compile(r"\s*")
# An escaped backslash is matched too, so that what follows it is not taken for an escape.
_SURROGATES = re.compile(r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")


def parse(text: str, name: str, budget: Budget) -> Iterator[Parsed]:
    for piece, first in _json_values(text) or [(text, 1)]:
        try:
            for document in Builder(piece, name, budget, first).documents():
                if problem := swallowing_repeat(document):
                    raise InputError(f"{name}:{problem}")
                yield document
        except Malformed as error:
            raise _explain(text, name, error.line, error.line, error.cause) from None
        except yaml.MarkedYAMLError as error:
            line = first + (error.problem_mark.line if error.problem_mark else 0)
            if "nesting depth" in (error.problem or ""):  # newer libyaml looks ahead into a limit of its own
                raise too_deep(name, line) from None
            start = first + error.context_mark.line if error.context_mark else line
            context = f" ({error.context}, from line {start})" if error.context and start != line else ""
            if "simple key" in (error.context or ""):
                line, context = start, ""
            raise _explain(text, name, line, start, f"{error.problem}{context}") from None
        except yaml.reader.ReaderError as error:
            line = first + piece.encode().count(b"\n", 0, error.position)
            raise InputError(f"{name}:{line}: a control character, which YAML does not allow. Remove it.") from None


def _json_values(text: str) -> list[tuple[str, int]]:
    """Each value of a JSON stream with its first line, spelled so that it is YAML too. Nothing if it is not JSON."""
    values, end, line, decoder = [], 0, 1, json.JSONDecoder()
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        if text[start] not in "{[":
            return []
        line += text.count("\n", end, start)
        try:
            _, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            return []
        piece = _SURROGATES.sub(_joined, text[start:end].replace("\t", " "))
        values.append((piece, line))
        line += piece.count("\n")
    return values


def _joined(match: re.Match[str]) -> str:
    return match[0] if len(match[0]) == 2 else str(json.loads(f'"{match[0]}"'))


def _explain(text: str, name: str, line: int, start: int, cause: str) -> InputError:
    lines = [each[:1000] for each in text.split("\n", line)[:line]]
    line = min(line, len(lines))
    for number in (start, line - 1, line):
        shown = lines[number - 1].strip() if 0 < number <= len(lines) else ""
        if _TEMPLATE.search(shown) and not shown.startswith(("#", '{"')):
            return InputError(f"{name}:{number}: this is an unrendered template. {RENDER_ADVICE}")
    nearby = "\n".join(lines[-2:])
    # YAML reads a comment in JSON as the start of a text, and may fail only some lines later.
    comments = [number for number, each in enumerate(lines, 1) if each.lstrip().startswith(("//", "/*"))]
    if comments and text.lstrip().startswith(("{", "[", "/")):
        line, nearby = comments[0], lines[comments[0] - 1]
    advice = next((text for sign, text in _ADVICE if re.search(sign, nearby, re.MULTILINE)), _USUAL_ADVICE)
    return InputError(f"{name}:{line}: broken YAML or JSON: {cause}. {advice}")
