"""A scenario: a function that runs an experiment on a cluster through a `Lab`, with its declared parameters."""

import inspect
import re
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from hookrace.core.errors import InputError
from hookrace.core.scenario_spec.parameters import NEEDS, Parameter

Estimate = Callable[[Mapping[str, Any]], float]  # computes a variant's expected seconds from its parameter values
# The state of a cluster: without the install, with the install up, or changed so that it cannot be reused.
State = Literal["empty", "installed", "changed"]


@dataclass(frozen=True, eq=False)
class Scenario:
    """A declared scenario. The docstring of the `scenario` decorator describes the fields."""

    name: str
    function: Callable[..., None]
    parameters: Mapping[str, Parameter]
    exclusive: bool = False
    workers: int = 0
    aggregator_routing: bool | None = None
    expected_seconds: float | Estimate = 30
    needs_calm: bool = False
    takes_subject: bool = False
    starts: State = "empty"
    leaves: State = "changed"

    __test__ = False  # pytest must not collect a scenario that is named test_...

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        self.function(*args, **kwargs)

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def file(self) -> Path:
        return Path(inspect.getfile(self.function))

    @property
    def target(self) -> str:
        """Return the argument with which `hookrace run` finds this scenario again."""
        if self.function.__module__.startswith("hookrace."):
            return self.name
        file = self.file
        return f"{file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file}:{self.name}"


def where_raised(error: BaseException, file: Path) -> str:
    """Return FILE:LINE for the deepest traceback frame in the scenario's file, or only FILE if there is none."""
    if isinstance(error, SyntaxError) and error.lineno:
        return f"{file}:{error.lineno}"
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == file]
    return f"{file}:{lines[-1]}" if lines else str(file)


def scenario(
    name: str,
    *,
    exclusive: bool = False,
    workers: int = 0,
    aggregator_routing: bool | None = None,
    expected_seconds: float | Estimate = 30,
    needs_calm: bool = False,
    starts: State = "empty",
    leaves: State = "changed",
    **parameters: Parameter,
) -> Callable[[Callable[..., None]], Scenario]:
    """Declare a scenario. The decorated function takes a Lab, followed by each parameter as a keyword argument.

    A function that also takes `subject` receives the install under test, and so can be run with `--install`.

    Set `exclusive` if the scenario disturbs the whole cluster; it then gets a cluster to itself. `workers` adds worker
    nodes, and implies `exclusive`. `aggregator_routing` overrides the run's --aggregator-routing option.
    `expected_seconds` is an estimate that lets the longest variants start first.

    Set `needs_calm` if a delay of a few seconds could change the verdict. The variant then starts only after the pods
    of other variants have started.

    A scenario with `starts="installed"` may reuse the exclusive cluster and the install of a scenario with
    `leaves="installed"`.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name):
        raise InputError('a scenario needs a name of letters, digits and dashes, as in @scenario("my-race")')

    def declare(function: Callable[..., None]) -> Scenario:
        _check_parameters(name, parameters)
        argument_names = list(inspect.signature(function).parameters)
        takes_subject = "subject" in argument_names[1:] and "subject" not in parameters
        _check_function(name, function, parameters, takes_subject)
        return Scenario(
            name=name,
            function=function,
            parameters=parameters,
            exclusive=exclusive or workers > 0,
            workers=workers,
            aggregator_routing=aggregator_routing,
            expected_seconds=expected_seconds,
            needs_calm=needs_calm,
            takes_subject=takes_subject,
            starts=starts,
            leaves=leaves,
        )

    return declare


def _check_parameters(name: str, parameters: Mapping[str, Parameter]) -> None:
    for key, parameter in parameters.items():
        if not isinstance(parameter, Parameter) or not parameter.defaults:
            raise InputError(
                f"scenario {name}: declare {key} with its defaults, as in Seconds(0, 10) or Choice('a', 'b')"
            )
        if parameter.needs not in (None, *NEEDS):
            raise InputError(f"scenario {name}: {key} cannot need {parameter.needs!r}. Accepted: {', '.join(NEEDS)}.")


def _check_function(
    name: str, function: Callable[..., None], parameters: Mapping[str, Parameter], takes_subject: bool
) -> None:
    lazy_kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(is_lazy(function) for is_lazy in lazy_kinds):
        raise InputError(f"scenario {name}: its function would never run. Write it without `async` and `yield`.")
    keywords = [*parameters, "subject"] if takes_subject else list(parameters)
    try:
        inspect.signature(function).bind("lab", **dict.fromkeys(keywords))
    except TypeError as error:
        raise InputError(f"scenario {name}: its function must take (lab, {', '.join(parameters)}): {error}") from None
