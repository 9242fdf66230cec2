"""Parses YAML or JSON text into documents, and explains a syntax error in the user's terms."""

import json
import re
from collections.abc import Iterator

import yaml

from hookrace.core.errors import InputError
from hookrace.manifests.reading.duplicate_keys import lost_object_problem
from hookrace.manifests.reading.limits import InputAllowance, LimitError, nesting_error
from hookrace.manifests.reading.parsed import Parsed
from hookrace.manifests.reading.yaml_events import DocumentBuilder, MalformedYaml

RENDER_ADVICE = "Render the template first (helm template, envsubst or the like), or pass the chart's folder."
_TEMPLATE_SYNTAX = re.compile(r"\{\{|\{%|<%|^\s*\$\{")
# Maps a pattern for each common mistake to its advice. The patterns are matched against the lines at the error.
_ADVICE_BY_PATTERN = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"^```": "Remove the Markdown fence.",
    r"\xa0": "Replace the no-break space on this line or the one before with a plain space.",
    r"^\s*(//|/\*)": "Remove the comment: JSON has no comments, and YAML comments start with #.",
    r"^(<{7}|={7}|>{7})": "Resolve the merge conflict.",
}
_DEFAULT_ADVICE = "Check the indentation, quotes and brackets there."
_NOT_SPACE = re.compile(r"\S")
# An escaped backslash is matched too, so that the text after it is not taken for an escape.
_SURROGATE_PAIR = re.compile(r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")


def parse(text: str, name: str, budget: InputAllowance) -> Iterator[Parsed]:
    """Yield the documents of a YAML stream, or the values of a JSON stream. `name` is the file name for errors."""
    pieces = _json_values_as_yaml(text) or [(text, 1)]
    for piece, first_line in pieces:
        try:
            for document in DocumentBuilder(piece, name, budget, first_line).documents():
                if problem := lost_object_problem(document):
                    raise InputError(f"{name}:{problem}")
                yield document
        except MalformedYaml as error:
            raise _syntax_error(text, name, error.line, error.line, error.cause) from None
        except yaml.MarkedYAMLError as error:
            raise _from_parser_error(error, text, name, first_line) from None
        except yaml.reader.ReaderError as error:
            line = first_line + piece.encode().count(b"\n", 0, error.position)
            raise InputError(
                f"{name}:{line}: this line has a control character, which YAML does not allow. Remove the character."
            ) from None


def refuse_excessive_aliases(text: str, name: str) -> None:
    """Raise LimitError if the text is YAML whose aliases are over the limit. Any other text is accepted.

    Use this for a text that another program may parse. kustomize has no limit, and could use up the machine's memory.
    """
    if "&" in text and "*" in text:
        try:
            list(parse(text, name, InputAllowance()))
        except LimitError:
            raise
        except InputError:
            pass


def _json_values_as_yaml(text: str) -> list[tuple[str, int]]:
    """Return each value of a JSON stream, rewritten as valid YAML, with its first line. Return [] for other text."""
    decoder = json.JSONDecoder()
    values = []
    end, line = 0, 1
    while next_character := _NOT_SPACE.search(text, end):
        start = next_character.start()
        if text[start] not in "{[":
            return []
        line += text.count("\n", end, start)
        try:
            _, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            return []
        # YAML allows neither tabs for indentation nor surrogate pairs.
        piece = _SURROGATE_PAIR.sub(_decode_surrogate_pair, text[start:end].replace("\t", " "))
        values.append((piece, line))
        line += piece.count("\n")
    return values


def _decode_surrogate_pair(match: re.Match[str]) -> str:
    return match[0] if match[0] == "\\\\" else str(json.loads(f'"{match[0]}"'))


def _from_parser_error(error: yaml.MarkedYAMLError, text: str, name: str, first_line: int) -> InputError:
    line = first_line + (error.problem_mark.line if error.problem_mark else 0)
    # Newer versions of libyaml hit their own depth limit before MAX_DEPTH is checked.
    if "nesting depth" in (error.problem or ""):
        return nesting_error(name, line)
    start_line = first_line + error.context_mark.line if error.context_mark else line
    cause = str(error.problem)
    if "simple key" in (error.context or ""):  # the mistake is where the key starts, not where the parser gave up
        line = start_line
    elif error.context and start_line != line:
        cause += f" ({error.context}, from line {start_line})"
    return _syntax_error(text, name, line, start_line, cause)


def _syntax_error(text: str, name: str, line: int, start_line: int, cause: str) -> InputError:
    """Return the error for a failure on `line`, in a construct that begins on `start_line`."""
    lines = [content[:1000] for content in text.split("\n", line)[:line]]
    line = min(line, len(lines))
    for number in (start_line, line - 1, line):
        content = lines[number - 1].strip() if 0 < number <= len(lines) else ""
        if _TEMPLATE_SYNTAX.search(content) and not content.startswith(("#", '{"')):
            return InputError(f"{name}:{number}: this is an unrendered template. {RENDER_ADVICE}")
    suspect_lines = "\n".join(lines[-2:])
    # YAML reads a comment in JSON as the start of a string, and may fail only some lines later.
    comments = [number for number, content in enumerate(lines, 1) if content.lstrip().startswith(("//", "/*"))]
    if comments and text.lstrip().startswith(("{", "[", "/")):
        line = comments[0]
        suspect_lines = lines[line - 1]
    return InputError(f"{name}:{line}: broken YAML or JSON: {cause}. {_advice_for(suspect_lines)}")


def _advice_for(lines: str) -> str:
    for pattern, advice in _ADVICE_BY_PATTERN.items():
        if re.search(pattern, lines, re.MULTILINE):
            return advice
    return _DEFAULT_ADVICE
