"""Superseded by startup."""

from hookrace.analysis.startup import certificate_delay as certificate_wait

__all__ = ["certificate_wait"]
