"""docs/reference/options.md: the commands, the settings file, the pytest options and the GitHub Action."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, cast

import pytest
import yaml

from hookrace import plugin
from hookrace.cli.action import action_inputs

from .command_sections import command_sections
from .markdown import code, prose, table
from .settings_sections import settings_sections

_ACTION_FILE = Path(__file__).parents[2] / "action.yml"


def options_page() -> Iterator[str]:
    yield "# Commands and options"
    yield (
        "You can give an option of `hookrace check` as a flag, as a key in [the settings file](#the-settings-file), as "
        "an argument of [the `hookrace_check` fixture](python-api.md#hookrace_check), or as an input of "
        "[the GitHub Action](#the-github-action). The tables show each spelling. An empty cell means that the option "
        "is not available in that form."
    )
    yield from command_sections()
    yield from settings_sections()
    yield from _pytest_section()
    yield from _action_section()


class _OptionRecorder:
    """Takes the place of pytest's parser and plugin manager, to learn which options the plugin adds."""

    def __init__(self) -> None:
        self.rows: list[tuple[str, str]] = []

    def getgroup(self, name: str) -> Self:
        return self

    def addoption(self, flag: str, *, help: str, metavar: str = "", **_: Any) -> None:
        self.rows.append((code(f"{flag} {metavar}".strip()), prose(f"{help[0].upper()}{help[1:]}.")))

    def list_name_plugin(self) -> list[tuple[str, object]]:
        return []


def _pytest_section() -> Iterator[str]:
    recorder = _OptionRecorder()
    plugin.pytest_addoption(cast(pytest.Parser, recorder), cast(pytest.PytestPluginManager, recorder))
    yield "## pytest options"
    yield "These options apply to a whole pytest run."
    yield table(["Option", "Description"], recorder.rows)
    yield (
        "hookrace also reads pytest-kind's options `--kind-image`, `--kind-bin`, `--kind-kubectl-bin` and "
        "`--keep-cluster`. They have the same meaning as the [flags of `hookrace run`](#hookrace-run)."
    )


def _action_section() -> Iterator[str]:
    action = yaml.safe_load(_ACTION_FILE.read_text(encoding="utf-8"))
    yield "## The GitHub Action"
    yield (
        "The Action runs [`hookrace run`](#hookrace-run) if you give the input `scenarios`, and "
        "[`hookrace check`](#hookrace-check) if you give `manifests` or only `config`. The tables of those commands "
        "list the inputs. For a repeatable flag, write one value per line. For a flag without a value, write `true` or "
        "`false`."
    )
    rows = [
        (code(name), prose(declaration["description"]), code(declaration.get("default", "")))
        for name, declaration in action["inputs"].items()
        if name not in action_inputs()
    ]
    yield table(["Input that is not a flag", "Description", "Default"], rows)
    outputs = [(code(name), prose(declaration["description"])) for name, declaration in action["outputs"].items()]
    yield table(["Output", "Description"], outputs)
