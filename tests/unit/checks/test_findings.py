"""Names that some tests still import."""

from unit.checks.replay import found, subject_of, timeline_of

__all__ = ["found", "subject_of", "timeline_of"]
