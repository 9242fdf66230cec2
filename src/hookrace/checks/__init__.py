"""`hookrace check`: a subject goes through the situations, and the timelines become findings and proved fixes."""

from hookrace.checks.pipeline import Request

__all__ = ["Request"]
