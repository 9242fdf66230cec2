"""Keeps pytest-kind, which is installed with hookrace, from taking a project's own `--kubeconfig` and its like.

pytest refuses an option that is defined twice, and loads plugins before any conftest. So pytest-kind's options are
withdrawn before the conftests load, and each comes back only if it was typed and nobody else has defined it.
"""

from collections.abc import Collection
from typing import Any, Self

import pytest

_LEFT_TO_THE_PROJECT = pytest.StashKey[set[str]]()


class _Definitions(dict[str, dict[str, Any]]):
    """Stands in for the parser, to learn what pytest-kind defines."""

    def getgroup(self, _: str) -> Self:
        return self

    def addoption(self, flag: str, **settings: Any) -> None:
        self[flag] = settings


def withdraw(config: pytest.Config, parser: pytest.Parser) -> None:
    group, definitions = parser.getgroup("kind"), _definitions(config)
    for option in [each for each in group.options if each.names()[0] in definitions]:
        if hasattr(parser, "optparser"):  # from pytest 9 an option goes straight to argparse, which has no public undo
            parser.optparser._option_string_actions.pop(option.names()[0])
            group._arggroup._remove_action(option._action)
        group.options.remove(option)
        vars(config.option).pop(option.dest, None)
    config.stash[_LEFT_TO_THE_PROJECT] = set(map(_dest, definitions))


def bring_back(config: pytest.Config, parser: pytest.Parser, typed: Collection[str]) -> None:
    for flag, settings in _definitions(config).items():
        if (flag in typed or config.known_args_namespace.help) and not is_defined(config, flag):
            parser.getgroup("kind").addoption(flag, **settings)
            config.stash[_LEFT_TO_THE_PROJECT].remove(_dest(flag))


def is_defined(config: pytest.Config, flag: str) -> bool:
    try:
        config.getoption(flag)
    except ValueError:
        return False
    return True


def set_defaults(config: pytest.Config) -> None:
    """For pytest-kind's own fixture, once every conftest has had its turn."""
    for flag, settings in _definitions(config).items():
        vars(config.option).setdefault(_dest(flag), settings.get("default"))


def value(config: pytest.Config, dest: str) -> Any:
    """None if the option of that name is the project's own."""
    if not config.pluginmanager.has_plugin("pytest-kind") or dest in config.stash.get(_LEFT_TO_THE_PROJECT, ()):
        return None
    return config.getoption(dest)


def _definitions(config: pytest.Config) -> _Definitions:
    definitions = _Definitions()
    if plugin := config.pluginmanager.get_plugin("pytest-kind"):
        plugin.pytest_addoption(definitions)
    return definitions


def _dest(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")
