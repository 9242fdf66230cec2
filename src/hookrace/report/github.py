"""Publish a result to the GitHub Actions job that is running, if there is one."""

import os
import sys
from pathlib import Path

from hookrace.core.result import Finding, Result, by_severity
from hookrace.installers.render_commands import RENDERED, defining_file
from hookrace.report import markdown
from hookrace.report.text import one_line, printable

_COMMANDS = {"info": "notice", "warning": "warning", "error": "error"}
_MESSAGE_LIMIT = 4096  # the runner drops the rest, counting in UTF-16 units
_SUMMARY_RESERVE = 500


def publish(result: Result) -> None:
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        _append_summary(result, Path(summary))
    if os.environ.get("GITHUB_ACTIONS") == "true":
        # GitHub shows only a step's first few annotations.
        for finding in by_severity(each for each in result.findings if each.accepted is None):
            print(_annotation(finding), flush=True)


def _append_summary(result: Result, path: Path) -> None:
    try:
        with path.open("ab") as file:
            held = os.fstat(file.fileno()).st_size
            gap = "\n\n" if held else ""
            if text := markdown.render(result, markdown.LIMIT - held - len(gap)):
                file.write((gap + text).encode())
    except OSError as error:  # the report is saved already, and the exit status should be about the run
        print(printable(f"hookrace: cannot append to $GITHUB_STEP_SUMMARY: {error}"), file=sys.stderr)


def _annotation(finding: Finding) -> str:
    properties = {"title": f"{finding.id}: {finding.about}"}
    file_and_line = ""
    if finding.file.endswith(RENDERED):
        # Its line counts in a tool's output, which is no file of the repository.
        file_and_line = f"{finding.file}:{finding.line}" if finding.line else finding.file
        if file := defining_file(Path(finding.file.removesuffix(RENDERED))):
            properties["file"] = _in_workspace(str(file))
    elif finding.file not in ("", "-", "<stdin>"):
        properties["file"] = _in_workspace(finding.file)
        if finding.line:
            properties["line"] = str(finding.line)
    fields = ",".join(
        f"{name}={_escape(_plain(text)).replace(':', '%3A').replace(',', '%2C')}" for name, text in properties.items()
    )
    return f"::{_COMMANDS[finding.severity]} {fields}::{_escape(_message(finding, file_and_line))}"


def _message(finding: Finding, file_and_line: str) -> str:
    """Room goes first to the fix, then to the replay command and the notes. The summary keeps at least its start."""
    summary = _plain(finding.summary)
    reserved = min(_units(summary), _SUMMARY_RESERVE)
    fix = _clipped(_note("Fix", finding.fix), _MESSAGE_LIMIT - reserved)
    replay = _note("Replay", finding.replay)
    if _units(fix + replay) + reserved > _MESSAGE_LIMIT:
        replay = ""  # a clipped command would run something else
    room = _MESSAGE_LIMIT - _units(fix + replay)
    notes = _note("In", file_and_line) + _note("Basis", finding.basis) + _note("Assumes", finding.assumption)
    notes = _clipped(notes, room - reserved)
    return _clipped(summary, room - _units(notes)) + notes + fix + replay


def _note(label: str, text: str | None) -> str:
    return f"\n{label}: {_plain(text)}" if text else ""


def _plain(text: str) -> str:
    # One character past the limit is enough to tell that a text cannot be shown whole.
    return one_line(text, _MESSAGE_LIMIT + 1).replace("##[", "## [")


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _clipped(text: str, room: int) -> str:
    if _units(text) <= room:
        return text
    if room < len("..."):
        return ""
    return text.encode("utf-16-le")[: 2 * (room - 3)].decode("utf-16-le", errors="ignore") + "..."


def _escape(text: str) -> str:
    return text.replace("%", "%25").replace("\n", "%0A")


def _in_workspace(file: str) -> str:
    """GitHub matches an annotation to the diff by its path from the repository's root."""
    try:
        return Path(file).resolve().relative_to(Path(os.environ["GITHUB_WORKSPACE"]).resolve()).as_posix()
    except (KeyError, ValueError, OSError):
        return file
