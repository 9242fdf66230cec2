"""The scales of verdicts and of severities."""

from collections.abc import Sequence
from typing import Literal, get_args

Verdict = Literal["healthy", "delayed", "degraded", "stuck", "error"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # best to worst
Severity = Literal["info", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # mildest first


def reaches_threshold(level: str, threshold: str | None, scale: Sequence[str]) -> bool:
    """Return True if a verdict or a severity is at least as bad as the threshold of --fail-on."""
    return threshold is not None and threshold in scale and scale.index(level) >= scale.index(threshold)
