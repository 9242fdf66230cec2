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
from hookrace.report import store
from hookrace.scenarios import catalog

ROOT, FOLDER = Path(__file__).parents[2], Path(__file__).with_name("released")
RELEASED = json.loads((FOLDER / "surface-e65e69a.json").read_text())
# No ordering means "verified" for a list of objects, as tests/e2e shows.
SPELLED_OTHERWISE = {("Lab.install", "ordering"): "None"}


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_a_released_call_means_the_same(name):
    function = hookrace
    for part in name.split("."):
        function = getattr(function, part)
    now = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    by_name = {each.name: each for each in now}
    for position, (argument, kind, *default) in enumerate(RELEASED["signatures"][name]):
        parameter = by_name.pop(argument)
        assert parameter.kind.name == kind
        if kind == "POSITIONAL_OR_KEYWORD":
            assert now[position] is parameter
        if default and not callable(parameter.default):
            assert repr(parameter.default) == SPELLED_OTHERWISE.get((name, argument), default[0])
    assert [each.name for each in by_name.values() if each.default is each.empty] == []


def test_names_and_the_toys_parts():
    assert [name for name in RELEASED["names"] if name not in hookrace.__all__ or not getattr(hookrace, name)] == []
    webhook = toy.webhook({"id": "i", "namespace": "a", "webhook_namespace": "b"})
    assert [name for name in RELEASED["toy_webhook"] if not getattr(webhook, name)] == []


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_flags(command):
    flags = {
        flag
        for each in typer.main.get_command(app).commands[command].params
        for flag in each.opts + each.secondary_opts
    }
    assert set(RELEASED["commands"][command]) - flags == set()


@pytest.mark.parametrize("scenario", RELEASED["scenarios"])
def test_scenarios_keep_their_parameters_and_defaults(scenario):
    parameters = catalog.BUILT_IN[scenario].parameters
    assert list(parameters) == list(RELEASED["scenarios"][scenario])
    for name, released in RELEASED["scenarios"][scenario].items():
        assert list(parameters[name].defaults) == released["defaults"]
        assert [parameters[name].parse(each) for each in released["choices"]] == released["choices"]


def test_make_targets_and_the_actions_inputs():
    assert (
        set(RELEASED["make_targets"]) - set(re.findall(r"^([a-z0-9-]+):", (ROOT / "Makefile").read_text(), re.M))
        == set()
    )
    assert set(RELEASED["action_inputs"]) - set(yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]) == set()


def test_pytests_options_and_fixtures(pytester):
    pytester.makepyfile(f"def test_it({', '.join(RELEASED['fixtures'])}): ...")
    ran = pytester.runpytest("--setup-plan", *RELEASED["pytest_options"])
    assert ran.ret == 0
    assert [name for name in RELEASED["fixtures"] if not re.search(rf"SETUP .* {name}\b", ran.stdout.str())] == []


def test_a_released_event_fits_its_model_and_keeps_its_data():
    timeline = [event for each in store.load(FOLDER / "result-v1.json").variants for event in each.timeline]
    assert timeline
    for event in timeline:
        again = events.typed(event).as_event()
        assert {name: again.data[name] for name in event.data} == event.data


def returned_by(function):
    """The classes in its return annotation, inside lists and unions too."""
    pending = [typing.get_type_hints(function).get("return")]
    while pending:
        hint = pending.pop()
        pending += hint if isinstance(hint, list) else typing.get_args(hint)
        if inspect.isclass(hint):
            yield hint


def test_the_types_that_public_functions_return_are_exported():
    public = [getattr(hookrace, name) for name in hookrace.__all__]
    members = [
        each for owner in public if inspect.isclass(owner) for name, each in vars(owner).items() if name[0] != "_"
    ]
    functions = [getattr(each, "fget", getattr(each, "__func__", each)) for each in [*public, *members]]
    returned = {each for function in functions if inspect.isfunction(function) for each in returned_by(function)}
    ours = {each for each in returned if each.__module__.startswith("hookrace.")}
    ours.discard(Install)  # Subject.install is for hookrace's own packages, and is not documented
    assert hookrace.Installed in ours
    assert {each.__name__ for each in ours if each not in public} == set()
