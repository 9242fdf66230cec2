"""Counts, verdict and cause: pure functions of a timeline."""
