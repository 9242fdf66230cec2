"""Gives a typer command the flags that `Config` declares for it."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from hookrace.checks.registry import SITUATIONS
from hookrace.core.config import Command, Flag, OptionField, option_fields
from hookrace.installers.tools import TOOL_OPTIONS

Function = TypeVar("Function", bound=Callable[..., None])

# `Config` cannot import the packages that define these values, so they are appended to its help texts here.
_ACCEPTED_VALUES = {"only": list(SITUATIONS), "tool": list(TOOL_OPTIONS)}


def with_config_flags(command: Command) -> Callable[[Function], Function]:
    """Decorate a command function that takes `**flags`, so that typer passes it the command's flags.

    Each keyword argument is named after a field of `Config`. A flag that the user did not give is passed as None, so
    that the settings file or the field's default can apply.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "flags"]
        for field in option_fields():
            if flag := field.flag_for(command):
                parameters.append(_typer_parameter(field, flag))
        # typer learns a command's flags from these two attributes.
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return function

    return decorate


def _typer_parameter(field: OptionField, flag: Flag) -> inspect.Parameter:
    value_type: Any = list[str] if field.is_repeatable else field.value_type
    if flag.positional:
        declaration = typer.Argument(metavar=flag.metavar, help=flag.help)
    else:
        declaration = typer.Option(
            *_flag_names(field, flag),
            metavar=flag.metavar or None,
            help=_help_text(field, flag),
            min=flag.minimum,
            max=flag.maximum,
        )
    if flag.required:
        return inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, annotation=Annotated[value_type, declaration]
        )
    annotation = Annotated[value_type | None, declaration]
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _help_text(field: OptionField, flag: Flag) -> str:
    sentences = [flag.help]
    if field.name in _ACCEPTED_VALUES:
        sentences.append(f"Accepted: {', '.join(_ACCEPTED_VALUES[field.name])}.")
    if field.is_repeatable:
        sentences.append("Repeatable.")
    return " ".join(sentences)


def _flag_names(field: OptionField, flag: Flag) -> list[str]:
    name = flag.name or field.public_name
    long_spelling = f"--{name}/--no-{name}" if flag.negatable else f"--{name}"
    return [long_spelling, f"-{flag.short}"] if flag.short else [long_spelling]
