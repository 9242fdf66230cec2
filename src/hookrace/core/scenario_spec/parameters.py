"""The kinds of parameter that a scenario can declare."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, get_args

import durationpy

from hookrace.core.result import Value

# The features of the install under test that a parameter can require. "toy" requires the built-in sample webhook.
Need = Literal[
    "toy",
    "issuer",
    "mounted-certificate",
    "readiness-probe",
    "webhook",
    "admission-webhook",
    "shipped-webhook",
    "chart",
    "renewal",
    "self-signed",
    "evictable-server",
    "earlier-release",
    "last-hooks",
    "installer",
    "nodes",
]
NEEDS = get_args(Need)

_DURATION = re.compile(r"(\d*\.?\d+(h|ms|m|s))+")  # validates first, because durationpy also accepts "1x2s" and "1y"
_MAX_SECONDS = 86_400


class Parameter(ABC):
    """A parameter of a scenario. A run has a variant for each of its `defaults`.

    If the install lacks what the parameter `needs`, the parameter is not varied, and keeps its first default.
    """

    defaults: tuple[Value, ...]
    needs: Need | None = None

    @property
    @abstractmethod
    def accepted(self) -> str:
        """Return the accepted values in words, for an error message."""

    @abstractmethod
    def parse(self, given: object) -> Value:
        """Return the value as results record it. Raise ValueError if it is not accepted."""

    def argument(self, value: Value) -> object:
        """Return the value as the scenario's function receives it."""
        return value


class Choice(Parameter):
    """A parameter with a fixed set of string values. Every value runs, unless `default` lists a subset."""

    def __init__(self, *choices: str, default: str | Sequence[str] | None = None, needs: Need | None = None) -> None:
        self.choices, self.needs = choices, needs
        self.defaults = tuple(map(self.parse, [default] if isinstance(default, str) else default or choices))

    @property
    def accepted(self) -> str:
        return ", ".join(self.choices)

    def parse(self, given: object) -> Value:
        for choice in self.choices:
            if choice.lower() == str(given).strip().lower():
                return choice
        raise ValueError(f"{given!r} is not one of {self.accepted}")


class Seconds(Parameter):
    """A duration parameter. --jitter randomizes it; pass `jitter=False` for a value that must stay exact."""

    def __init__(self, *defaults: float, jitter: bool = True, needs: Need | None = None) -> None:
        self.jitter, self.needs = jitter, needs
        self.defaults = tuple(map(self.parse, defaults))

    @property
    def accepted(self) -> str:
        return "a duration from 0 to 24h, such as 10, 2.5s, 500ms or 1m30s"

    def parse(self, given: object) -> Value:
        return parse_seconds(given)


def parse_seconds(given: object) -> float:
    """Return the seconds of a number or of a duration such as 1m30s. Raise ValueError for anything else."""
    text = str(given).strip().lower()
    try:
        seconds: float = durationpy.from_str(text).total_seconds() if _DURATION.fullmatch(text) else float(text)
    except OverflowError:
        seconds = math.inf
    if math.isnan(seconds) or not 0 <= seconds <= _MAX_SECONDS:
        raise ValueError(f"{given!r} is out of range")
    return int(seconds) if seconds == int(seconds) else round(seconds, 3)
