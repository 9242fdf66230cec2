"""Validates the contents of a settings file, against a schema that is derived from `Config`."""

import dataclasses
import difflib
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag, ValidationError, create_model

from hookrace.core.config.accepted import AcceptedFinding
from hookrace.core.config.model import option_fields
from hookrace.core.config.option import Command, OptionField, Topic
from hookrace.core.config.release import Release
from hookrace.core.errors import InputError
from hookrace.core.tree_diff import differences

_STRICT = ConfigDict(extra="forbid", strict=True)
_StringOrList = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


def validate_settings(table: dict[str, Any], file_name: str) -> dict[str, Any]:
    """Return the settings that `table` gives, keyed by the names of `Config`'s fields, with their types checked."""
    for leaf in differences(table, None):
        if any(isinstance(text, str) and "\0" in text for text in (*leaf.path, leaf.left)):
            key = _key_at([step for step in leaf.path if "/" not in str(step)])  # A URL in [sources] may hold a token.
            raise InputError(f"{file_name}: {key} has a NUL character. Remove the character.")
    try:
        return _settings_schema().model_validate(table).model_dump(exclude_unset=True)
    except ValidationError as error:
        lines = [f"{file_name}: {_describe_error(details)}" for details in error.errors()]
        raise InputError("\n".join(lines)) from None


def setting_names() -> list[str]:
    """Return the keys that are allowed at the top level of the settings."""
    return _keys_of(_settings_schema())


@cache
def _settings_schema() -> type[BaseModel]:
    """Build the schema. Every option of `check` is a setting, except --config and --profile."""
    fields = {
        field.name: _schema_field(field)
        for field in option_fields()
        if field.flag_for(Command.CHECK) and field.topic is not Topic.SETTINGS
    }
    # `release = "name"` and `[[release]]` share one key.
    tables: Any = list[_release_schema()]  # type: ignore[misc]
    name_or_tables = Annotated[
        Annotated[str, Tag("name")] | Annotated[tables, Tag("tables")],
        Discriminator(lambda value: "tables" if isinstance(value, list | dict) else "name"),
    ]
    fields["release"] = (name_or_tables, None)
    fields["sources"] = (dict[str, str], {})
    fields["accepted"] = (list[AcceptedFinding], [])
    fields["profile"] = (dict[str, "Settings"], {})  # type: ignore[name-defined]  # noqa: F821
    return create_model("Settings", __config__=_STRICT, **fields)


@cache
def _release_schema() -> type[BaseModel]:
    """A `[[release]]` table has a name, and the options that `Release` lists."""
    by_keyword = {field.keyword: field for field in option_fields()}
    fields: dict[str, Any] = {"name": (str, ...)}
    for release_field in dataclasses.fields(Release):
        if option := by_keyword.get(release_field.name):
            fields[option.name] = _schema_field(option, required=release_field.default is dataclasses.MISSING)
    return create_model("ReleaseTable", __config__=_STRICT, **fields)


def _schema_field(field: OptionField, *, required: bool = False) -> Any:
    annotation = _StringOrList if field.is_repeatable else field.value_type
    return annotation, Field(... if required else None, alias=field.public_name)


def _keys_of(schema: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in schema.model_fields.items()]


def _describe_error(error: Any) -> str:
    """Turn a pydantic validation error into a message for the author of the settings file."""
    location = list(error["loc"])
    if location[0] == "profile":
        if len(location) <= 2:
            return "each profile is a table. Write it as [profile.NAME], and choose one with --profile."
        return f"in [profile.{location[1]}], {_describe_error(error | {'loc': location[2:]})}"
    if location[0] == "release":
        del location[1:2]  # drop the union's discriminator tag ("name" or "tables"), which the user never wrote
    if location == ["release"] and isinstance(error["input"], dict):
        return "[release] is one table. Write each release as [[release]]."
    key = _key_at(location)
    if error["type"] == "extra_forbidden":
        return f"there is no setting {key}. {_suggest_key(location)}"
    advice = ' Write it in quotes, such as "1.30".' if isinstance(error["input"], float) else ""
    return f"{key}: {error['msg']}.{advice}"


def _key_at(location: Sequence[str | int]) -> str:
    return ".".join(str(part + 1) if isinstance(part, int) else part for part in location)


def _suggest_key(location: list[Any]) -> str:
    if len(location) == 1:
        known_keys = setting_names()
    elif location[0] == "release":
        known_keys = _keys_of(_release_schema())
    else:
        known_keys = _keys_of(AcceptedFinding)
    if matches := difflib.get_close_matches(location[-1], known_keys, 1):
        return f"Did you mean {matches[0]}?"
    return f"The settings are: {', '.join(known_keys)}."
