"""The kinds of parameter that a scenario can declare."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

from hookrace.result import Value

_DURATION = re.compile(r"(?:(?P<h>[\d.]+)h)?(?:(?P<m>[\d.]+)m)?(?:(?P<s>[\d.]+)s)?(?:(?P<ms>[\d.]+)ms)?")
_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_LONGEST = 86_400


class Parameter(ABC):
    defaults: tuple[Value, ...]

    @property
    @abstractmethod
    def accepted(self) -> str: ...

    @abstractmethod
    def parse(self, given: object) -> Value:
        """The value as results record it. Raises ValueError if it is not accepted."""

    def argument(self, value: Value) -> object:
        """The value as the scenario's function receives it."""
        return value


class Choice(Parameter):
    """One of a few words. All of them run, unless `default` names fewer."""

    def __init__(self, *choices: str, default: str | Sequence[str] | None = None) -> None:
        self.choices = choices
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
    """A duration. --jitter varies it, unless it is a limit and not a delay."""

    def __init__(self, *defaults: float, jitter: bool = True) -> None:
        self.jitter = jitter
        self.defaults = tuple(map(self.parse, defaults))

    @property
    def accepted(self) -> str:
        return "a duration from 0 to 24h, such as 10, 2.5s, 500ms or 1m30s"

    def parse(self, given: object) -> Value:
        return parse_seconds(given)


def parse_seconds(given: object) -> float:
    text = str(given).strip().lower()
    if parts := text and _DURATION.fullmatch(text):
        seconds = sum(float(amount) * _UNITS[unit] for unit, amount in parts.groupdict().items() if amount)
    else:
        seconds = float(text)
    if math.isnan(seconds) or not 0 <= seconds <= _LONGEST:
        raise ValueError(f"{given!r} is out of range")
    return int(seconds) if seconds == int(seconds) else round(seconds, 3)
