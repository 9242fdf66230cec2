"""Removes the messages that Helm prints around its manifests, so that its output can be piped to hookrace."""

import re
from collections.abc import Iterator
from textwrap import shorten

from hookrace.core.errors import InputError

# Each pattern is matched at the start of a line. A manifest has only its top-level keys there, so the patterns cannot
# match its content.
_LOG_LINES = (
    r"Pulled: \S+$",
    r"Digest: \w+:\w+$",
    r"(?:WARNING|Warning|warning): ",
    r"(?:time=\S+ )?level=[A-Za-z]+ msg=",  # Helm 4
    r"\w+\.go:\d+: ",  # Helm 3
    r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d ",  # Go's own logger
    r"[IWE]\d{4} \d\d:\d\d:\d\d\.\d+ ",  # Kubernetes' client
    r'Release "[^"\n]+" (?:does not exist|has been upgraded)',
    r"(?:HOOKS|MANIFEST):[ \t]*$",
    # These come from --dependency-update.
    r"Hang tight while |Getting updates for |\.\.\.Successfully got an update |Update Complete\. ",
    r"Saving \d+ charts$|Downloading \S+ from repo |Deleting outdated charts$|Dependency \S+ did not declare ",
)
_HEADER_START = r"NAME: .*\n(?:LAST DEPLOYED|NAMESPACE): "
_MESSAGE = re.compile(
    # With --debug, the release's header also holds its values.
    rf"^(?:(?P<header>{_HEADER_START}(?s:.*?)(?=^(?:HOOKS|MANIFEST|NOTES):[ \t]*$|^---|\Z))"
    # NOTES are free text that may hold `---` and example objects, so only the next release's header ends them.
    rf"|(?P<notes>NOTES:[ \t]*$(?s:.*?)(?=^{_HEADER_START}|\Z))"
    r"|(?P<error>Error: .*)"
    rf"|(?:{'|'.join(_LOG_LINES)}).*)",
    re.MULTILINE,
)


def without_helm_messages(text: str, file: str, namespace: str) -> tuple[str, list[str]]:
    """Return the text with Helm's messages replaced by empty lines, and notes about what was removed.

    Line numbers stay the same. Raise InputError if the text contains a Helm error.
    """
    notes: list[str] = []
    line_ranges: list[tuple[int, int]] = []
    for line, message in numbered_matches(_MESSAGE, text):
        if message["error"]:
            raise InputError(
                f"{file}:{line}: this line is an error message, so the command that produced this input failed. "
                "Run that command by itself to see the error."
            )
        notes += [f"{file}:{line}: {note}" for note in _notes_on(message, namespace)]
        last_line = line + message[0].rstrip().count("\n")
        continues_previous_range = bool(line_ranges) and line_ranges[-1][1] == line - 1
        first_line = line_ranges.pop()[0] if continues_previous_range else line
        line_ranges.append((first_line, last_line))
    if not line_ranges:
        return text, []
    listed_lines = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in line_ranges)
    summary = f"{file}: these lines are Helm's messages, and are left out: {shorten(listed_lines, 100)}."
    return _MESSAGE.sub(lambda message: "\n" * message[0].count("\n"), text), [summary, *notes]


def numbered_matches(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield each match with the number of the line on which it starts, in one pass over the text."""
    line, position = 1, 0
    for match in pattern.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        yield line, match


def _notes_on(message: re.Match[str], namespace: str) -> Iterator[str]:
    if message["notes"] and re.search(r"^apiVersion:", message[0], re.MULTILINE):
        yield "the objects after NOTES: are assumed to be examples, and are not installed."
    namespace_line = re.search(r"^NAMESPACE: (\S+)", message["header"] or "", re.MULTILINE)
    if namespace_line and namespace_line[1] != namespace:
        yield (
            f"this release is for namespace {namespace_line[1]}, but objects without metadata.namespace "
            f"are put in {namespace}. To use the release's namespace, pass --namespace {namespace_line[1]}."
        )
