"""Every name, flag and fixture of a release still works. The JSON file was written by that release's own code."""

import inspect
import json
import re
import typing
from pathlib import Path

import pytest
import typer
import yaml

import hookrace
from hookrace.cli.main import app
from hookrace.core import events
from hookrace.install import toy
from hookrace.install.model import Install
from hookrace.lab.internals import LabInternals
from hookrace.report import store
from hookrace.scenarios import catalog

ROOT, FOLDER = Path(__file__).parents[2], Path(__file__).with_name("released")
RELEASED = json.loads((FOLDER / "surface-b3cb331.json").read_text())
# No ordering means "verified" for a list of objects, as tests/e2e shows.
CHANGED_DEFAULTS = {("Lab.install", "ordering"): "None"}
# The release's code had this parameter, but its docs did not.
UNDOCUMENTED_PARAMETERS = {("Installed.try_gkes_firewall", "closed")}


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_a_released_signature_keeps_its_parameters_and_defaults(name):
    function = hookrace
    for part in name.split("."):
        function = getattr(function, part)
    parameters = [
        parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"
    ]
    by_name = {parameter.name: parameter for parameter in parameters}
    for position, (argument, kind, *default) in enumerate(RELEASED["signatures"][name]):
        if (name, argument) in UNDOCUMENTED_PARAMETERS:
            continue
        parameter = by_name.pop(argument)
        assert parameter.kind.name == kind
        if kind == "POSITIONAL_OR_KEYWORD":
            assert parameters[position] is parameter
        if default and not callable(parameter.default):
            assert repr(parameter.default) == CHANGED_DEFAULTS.get((name, argument), default[0])
    assert [parameter.name for parameter in by_name.values() if parameter.default is parameter.empty] == []


def test_released_names_and_toy_webhook_attributes_exist():
    assert [name for name in RELEASED["names"] if name not in hookrace.__all__ or not getattr(hookrace, name)] == []
    webhook = toy.webhook({"id": "i", "namespace": "a", "webhook_namespace": "b"})
    assert [name for name in RELEASED["toy_webhook"] if not getattr(webhook, name)] == []


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_released_flags_exist(command):
    flags = {
        flag
        for parameter in typer.main.get_command(app).commands[command].params
        for flag in parameter.opts + parameter.secondary_opts
    }
    assert set(RELEASED["commands"][command]) - flags == set()


@pytest.mark.parametrize("scenario", RELEASED["scenarios"])
def test_scenarios_keep_their_parameters_and_defaults(scenario):
    parameters = catalog.BUILT_IN[scenario].parameters
    assert list(parameters) == list(RELEASED["scenarios"][scenario])
    for name, released in RELEASED["scenarios"][scenario].items():
        assert list(parameters[name].defaults) == released["defaults"]
        assert [parameters[name].parse(choice) for choice in released["choices"]] == released["choices"]


def test_released_make_targets_and_action_inputs_exist():
    assert (
        set(RELEASED["make_targets"]) - set(re.findall(r"^([a-z0-9-]+):", (ROOT / "Makefile").read_text(), re.M))
        == set()
    )
    assert set(RELEASED["action_inputs"]) - set(yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]) == set()


def test_released_pytest_options_and_fixtures_exist(pytester):
    pytester.makepyfile(f"def test_it({', '.join(RELEASED['fixtures'])}): ...")
    finished = pytester.runpytest("--setup-plan", *RELEASED["pytest_options"])
    assert finished.ret == 0
    assert [name for name in RELEASED["fixtures"] if not re.search(rf"SETUP .* {name}\b", finished.stdout.str())] == []


def test_a_released_event_fits_its_model_and_keeps_its_data():
    timeline = [event for outcome in store.load(FOLDER / "result-v1.json").variants for event in outcome.timeline]
    assert timeline
    for event in timeline:
        round_tripped = events.from_stored_event(event).to_stored_event()
        assert {name: round_tripped.data[name] for name in event.data} == event.data


def return_types(function):
    """Yield the classes in a function's return annotation, including those inside lists and unions."""
    pending = [typing.get_type_hints(function).get("return")]
    while pending:
        hint = pending.pop()
        pending += hint if isinstance(hint, list) else typing.get_args(hint)
        if inspect.isclass(hint):
            yield hint


def test_the_types_that_public_functions_return_are_exported():
    public = [getattr(hookrace, name) for name in hookrace.__all__]
    members = [
        member for owner in public if inspect.isclass(owner) for name, member in vars(owner).items() if name[0] != "_"
    ]
    functions = [getattr(member, "fget", getattr(member, "__func__", member)) for member in [*public, *members]]
    returned = {cls for function in functions if inspect.isfunction(function) for cls in return_types(function)}
    own_types = {cls for cls in returned if cls.__module__.startswith("hookrace.")}
    # Subject.install and Installed.internals are for hookrace's own packages, and are not documented.
    own_types -= {Install, LabInternals}
    assert hookrace.Installed in own_types
    assert {cls.__name__ for cls in own_types if cls not in public} == set()
