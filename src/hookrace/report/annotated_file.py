"""Chooses the file of the repository on which GitHub shows a finding, as an annotation or as a code scanning alert."""

import os
from pathlib import Path
from typing import NamedTuple

from hookrace.core.result import Finding
from hookrace.installers.render_commands import RENDERED_SUFFIX, defining_file


class AnnotatedFile(NamedTuple):
    path: str  # Empty if no file of the repository holds the object.
    line: int | None = None
    # The finding's own file and line, if GitHub cannot open that file. The message must then mention the location.
    hidden_location: str = ""


def annotated_file(finding: Finding) -> AnnotatedFile:
    """Return the finding's own file and line, or else the nearest file that the repository has."""
    location = f"{finding.file}:{finding.line}" if finding.line else finding.file
    if finding.file in ("", "-", "<stdin>"):
        return AnnotatedFile("")
    if "://" in finding.file:
        return AnnotatedFile("", hidden_location=location)
    if finding.file.endswith(RENDERED_SUFFIX):  # The line counts in the output of Helm or kustomize.
        source = defining_file(Path(finding.file.removesuffix(RENDERED_SUFFIX)))
        return AnnotatedFile(str(source or ""), hidden_location=location)
    # The path of a template in a packaged chart continues after the archive's name.
    # Unlike Path.is_file, os.path.isfile does not raise for a name that is too long.
    if archive := next(filter(os.path.isfile, Path(finding.file).parents), None):
        return AnnotatedFile(str(archive), hidden_location=location)
    return AnnotatedFile(finding.file, finding.line)
