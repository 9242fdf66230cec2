"""The GitHub Action's entry point. It turns the Action's inputs into the arguments of `hookrace`, and runs that.

action.yml runs this module with all its inputs as one JSON object, in the variable HOOKRACE_ACTION_INPUTS.
"""

import json
import os
import sys
from collections.abc import Mapping
from typing import NamedTuple

from hookrace.cli.main import main
from hookrace.core.config import Command, Flag, OptionField, Topic, option_fields
from hookrace.core.errors import InputError

# The commands that the Action can run. The value is the name of the input that selects the command.
_SELECTING_INPUTS = {Command.CHECK: "manifests", Command.RUN: "scenarios"}


class ActionInput(NamedTuple):
    """An input of the Action: an option of `Config`, with its flag in each of the commands that take it."""

    field: OptionField
    flags: dict[Command, Flag]

    @property
    def description(self) -> str:
        """The description of this input in action.yml."""
        helps = {command: flag.help for command, flag in self.flags.items()}
        if len(helps) == len(_SELECTING_INPUTS) and len(set(helps.values())) == 1:
            sentences = [helps[Command.CHECK]]
        else:
            sentences = [f"For `hookrace {command}`: {text}" for command, text in helps.items()]
        if self.field.is_repeatable:
            sentences.append("Write one value per line.")
        if self.field.value_type is bool:
            sentences.append("`true` or `false`.")
        return " ".join(sentences)


def action_inputs() -> dict[str, ActionInput]:
    """Return the inputs by name. Each flag of `check` and of `run` is an input of the same name."""
    inputs: dict[str, ActionInput] = {}
    for field in option_fields():
        for command in _SELECTING_INPUTS:
            if flag := field.flag_for(command):
                inputs.setdefault(flag.name or field.public_name, ActionInput(field, {})).flags[command] = flag
    return inputs


def command_line(values: Mapping[str, str]) -> list[str]:
    """Return the arguments of `hookrace` for these inputs. Raise InputError if the inputs conflict."""
    given = {name: value for name, value in values.items() if value}
    command = _choose_command(given)
    if "out" not in given:
        raise InputError("out must name a folder")
    uses_sample_webhook = command is Command.RUN and "install" not in given and "config" not in given
    flag_arguments, positional_arguments = [], []
    for name, (field, flags) in action_inputs().items():
        if name not in given:
            continue
        if command not in flags:
            (other_command,) = flags
            raise InputError(f"the input {name} can only be used together with {_SELECTING_INPUTS[other_command]}")
        lines = [line.strip() for line in given[name].split("\n") if line.strip()]
        if field.value_type is bool:
            flag_arguments += _boolean_flag_arguments(name, flags[command], given[name])
        elif uses_sample_webhook and field.topic is Topic.INSTALL:
            required = "manifests or install" if Command.CHECK in flags else "install"
            raise InputError(f"the input {name} can only be used together with {required}")
        elif flags[command].positional:
            positional_arguments += lines
        else:
            flag_arguments += [f"--{name}={line}" for line in lines]
    return [command, *flag_arguments, "--", *positional_arguments]


def _choose_command(given: Mapping[str, str]) -> Command:
    if "scenarios" in given and "manifests" not in given:
        return Command.RUN
    if "scenarios" not in given and ("manifests" in given or "config" in given):
        return Command.CHECK
    raise InputError("give either manifests or scenarios")


def _boolean_flag_arguments(name: str, flag: Flag, value: str) -> list[str]:
    match value.lower():
        case "true":
            return [f"--{name}"]
        case "false":
            return [f"--no-{name}"] if flag.negatable else []
    raise InputError(f"{name} must be true or false")


if __name__ == "__main__":
    try:
        # The inputs may contain secrets. Remove the variable so that child processes do not inherit it.
        sys.argv = ["hookrace", *command_line(json.loads(os.environ.pop("HOOKRACE_ACTION_INPUTS")))]
    except InputError as error:
        print(f"::error::{error}")
        sys.exit(error.exit_status)
    main()
