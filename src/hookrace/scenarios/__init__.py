"""The built-in scenarios."""

from hookrace.scenarios.startup_matrix import startup_matrix

ALL = (startup_matrix,)
