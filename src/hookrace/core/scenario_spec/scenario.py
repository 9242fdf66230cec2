"""A scenario: a function that drives a lab, with its declared parameters."""

import inspect
import re
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from hookrace.core.errors import InputError
from hookrace.core.scenario_spec.parameters import NEEDS, Parameter

Estimate = Callable[[Mapping[str, Any]], float]
State = Literal["empty", "installed", "changed"]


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
    takes_subject: bool = False
    starts: State = "empty"
    leaves: State = "changed"

    __test__ = False  # pytest must not collect one that is named test_...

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
        """The argument with which `hookrace run` finds it again."""
        if self.function.__module__.startswith("hookrace."):
            return self.name
        file = self.file
        return f"{file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file}:{self.name}"


def where_raised(error: BaseException, file: Path) -> str:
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
    """Declare a scenario. Its function takes a Lab, then each parameter by name.

    One whose function also takes `subject` gets the install under test, and so can be run with `--install`.
    One that disturbs the whole cluster says `exclusive`, and gets a cluster to itself; `workers` adds nodes to it.
    `aggregator_routing` overrides the run's choice. `expected_seconds` lets the longest variants start first.
    Use `needs_calm` when a few seconds decide the verdict. It then starts after the others have started their pods.
    One that `starts` "installed" may be handed the exclusive cluster of one that `leaves` its subject "installed".
    """
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name):
        raise InputError('a scenario needs a name of letters, digits and dashes, as in @scenario("my-race")')

    def declare(function: Callable[..., None]) -> Scenario:
        for key, parameter in parameters.items():
            if not isinstance(parameter, Parameter) or not parameter.defaults:
                raise InputError(
                    f"scenario {name}: declare {key} with its defaults, as in Seconds(0, 10) or Choice('a', 'b')"
                )
            if parameter.needs not in (None, *NEEDS):
                raise InputError(
                    f"scenario {name}: {key} cannot need {parameter.needs!r}. Accepted: {', '.join(NEEDS)}."
                )
        if any(
            test(function)
            for test in (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        ):
            raise InputError(f"scenario {name}: its function would never run. Write it without `async` and `yield`.")
        signature = inspect.signature(function)
        takes_subject = "subject" in list(signature.parameters)[1:] and "subject" not in parameters
        try:
            signature.bind("lab", **parameters, **({"subject": None} if takes_subject else {}))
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
            takes_subject,
            starts,
            leaves,
        )

    return declare
