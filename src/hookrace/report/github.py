"""Publish a result to the GitHub Actions job that is running, if there is one."""

import os
import sys
from pathlib import Path

from hookrace.report import markdown
from hookrace.report.text import one_line, printable
from hookrace.result import Finding, Result, by_severity

_COMMANDS = {"info": "notice", "warning": "warning", "error": "error"}


def publish(result: Result) -> None:
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        _append_summary(result, Path(summary))
    if os.environ.get("GITHUB_ACTIONS") == "true":
        # GitHub shows only a step's first few annotations.
        for finding in by_severity(result.findings):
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
    properties = {"title": f"{finding.id}: {finding.webhook}"}
    if finding.file not in ("", "-", "<stdin>"):
        properties["file"] = _in_workspace(finding.file)
        if finding.line:
            properties["line"] = str(finding.line)
    notes = {"Assumes": finding.assumption, "Fix": finding.fix, "Replay": finding.replay}
    lines = [finding.summary, *(f"{label}: {text}" for label, text in notes.items() if text)]
    fields = ",".join(
        f"{name}={_escape(text).replace(':', '%3A').replace(',', '%2C')}" for name, text in properties.items()
    )
    return f"::{_COMMANDS[finding.severity]} {fields}::{'%0A'.join(map(_escape, lines))}"


def _escape(text: str) -> str:
    return one_line(text).replace("%", "%25").replace("##[", "## [")


def _in_workspace(file: str) -> str:
    """GitHub matches an annotation to the diff by its path from the repository's root."""
    try:
        return Path(file).resolve().relative_to(Path(os.environ["GITHUB_WORKSPACE"]).resolve()).as_posix()
    except (KeyError, ValueError, OSError):
        return file
