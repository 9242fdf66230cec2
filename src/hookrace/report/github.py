"""Publishes a result to the GitHub Actions job that is running, as a job summary and as annotations."""

import os
import sys
from pathlib import Path

from hookrace.core.result import Finding, Result, by_severity
from hookrace.report import markdown
from hookrace.report.annotated_file import annotated_file
from hookrace.report.text import one_line, printable

_ANNOTATION_LEVELS = {"info": "notice", "warning": "warning", "error": "error"}
# The runner drops the rest of a longer message. It counts in UTF-16 code units, and so do all lengths here.
_MAX_MESSAGE_LENGTH = 4096
_MIN_SUMMARY_LENGTH = 500


def publish(result: Result) -> None:
    """Write the job summary and print the annotations. Outside GitHub Actions, do nothing."""
    if summary_file := os.environ.get("GITHUB_STEP_SUMMARY"):
        _append_summary(result, Path(summary_file))
    if os.environ.get("GITHUB_ACTIONS") == "true":
        # The worst go first, because GitHub shows only the first few annotations of a step.
        for finding in by_severity(result.findings):
            if finding.accepted is None:
                print(_annotation(finding), flush=True)


def _append_summary(result: Result, path: Path) -> None:
    try:
        with path.open("ab") as file:
            existing_bytes = os.fstat(file.fileno()).st_size
            separator = "\n\n" if existing_bytes else ""
            if summary := markdown.render(result, markdown.MAX_BYTES - existing_bytes - len(separator)):
                file.write((separator + summary).encode())
    except OSError as error:  # the report is saved already, and the exit status should be about the run
        print(printable(f"hookrace: cannot append to $GITHUB_STEP_SUMMARY: {error}"), file=sys.stderr)


def _annotation(finding: Finding) -> str:
    """Return the workflow command, such as `::error file=a.yaml,line=3::message`."""
    properties = {"title": f"{finding.id}: {finding.about}"}
    file = annotated_file(finding)
    if file.path:
        properties["file"] = _path_in_workspace(file.path)
    if file.line:
        properties["line"] = str(file.line)
    fields = ",".join(f"{name}={_escape_property(text)}" for name, text in properties.items())
    message = _escape_message(_message(finding, file.hidden_location))
    return f"::{_ANNOTATION_LEVELS[finding.severity]} {fields}::{message}"


def _message(finding: Finding, hidden_location: str) -> str:
    """Fit the finding into one message. The start of its summary matters most, then the fix, the replay and notes."""
    summary = _single_line(finding.summary)
    reserved_for_summary = min(_utf16_length(summary), _MIN_SUMMARY_LENGTH)
    fix = _clip_utf16(_labelled_line("Fix", finding.fix), _MAX_MESSAGE_LENGTH - reserved_for_summary)
    replay = _labelled_line("Replay", finding.replay)
    if _utf16_length(fix + replay) + reserved_for_summary > _MAX_MESSAGE_LENGTH:
        replay = ""  # a shortened command would run something else
    room = _MAX_MESSAGE_LENGTH - _utf16_length(fix + replay)
    notes = (
        _labelled_line("In", hidden_location)
        + _labelled_line("Basis", finding.basis)
        + _labelled_line("Assumes", finding.assumption)
    )
    notes = _clip_utf16(notes, room - reserved_for_summary)
    return _clip_utf16(summary, room - _utf16_length(notes)) + notes + fix + replay


def _labelled_line(label: str, text: str | None) -> str:
    return f"\n{label}: {_single_line(text)}" if text else ""


def _single_line(text: str) -> str:
    # One character past the limit is enough for the caller to see that the text does not fit.
    return one_line(text, _MAX_MESSAGE_LENGTH + 1).replace("##[", "## [")


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _clip_utf16(text: str, limit: int) -> str:
    if _utf16_length(text) <= limit:
        return text
    if limit < len("..."):
        return ""
    return text.encode("utf-16-le")[: 2 * (limit - 3)].decode("utf-16-le", errors="ignore") + "..."


def _escape_message(text: str) -> str:
    return text.replace("%", "%25").replace("\n", "%0A")


def _escape_property(text: str) -> str:
    return _escape_message(_single_line(text)).replace(":", "%3A").replace(",", "%2C")


def _path_in_workspace(file: str) -> str:
    """GitHub matches an annotation to a pull request's diff by the path from the repository's root."""
    try:
        return Path(file).resolve().relative_to(Path(os.environ["GITHUB_WORKSPACE"]).resolve()).as_posix()
    except (KeyError, ValueError, OSError):
        return file
