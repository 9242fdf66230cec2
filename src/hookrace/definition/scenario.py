"""A scenario: a function that drives a lab, with its declared parameters."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hookrace.definition.parameters import Parameter
from hookrace.errors import InputError

Estimate = Callable[[Mapping[str, Any]], float]


@dataclass(frozen=True, eq=False)
class Scenario:
    name: str
    function: Callable[..., None]
    parameters: Mapping[str, Parameter]
    exclusive: bool = False
    workers: int = 0
    aggregator_routing: bool | None = None
    expected_seconds: float | Estimate = 30
    needs_calm: bool = False

    __test__ = False  # pytest must not collect one that is named test_...

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        self.function(*args, **kwargs)

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def file(self) -> Path:
        return Path(inspect.getfile(self.function))


def scenario(
    name: str,
    *,
    exclusive: bool = False,
    workers: int = 0,
    aggregator_routing: bool | None = None,
    expected_seconds: float | Estimate = 30,
    needs_calm: bool = False,
    **parameters: Parameter,
) -> Callable[[Callable[..., None]], Scenario]:
    """Declare a scenario. Its function takes a Lab, then each parameter by name.

    One that disturbs the whole cluster says `exclusive`, and gets a cluster to itself; `workers` adds nodes to it.
    `aggregator_routing` overrides the run's choice. `expected_seconds` lets the longest variants start first.
    One whose verdict hangs on a few seconds says `needs_calm`, and runs once the rush on the node is over.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name):
        raise InputError('a scenario needs a name of letters, digits and dashes, as in @scenario("my-race")')

    def declare(function: Callable[..., None]) -> Scenario:
        for key, parameter in parameters.items():
            if not isinstance(parameter, Parameter) or not parameter.defaults:
                raise InputError(
                    f"scenario {name}: declare {key} with its defaults, as in Seconds(0, 10) or Choice('a', 'b')"
                )
        try:
            inspect.signature(function).bind("lab", **parameters)
        except TypeError as error:
            raise InputError(
                f"scenario {name}: its function must take (lab, {', '.join(parameters)}): {error}"
            ) from None
        return Scenario(
            name,
            function,
            parameters,
            exclusive or workers > 0,
            workers,
            aggregator_routing,
            expected_seconds,
            needs_calm,
        )

    return declare
