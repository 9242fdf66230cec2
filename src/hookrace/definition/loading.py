"""Finds scenarios by name or in a user's file."""

import importlib.util
import sys
import traceback
from pathlib import Path

from hookrace.definition.scenario import Scenario
from hookrace.errors import InputError
from hookrace.machine.cache import digest


def built_in() -> dict[str, Scenario]:
    from hookrace.scenarios import ALL  # they import this package

    return {each.name: each for each in ALL}


def find(target: str) -> list[Scenario]:
    """A built-in name, FILE.py for all the scenarios in it, or FILE.py:NAME for one."""
    file, suffix, name = target.partition(".py:")
    if suffix or target.endswith(".py"):
        known = _from_file(Path(f"{file}.py" if suffix else target))
    else:
        known, name = built_in(), target
    if name and name not in known:
        raise InputError(f"there is no scenario {name}. Accepted: {', '.join(known)}, or the path of a .py file.")
    return [known[name]] if name else list(known.values())


def target_of(scenario: Scenario) -> str:
    """The argument with which `hookrace run` finds a scenario again."""
    if built_in().get(scenario.name) is scenario:
        return scenario.name
    file = scenario.file
    return f"{file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file}:{scenario.name}"


def where_raised(error: BaseException, file: Path) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == file]
    line = error.lineno if isinstance(error, SyntaxError) else lines[-1] if lines else None
    return f"{file}:{line}" if line else str(file)


def _from_file(path: Path) -> dict[str, Scenario]:
    file = path.absolute()
    spec = importlib.util.spec_from_file_location(f"hookrace_scenario_{digest(file)}", file)
    if not file.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path} is not a file. Give a scenario's name (see `hookrace list`) or a .py file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent))  # for its neighbours
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise InputError(
            f"{where_raised(error, file)}: {type(error).__name__}: {error}. Fix the file and run it again."
        ) from error
    found = {each.name: each for each in vars(module).values() if isinstance(each, Scenario) and each.file == file}
    if not found:
        raise InputError(f'{path} has no scenario. Decorate a function in it with @hookrace.scenario("name").')
    return found
