"""`hookrace check`: a subject goes through the situations, and the timelines become findings and proved fixes."""

from hookrace.check.request import Request

__all__ = ["Request"]
