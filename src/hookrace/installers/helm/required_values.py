"""Works out which value a chart asked for. Helm's error has only the message that the chart's author wrote."""

import re
from pathlib import Path

from hookrace.core.errors import InputError

_FAILURE = re.compile(r"execution error at \([^)]*\): (?P<message>.*)")
_REFUSAL = re.compile(r"execution error at |executing \"|values don't meet the specifications")
_VALUE = r"\$?\.Values\.(?P<name>[\w.]*\w)"


class ValuesRefused(InputError):
    """Helm could load the chart, but a template or the chart's schema fails with these values."""


class MissingValue(ValuesRefused):
    """A chart's `required` found no value."""

    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name  # the value's dotted name


def refuses_values(helm_error: str) -> bool:
    """Return True if other values might avoid the error, which is not so for a syntax error or a missing file."""
    return bool(_REFUSAL.search(helm_error))


def required_value(chart: Path, helm_error: str) -> str | None:
    """Return the value of the `required` call that has the error's message, if the chart's templates have one."""
    failure = _FAILURE.search(helm_error)
    if failure is None:
        return None
    call = rf"required\s+[\"`]\s*{re.escape(failure['message'].strip())}\s*[\"`]"
    for template in sorted(chart.glob("templates/**/*")):
        text = template.read_text(errors="replace").replace('\\"', '"') if template.is_file() else ""
        if match := re.search(rf"{call}\s+\(?{_VALUE}", text) or re.search(rf"{_VALUE}\s*\|\s*{call}", text):
            return match["name"]
    return None
