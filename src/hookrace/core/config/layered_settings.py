"""The contents of a settings file, and how they combine with a profile and with flags into a `Config`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from hookrace.core.config.accepted import AcceptedFinding
from hookrace.core.config.model import Config, normalize_arguments, option_fields
from hookrace.core.config.option import Paths
from hookrace.core.config.release import Release
from hookrace.core.config.settings_schema import validate_settings
from hookrace.core.errors import InputError

DEFAULT_FILE = "hookrace.toml"

_NOT_A_PATH = re.compile(r"-$|git:|\w+://")
_PROFILE_NAME = re.compile(r"\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class SettingsTable:
    """The top level of the settings, or one `[profile.NAME]` table."""

    values: Mapping[str, Any] = field(repr=False)  # for the fields of `Config`, `releases` among them
    accepted: tuple[AcceptedFinding, ...]


@dataclass(frozen=True)
class FileSettings:
    """What one settings file says, validated, with its paths counted from the current folder."""

    path: Path
    top_level: SettingsTable
    profiles: Mapping[str, SettingsTable]

    @classmethod
    def parse(cls, table: dict[str, Any], path: Path) -> Self:
        """Validate the parsed TOML of the file at `path`."""
        settings = validate_settings(table, str(path))
        profiles = {}
        for name, profile in settings.get("profile", {}).items():
            if not _PROFILE_NAME.fullmatch(name):
                raise InputError(f"{path}: a profile cannot be named {name!r}. Use letters, digits and hyphens.")
            if profile.get("profile"):
                raise InputError(f"{path}: [profile.{name}] has profiles of its own. Move them to the top level.")
            profiles[name] = _parse_table(profile, path)
        top_level = _parse_table(settings, path)
        for entry in top_level.accepted:
            if entry.profile is not None and entry.profile not in profiles:
                raise InputError(
                    f"{path}: {entry.key} is accepted for {entry.profile!r}, which is no profile. Correct it."
                )
        return cls(path, top_level, profiles)

    @property
    def releases(self) -> tuple[Release, ...]:
        """The `[[release]]` tables of the top level."""
        return tuple(self.top_level.values.get("releases", ()))

    def to_configs(self, flags: Mapping[str, Any]) -> list[Config]:
        """Return a Config for each profile that `flags` select, or one Config if the file has no profiles.

        A profile's settings replace those of the top level, and a flag replaces both.
        """
        flags = normalize_arguments(flags)
        names = self._select_profiles(flags.pop("profile", ()))
        return [self._to_config(name, flags) for name in names or [""]]

    def _select_profiles(self, flag_values: Sequence[str]) -> list[str]:
        requested = [name.strip() for value in flag_values for name in value.split(",")]
        for name in requested:
            if name not in self.profiles:
                advice = f"It has: {', '.join(self.profiles)}." if self.profiles else "Add a [profile.NAME] table."
                raise InputError(f"--profile {name} is no profile of {self.path}. {advice}")
        return [name for name in self.profiles if name in requested or not requested]

    def _to_config(self, profile_name: str, flags: Mapping[str, Any]) -> Config:
        file_values, accepted = dict(self.top_level.values), self.top_level.accepted
        if profile := self.profiles.get(profile_name):
            file_values = _override(file_values, profile.values)
            accepted += tuple(entry.model_copy(update={"profile": profile_name}) for entry in profile.accepted)
        if file_values.get("releases") and flags.get("release") and "manifests" not in flags:
            raise InputError(f"--release goes with one chart, and {self.path} has [[release]] tables. Name each there.")
        values = _override(file_values, flags)

        is_in_unusual_file = profile_name and self.path != Path(DEFAULT_FILE)
        if "releases" in flags:
            values.pop("config", None)  # no file has these releases, so a replay needs a saved copy of them
        elif "config" in flags or values.get("releases") or is_in_unusual_file:
            values["config"] = str(self.path)
        return Config(
            **values,
            profile=(profile_name,) if profile_name else (),
            all_profiles=tuple(self.profiles),
            accepted=accepted,
            file_values=file_values,
        )


def _override(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Lay `upper` over `lower`. Manifests and releases are two ways to give the install, so one replaces the other."""
    values = dict(lower)
    if upper.get("manifests"):
        values.pop("releases", None)
    if upper.get("releases"):
        values.pop("manifests", None)
    return values | dict(upper)


def _parse_table(settings: Mapping[str, Any], path: Path) -> SettingsTable:
    values = _option_values(settings, path.parent)
    # `release` is either Helm's name for the one chart or a list of tables. In a profile, either form replaces both.
    if isinstance(settings.get("release"), list):
        values["release"] = None
        values["releases"] = tuple(_parse_release(table, path.parent) for table in settings["release"])
    elif "release" in settings:
        values["releases"] = ()
    if values.get("releases") and values.get("manifests"):
        raise InputError(f"{path} has both manifests and [[release]] tables. Make the manifests a release too.")
    values.pop("profile", None)  # in a file this key holds the profiles' tables, and chooses none of them
    accepted = tuple(AcceptedFinding(**entry) for entry in settings.get("accepted", []))
    return SettingsTable(values, accepted)


def _parse_release(table: Mapping[str, Any], folder: Path) -> Release:
    values = _option_values(table, folder)
    arguments = {option.keyword: values[option.name] for option in option_fields() if option.name in values}
    return Release(name=table["name"], **arguments)


def _option_values(table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Return the options that `table` sets, with their paths counted from the current folder and not from `folder`."""
    values: dict[str, Any] = {}
    for option in option_fields():
        if option.name not in table:
            continue
        value = table[option.name]
        if option.is_repeatable:
            values[option.name] = tuple(_rebase_path(item, folder, option.paths) for item in value)
        else:
            values[option.name] = _rebase_path(value, folder, option.paths)
    return values


def _rebase_path(value: Any, folder: Path, paths: Paths) -> Any:
    if paths is Paths.NEVER or not value or folder == Path():
        return value
    is_path = (folder / value).exists() if paths is Paths.IF_THEY_EXIST else not _NOT_A_PATH.match(value)
    return str(folder / value) if is_path else value
