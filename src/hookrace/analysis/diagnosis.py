"""Superseded by causes."""

from hookrace.analysis.causes import diagnose

__all__ = ["diagnose"]
