"""The sections of options.md about the tables of the settings file."""

import dataclasses
from collections.abc import Iterator

from hookrace.core.config import AcceptedFinding, Command, OptionField, Release, option_fields
from hookrace.core.config.settings_schema import setting_names

from .markdown import code, code_list, prose, table

_TOML_TYPES = {str: "string", int: "integer", bool: "boolean"}
# The keys of [[release]] that are not options of `hookrace check`, or that mean something else there.
_RELEASE_KEYS = {
    "name": "The name of the release in reports. For a chart, also the Helm release name.",
    "manifests": "What to install: manifest files, folders of manifests, a kustomization, a chart or a chart's URL.",
}
_ACCEPTED_KEYS = {
    "key": "The key of the finding, as `hookrace check` prints it.",
    "reason": "Why the finding is acceptable. It must not be empty.",
    "severity": "The highest severity that is accepted: `info`, `warning` or `error`. If the finding becomes more "
    "severe, the entry stops matching. An entry for `not-exercised` matches at any severity. Default: `error`.",
    "profile": "The profile that the entry applies to. Default: all profiles.",
}


def settings_sections() -> Iterator[str]:
    yield "## The settings file"
    yield (
        "`hookrace check` reads `hookrace.toml`, or the `[tool.hookrace]` table of `pyproject.toml`, in the current "
        "folder. A flag overrides a profile, and a profile overrides the top level of the file. Paths are relative to "
        "the folder of the file. An unknown key is an error."
    )
    yield "Each of these keys sets the [flag of `hookrace check`](#hookrace-check) that has the same name:"
    keys_by_type: dict[str, list[str]] = {}
    for field in option_fields():
        if field.public_name in setting_names() and field.name != "profile":
            keys_by_type.setdefault(_toml_type(field), []).append(field.public_name)
    yield table(["Type", "Keys"], [(toml_type, code_list(keys)) for toml_type, keys in keys_by_type.items()])

    yield "### Releases"
    yield (
        "To check several charts or sets of manifests together, write a `[[release]]` table for each, in the order of "
        "installation. A file with these tables cannot also have a top-level `manifests` key."
    )
    yield table(["Key", "Type", "Required", "Description"], _release_rows())

    yield "### Accepted findings"
    yield "A finding with an `[[accepted]]` table does not fail a check. `hookrace accept` writes these tables."
    rows = [
        (code(key), "string", "yes" if field.is_required() else "no", _ACCEPTED_KEYS[key])
        for key, field in AcceptedFinding.model_fields.items()
    ]
    yield table(["Key", "Type", "Required", "Description"], rows)

    yield "### Profiles"
    yield (
        "A `[profile.NAME]` table is one variation of the install, such as a second values file. It takes every key "
        "and table of the top level, except `profile`. Its `[[profile.NAME.accepted]]` tables add to those of the top "
        "level, and its other keys replace those of the top level. A check runs every profile, unless `--profile` "
        "selects some."
    )


def _release_rows() -> Iterator[list[str]]:
    options = {option.keyword: option for option in option_fields()}
    for field in dataclasses.fields(Release):
        required = "yes" if field.default is dataclasses.MISSING else "no"
        if (option := options.get(field.name)) is None:
            yield [code(field.name), "string", required, _RELEASE_KEYS[field.name]]
        elif flag := option.flag_for(Command.CHECK):
            description = _RELEASE_KEYS.get(field.name) or prose(flag.help.partition(" Default: ")[0])
            yield [code(option.public_name), _toml_type(option), required, description]


def _toml_type(field: OptionField) -> str:
    return "string or list of strings" if field.is_repeatable else _TOML_TYPES[field.value_type]
