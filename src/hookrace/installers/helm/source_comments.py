"""Finds the template that produced each object in Helm's output, from the `# Source:` comments there."""

import bisect
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from hookrace.installers.helm.chart_files import ChartFile, ChartFiles
from hookrace.installers.helm.piped_output import numbered_matches

_CAPABILITIES = re.compile(rb"\bCapabilities\b")  # Not part of a longer name, such as allowedCapabilities.
_SOURCE_COMMENT = re.compile(r"^# Source: (.+)$", re.MULTILINE)


class SourceComments:
    """Maps the lines of one rendered text to the files of its chart."""

    def __init__(self, text: str, chart: Path | None, location: str, added_subcharts: Sequence[Path] = ()) -> None:
        """`location` is the path or the URL by which the user named the chart.

        `chart` is None if hookrace did not render the text. In that case the text may not be Helm output at all.
        """
        self.chart = chart
        self._has_added_subcharts = bool(added_subcharts)
        self._files = ChartFiles(location, chart, added_subcharts) if chart else None
        self._comment_lines: list[int] = []
        self._template_names: list[str] = []  # each starts with the chart's name
        self._located_counts = Counter[tuple[str, str]]()  # by template and kind
        verbatim_text = ""
        for line, comment in numbered_matches(_SOURCE_COMMENT, text):
            # Helm prints a file from crds/ verbatim. Skip any `# Source:` comments that are part of that file.
            if comment[0] in verbatim_text:
                continue
            name = comment[1].strip()
            crd_file = self._file_of(name) if _is_in_crds_folder(name) else None
            verbatim_text = crd_file.text if crd_file else ""
            self._comment_lines.append(line)
            self._template_names.append(name)

    @property
    def is_helm_output(self) -> bool:
        return any("/templates/" in name for name in self._template_names)

    @cached_property
    def may_use_capabilities(self) -> bool:
        """True if a template mentions `.Capabilities`. Archives are not searched, and are assumed to mention it."""
        if self.chart is None:
            return False
        if self._has_added_subcharts:
            return True
        paths = [*self.chart.glob("**/templates/**/*"), *self.chart.glob("**/*.tgz"), self.chart]
        files = (path for path in paths if path.is_file())
        return any(file.suffix in (".tgz", ".gz") or _CAPABILITIES.search(file.read_bytes()) for file in files)

    def is_in_crds(self, line: int) -> bool:
        """Return True if this line of the output comes from a crds/ folder."""
        return _is_in_crds_folder(self._template_name_at(line))

    def locate(self, line: int, kind: str, webhook_names: Sequence[str]) -> tuple[str, list[int]] | None:
        """Return the template of the object at this line, and the template's lines for the object and its webhooks.

        Return None if the template cannot be found. Call this once for each object, in the order of the output,
        because the nth object of a kind is assumed to come from the nth `kind:` line of its template.
        """
        name = self._template_name_at(line)
        file = self._file_of(name)
        if file is None:
            return None
        numbered_lines = list(enumerate(file.text.splitlines(), 1))
        kind_pattern = re.compile(rf"""kind: *['"]?{re.escape(kind)}\b""")
        kind_lines = [number for number, text in numbered_lines if kind_pattern.match(text)] or [1]
        object_line = kind_lines[min(self._located_counts[name, kind], len(kind_lines) - 1)]
        self._located_counts[name, kind] += 1
        lines = [object_line]
        for webhook_name in webhook_names:
            mentions = (number for number, text in numbered_lines[object_line - 1 :] if webhook_name in text)
            lines.append(next(mentions, object_line))
        return file.path, lines

    def _template_name_at(self, line: int) -> str:
        comments_so_far = bisect.bisect_right(self._comment_lines, line)
        return self._template_names[comments_so_far - 1] if comments_so_far else ""

    def _file_of(self, template_name: str) -> ChartFile | None:
        return self._files.find(template_name.partition("/")[2]) if self._files else None


def _is_in_crds_folder(template_name: str) -> bool:
    folders = template_name.split("/")[:-1]
    return "crds" in folders and "templates" not in folders
