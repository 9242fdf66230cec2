"""Some tests still import this module."""

from hookrace.checks.registry import SITUATION_SCENARIOS

SITUATIONS = tuple(SITUATION_SCENARIOS.values())
