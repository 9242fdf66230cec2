"""Finds every situation and every rule by listing the folders of this package."""

import importlib
from pathlib import Path
from typing import NamedTuple

from hookrace.checks.findings import MEANINGS
from hookrace.checks.framework.situations import Situation


class Rule(NamedTuple):
    situations: tuple[str, ...]
    means: str
    shown: str
    fix: str


def _situations() -> dict[str, Situation]:
    situations = []
    for file in Path(__file__).parent.glob("*/situation.py"):
        module = importlib.import_module(f"{__package__}.{file.parent.name}.situation")
        situations += [value for value in vars(module).values() if isinstance(value, Situation)]
    return {situation.name: situation for situation in sorted(situations, key=lambda situation: situation.order)}


SITUATIONS = _situations()
SITUATION_SCENARIOS = {name: situation.scenario for name, situation in SITUATIONS.items()}
RULES = {name: Rule(tuple(meaning.situations.split()), *meaning[1:]) for name, meaning in MEANINGS.items()}
