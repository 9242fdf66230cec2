"""Finds scenarios by name, or in a user's Python file."""

import importlib.util
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from hookrace.checks.registry import SITUATION_SCENARIOS
from hookrace.core.errors import InputError, Interrupted
from hookrace.core.scenario_spec.scenario import Scenario, where_raised
from hookrace.machine.cache import digest
from hookrace.scenarios.bugs.bootstrap_deadlock import bootstrap_deadlock
from hookrace.scenarios.bugs.cert_phase import cert_phase
from hookrace.scenarios.bugs.hosted_clusters import mixed_topology, schema_tightening
from hookrace.scenarios.bugs.selector_fight import selector_fight
from hookrace.scenarios.bugs.sidecar_race import sidecar_race
from hookrace.scenarios.incidents import INCIDENTS
from hookrace.scenarios.startup_matrix import startup_matrix

_BUGS = (sidecar_race, cert_phase, bootstrap_deadlock, selector_fight, schema_tightening, mixed_topology)
# `hookrace run` can also run each situation of `hookrace check` by itself.
BUILT_IN: Mapping[str, Scenario] = {
    **{scenario.name: scenario for scenario in (startup_matrix, *_BUGS, *INCIDENTS)},
    **SITUATION_SCENARIOS,
}


def find(target: str) -> list[Scenario]:
    """Return the scenarios that `target` names: a built-in name, FILE.py for all in that file, or FILE.py:NAME."""
    if target.endswith(".py"):
        return list(_load_file(Path(target)).values())
    file, separator, name = target.partition(".py:")
    if separator:
        known: Mapping[str, Scenario] = _load_file(Path(f"{file}.py"))
    else:
        known, name = BUILT_IN, target
    if name not in known:
        raise InputError(f"there is no scenario {name!r}. Accepted: {', '.join(known)}, or the path of a .py file.")
    return [known[name]]


def by_name(scenarios: Iterable[Scenario]) -> dict[str, Scenario]:
    """Index scenarios by name. Raise InputError if two have the same name, because results are stored by name."""
    index: dict[str, Scenario] = {}
    for scenario in scenarios:
        first = index.setdefault(scenario.name, scenario)
        if (first.file, first.function.__code__) != (scenario.file, scenario.function.__code__):
            raise InputError(
                f"two different scenarios are named {scenario.name}, in {first.file} and {scenario.file}. Rename "
                "one of the scenarios."
            )
    return index


def require_subjects(scenarios: Iterable[Scenario]) -> None:
    """Raise InputError if any of the scenarios has no `subject` argument, and so cannot run on the user's install."""
    unsupported_names = [scenario.name for scenario in scenarios if not scenario.takes_subject]
    if unsupported_names:
        supported_names = [name for name, scenario in BUILT_IN.items() if scenario.takes_subject]
        raise InputError(
            f"{', '.join(unsupported_names)} cannot take an install. The scenarios that can run on your own install "
            f"are: {', '.join(supported_names)}, and a scenario of your own whose function takes `subject`."
        )


def _load_file(path: Path) -> dict[str, Scenario]:
    """Import the user's file, and return the scenarios that are defined in the file, without any that it imports."""
    file = path.absolute()
    spec = importlib.util.spec_from_file_location(f"hookrace_scenario_{digest(file)}", file)
    if not file.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path} is not a file. Give a scenario's name (see `hookrace list`) or a .py file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent))  # so that the file can import the modules beside it
    try:
        spec.loader.exec_module(module)
    except (KeyboardInterrupt, Interrupted):
        raise
    except BaseException as error:  # SystemExit and pytest's Skipped are not subclasses of Exception.
        raise InputError(
            f"{where_raised(error, file)}: {type(error).__name__}: {error}. Fix the file and run it again."
        ) from error
    scenarios = by_name(value for value in vars(module).values() if isinstance(value, Scenario) and value.file == file)
    if not scenarios:
        raise InputError(f'{path} has no scenario. Decorate a function in it with @hookrace.scenario("name").')
    return scenarios
