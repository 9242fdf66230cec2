"""The sections of options.md about the commands, from the same definitions as `--help`."""

from collections.abc import Iterator
from typing import Any

import typer

from hookrace.cli.action import action_inputs
from hookrace.cli.main import app
from hookrace.core.config import Command, OptionField, option_fields
from hookrace.core.config.settings_schema import setting_names
from hookrace.testing.check_fixture import require_known_arguments

from .markdown import code, code_block, code_list, docstring_blocks, prose, table

_HEADINGS = ["Flag or argument", "Description", "Setting", "Fixture argument", "Action input"]


def command_sections() -> Iterator[str]:
    # typer does not export the classes of its commands and parameters.
    root: Any = typer.main.get_command(app)
    yield "## Commands"
    yield from docstring_blocks(root.help)
    rows = [
        (f"[`hookrace {name}`](#hookrace-{name})", next(docstring_blocks(command.help)))
        for name, command in root.commands.items()
    ]
    rows += [(code(f"hookrace {parameter.opts[0]}"), prose(parameter.help)) for parameter in root.params]
    yield table(["Command", "Purpose"], rows)
    for name, command in root.commands.items():
        yield f"### hookrace {name}"
        yield code_block("text", _usage(name, command.params))
        yield from docstring_blocks(command.help)
        arguments_first = sorted(command.params, key=lambda parameter: not _is_positional(parameter))
        yield table(_HEADINGS, [_row(name, parameter) for parameter in arguments_first])


def _is_positional(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _placeholder(parameter: Any) -> str:
    """Return what stands for the parameter's value, or "" for a boolean flag."""
    return "" if getattr(parameter, "is_flag", False) else str(parameter.metavar or parameter.name.upper())


def _usage(command: str, parameters: list[Any]) -> str:
    words = ["hookrace", command]
    for parameter in filter(_is_positional, parameters):
        words.append(_placeholder(parameter) if parameter.required else f"[{_placeholder(parameter)}]")
    flags = [parameter for parameter in parameters if not _is_positional(parameter)]
    words += [f"{flag.opts[0]} {_placeholder(flag)}" for flag in flags if flag.required]
    if not all(flag.required for flag in flags):
        words.append("[FLAGS]")
    return " ".join(words)


def _row(command: str, parameter: Any) -> list[str]:
    if _is_positional(parameter):
        spelling = code(_placeholder(parameter))
    else:
        first, *aliases = parameter.opts + parameter.secondary_opts
        spelling = code_list([f"{first} {_placeholder(parameter)}".strip(), *aliases])
    field = next((field for field in option_fields() if field.name == parameter.name), None)
    if field is None:
        return [spelling, prose(parameter.help or ""), "", "", ""]
    is_check = command == Command.CHECK
    return [
        spelling,
        prose(parameter.help or ""),
        code(field.public_name) if is_check and _is_setting(field) else "",
        _fixture_argument(field) if is_check else "",
        code_list(name for name, entry in action_inputs().items() if entry.field is field and command in entry.flags),
    ]


def _is_setting(field: OptionField) -> bool:
    # In the settings file, `profile` holds the tables of the profiles, and does not select a profile.
    return field.public_name in setting_names() and field.name != "profile"


def _fixture_argument(field: OptionField) -> str:
    if field.name == "manifests":
        return "positional"
    try:
        require_known_arguments({field.keyword: None})
    except TypeError:
        return ""
    return code(field.keyword)
