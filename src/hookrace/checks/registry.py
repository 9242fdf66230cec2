"""Discovers every situation and every rule by listing the folders of this package, so none needs registering."""

import importlib
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from hookrace.checks.framework.rules import Detector
from hookrace.checks.framework.situations import Situation

T = TypeVar("T")

_PACKAGE_FOLDER = Path(__file__).parent
_GENERAL_RULES_FOLDER = "any_situation"


def _import_folder(name: str) -> list[ModuleType]:
    files = sorted((_PACKAGE_FOLDER / name).glob("[!_.]*.py"))
    return [importlib.import_module(f"{__package__}.{name}.{file.stem}") for file in files]


def _declared_in(modules: Iterable[ModuleType], kind: type[T]) -> list[T]:
    declared: list[T] = []
    for module in modules:
        declared += [value for value in vars(module).values() if isinstance(value, kind) and value not in declared]
    return declared


def _detectors_in(modules: Iterable[ModuleType]) -> list[Detector]:
    return sorted(_declared_in(modules, Detector), key=lambda detector: not detector.rule.listed_first)


def _load() -> tuple[list[Situation], list[Detector]]:
    """Return the situations in report order, and the detectors: those in any_situation/ first, then by situation."""
    folders: dict[Situation, list[ModuleType]] = {}
    for file in _PACKAGE_FOLDER.glob("*/situation.py"):
        modules = _import_folder(file.parent.name)
        folders |= dict.fromkeys(_declared_in(modules, Situation), modules)
    situations = sorted(folders, key=lambda situation: (situation.order, situation.name))
    detectors = _detectors_in(_import_folder(_GENERAL_RULES_FOLDER))
    for situation in situations:
        detectors += _detectors_in(folders[situation])
    return situations, detectors


_situations, DETECTORS = _load()
SITUATIONS = {situation.name: situation for situation in _situations}
SITUATION_SCENARIOS = {situation.name: situation.scenario for situation in _situations}
RULES = {detector.rule.id: detector.rule for detector in DETECTORS}
