"""Finds scenarios by name or in a user's file."""

import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path

from hookrace.checks.situations import SITUATIONS
from hookrace.core.errors import InputError, Interrupted
from hookrace.core.scenario_spec.scenario import Scenario, where_raised
from hookrace.machine.cache import digest
from hookrace.scenarios import incidents
from hookrace.scenarios.bugs.bootstrap_deadlock import bootstrap_deadlock
from hookrace.scenarios.bugs.cert_phase import cert_phase
from hookrace.scenarios.bugs.hosted_clusters import mixed_topology, schema_tightening
from hookrace.scenarios.bugs.selector_fight import selector_fight
from hookrace.scenarios.bugs.sidecar_race import sidecar_race
from hookrace.scenarios.startup_matrix import startup_matrix

_BUGS = (sidecar_race, cert_phase, bootstrap_deadlock, selector_fight, schema_tightening, mixed_topology)
BUILT_IN = {each.name: each for each in (startup_matrix, *_BUGS, *incidents.INCIDENTS, *SITUATIONS)}


def find(target: str) -> list[Scenario]:
    """A built-in name, FILE.py for all the scenarios in it, or FILE.py:NAME for one."""
    if target.endswith(".py"):
        return list(_from_file(Path(target)).values())
    file, suffix, name = target.partition(".py:")
    known, name = (_from_file(Path(f"{file}.py")), name) if suffix else (BUILT_IN, target)
    if name not in known:
        raise InputError(f"there is no scenario {name!r}. Accepted: {', '.join(known)}, or the path of a .py file.")
    return [known[name]]


def by_name(scenarios: Iterable[Scenario]) -> dict[str, Scenario]:
    """One that is given twice counts once. Two of one name are refused, since a result could hold only one."""
    found: dict[str, Scenario] = {}
    for each in scenarios:
        first = found.setdefault(each.name, each)
        if (first.file, first.function.__code__) != (each.file, each.function.__code__):
            raise InputError(
                f"two different scenarios are named {each.name}, in {first.file} and {each.file}. Rename one."
            )
    return found


def require_subjects(scenarios: Iterable[Scenario]) -> None:
    if unable := [each.name for each in scenarios if not each.takes_subject]:
        able = ", ".join(name for name, each in BUILT_IN.items() if each.takes_subject)
        raise InputError(
            f"{', '.join(unable)} cannot take an install. These can: {able}, "
            "and a scenario of your own whose function takes `subject`."
        )


def _from_file(path: Path) -> dict[str, Scenario]:
    file = path.absolute()
    spec = importlib.util.spec_from_file_location(f"hookrace_scenario_{digest(file)}", file)
    if not file.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path} is not a file. Give a scenario's name (see `hookrace list`) or a .py file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent))  # for its neighbours
    try:
        spec.loader.exec_module(module)
    except (KeyboardInterrupt, Interrupted):
        raise
    except BaseException as error:  # sys.exit and pytest.skip are no Exceptions
        raise InputError(
            f"{where_raised(error, file)}: {type(error).__name__}: {error}. Fix the file and run it again."
        ) from error
    found = by_name(each for each in vars(module).values() if isinstance(each, Scenario) and each.file == file)
    if not found:
        raise InputError(f'{path} has no scenario. Decorate a function in it with @hookrace.scenario("name").')
    return found
