"""Prevents pytest-kind, which is installed with hookrace, from clashing with a project's options such as --kubeconfig.

pytest rejects an option that is defined twice, and loads plugins before any conftest. So pytest-kind's options are
removed before the conftests load. An option is restored only if the user typed it and no conftest has defined it.
"""

from collections.abc import Collection
from typing import Any, Self

import pytest

_REMOVED_OPTIONS = pytest.StashKey[set[str]]()


class _RecordingParser:
    """Takes the place of pytest's parser, to learn which options pytest-kind defines."""

    def __init__(self) -> None:
        self.options: dict[str, dict[str, Any]] = {}

    def getgroup(self, name: str) -> Self:
        return self

    def addoption(self, flag: str, **attributes: Any) -> None:
        self.options[flag] = attributes


def remove_all(config: pytest.Config, parser: pytest.Parser) -> None:
    """Remove pytest-kind's options from the parser."""
    group, definitions = parser.getgroup("kind"), _option_definitions(config)
    for option in list(group.options):
        flag = option.names()[0]
        if flag not in definitions:
            continue
        # Since pytest 9, options are registered directly with argparse, which has no public way to remove them.
        if hasattr(parser, "optparser"):
            parser.optparser._option_string_actions.pop(flag)
            group._arggroup._remove_action(option._action)
        group.options.remove(option)
        vars(config.option).pop(option.dest, None)
    config.stash[_REMOVED_OPTIONS] = set(map(_attribute_name, definitions))


def restore_typed(config: pytest.Config, parser: pytest.Parser, typed_flags: Collection[str]) -> None:
    """Restore each option that the user typed and that no conftest has defined. For --help, all count as typed."""
    for flag, attributes in _option_definitions(config).items():
        if (flag in typed_flags or config.known_args_namespace.help) and not is_defined(config, flag):
            parser.getgroup("kind").addoption(flag, **attributes)
            config.stash[_REMOVED_OPTIONS].remove(_attribute_name(flag))


def restore_defaults(config: pytest.Config) -> None:
    """Set defaults for the options that are still undefined after collection. pytest-kind's fixture reads them."""
    for flag, attributes in _option_definitions(config).items():
        vars(config.option).setdefault(_attribute_name(flag), attributes.get("default"))


def is_defined(config: pytest.Config, flag: str) -> bool:
    try:
        config.getoption(flag)
    except ValueError:
        return False
    return True


def get_option(config: pytest.Config, name: str) -> Any:
    """Return the value of one of pytest-kind's options, or None if the option was removed or the plugin is absent."""
    if not config.pluginmanager.has_plugin("pytest-kind") or name in config.stash.get(_REMOVED_OPTIONS, ()):
        return None
    return config.getoption(name)


def _option_definitions(config: pytest.Config) -> dict[str, dict[str, Any]]:
    parser = _RecordingParser()
    if plugin := config.pluginmanager.get_plugin("pytest-kind"):
        plugin.pytest_addoption(parser)
    return parser.options


def _attribute_name(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")
