"""The contents of a settings file, and how they combine with a profile and with flags into a `Config`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from hookrace.core.config.accepted import AcceptedFinding
from hookrace.core.config.model import Config, normalize_arguments, option_fields
from hookrace.core.config.option import Paths
from hookrace.core.config.release import Release
from hookrace.core.config.settings_schema import validate_settings
from hookrace.core.errors import InputError

DEFAULT_FILE = "hookrace.toml"

_MAX_FILE_NAME_BYTES, _MAX_PATH_BYTES = 255, 4095
_NOT_A_PATH = re.compile(r"-$|git:|\w+://")  # standard input, a git reference or a URL
_PROFILE_NAME = re.compile(r"\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class SettingsTable:
    """The top level of the settings, or one `[profile.NAME]` table."""

    values: Mapping[str, Any] = field(repr=False)  # by the name of the `Config` field, including `releases`
    accepted: tuple[AcceptedFinding, ...]


@dataclass(frozen=True)
class FileSettings:
    """The validated contents of one settings file. Its paths have been made relative to the current folder."""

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
                    f"{path}: {entry.key} is accepted for the profile {entry.profile!r}, which does not exist. "
                    "Correct the profile name."
                )
        return cls(path, top_level, profiles)

    @property
    def releases(self) -> tuple[Release, ...]:
        """The `[[release]]` tables of the top level."""
        return tuple(self.top_level.values.get("releases", ()))

    def to_configs(self, flags: Mapping[str, Any]) -> list[Config]:
        """Return a Config for each profile that `flags` select, or one Config if the file has no profiles.

        A profile's settings override the top-level settings, and a flag overrides both.
        """
        flags = normalize_arguments(flags)
        requested = flags.pop("profile", ())
        configs = [self._to_config(name, flags) for name in self._select_profiles(requested) or [""]]
        return configs if requested else _without_repeats(configs)

    def _select_profiles(self, flag_values: Sequence[str]) -> list[str]:
        requested = [name.strip() for value in flag_values for name in value.split(",")]
        for name in requested:
            if name not in self.profiles:
                advice = (
                    f"Its profiles are: {', '.join(self.profiles)}." if self.profiles else "Add a [profile.NAME] table."
                )
                raise InputError(f"--profile {name} is not a profile in {self.path}. {advice}")
        return [name for name in self.profiles if name in requested or not requested]

    def _to_config(self, profile_name: str, flags: Mapping[str, Any]) -> Config:
        file_values, accepted = dict(self.top_level.values), self.top_level.accepted
        if profile := self.profiles.get(profile_name):
            file_values = _override(file_values, profile.values)
            accepted += tuple(entry.model_copy(update={"profile": profile_name}) for entry in profile.accepted)
        if file_values.get("releases") and flags.get("release") and "manifests" not in flags:
            raise InputError(
                f"--release names a single chart, but {self.path} has [[release]] tables. Set the name in each table "
                "instead."
            )
        values = _override(file_values, flags)
        if values.get("dry_run"):  # These options need a cluster. The settings file may have them for the real check.
            values |= {"prove_fixes": False, "keep_cluster": False, "shard": None}

        # No flag can repeat a profile or the [sources] table.
        needs_non_default_file = (profile_name or file_values.get("sources")) and self.path != Path(DEFAULT_FILE)
        if "releases" in flags:
            # These releases are in no settings file, so the command that reproduces the run needs a saved copy of them.
            values.pop("config", None)
        elif "config" in flags or values.get("releases") or needs_non_default_file:
            values["config"] = str(self.path)
        return Config(
            **values,
            profile=(profile_name,) if profile_name else (),
            all_profiles=tuple(self.profiles),
            accepted=accepted,
            file_values=file_values,
        )


def _without_repeats(configs: Sequence[Config]) -> list[Config]:
    """Keep one of the profiles that differ only in settings that flags override, because they would run the same check.

    The profile that names the checked manifests is preferred, so that its accepted findings apply.
    """

    def is_repeat(config: Config, other: Config) -> bool:
        is_same_check = replace(config, profile=other.profile, accepted=other.accepted) == other
        return is_same_check and config.file_values != other.file_values

    kept: list[Config] = []
    for config in sorted(configs, key=lambda config: config.manifests != config.file_values.get("manifests")):
        if not any(is_repeat(config, other) for other in kept):
            kept.append(config)
    return [config for config in configs if config in kept]


def _override(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Return `lower` overridden by `upper`.

    Manifests and releases are alternative ways to specify the install, so setting either one removes the other.
    """
    values = dict(lower)
    if upper.get("manifests"):
        values.pop("releases", None)
    if upper.get("releases"):
        values.pop("manifests", None)
    if "sources" in upper:
        return values | dict(upper) | {"sources": {**lower.get("sources", {}), **upper["sources"]}}
    return values | dict(upper)


def _parse_table(settings: Mapping[str, Any], path: Path) -> SettingsTable:
    values = _option_values(settings, path.parent)
    # `release` is either the Helm release name of a single chart or a list of `[[release]]` tables. Whichever form a
    # profile uses, it overrides both forms at the top level.
    if isinstance(settings.get("release"), list):
        values["release"] = None
        values["releases"] = tuple(_parse_release(table, path.parent) for table in settings["release"])
    elif "release" in settings:
        values["releases"] = ()
    if "sources" in settings:
        values["sources"] = {url: str(path.parent / local) for url, local in settings["sources"].items()}
    if values.get("releases") and values.get("manifests"):
        raise InputError(
            f"{path} has both manifests and [[release]] tables. Move the manifests into a [[release]] table."
        )
    values.pop("profile", None)  # in a file this key holds the profile tables; it is not the --profile option
    accepted = tuple(AcceptedFinding(**entry) for entry in settings.get("accepted", []))
    return SettingsTable(values, accepted)


def _parse_release(table: Mapping[str, Any], folder: Path) -> Release:
    values = _option_values(table, folder)
    arguments = {option.keyword: values[option.name] for option in option_fields() if option.name in values}
    return Release(name=table["name"], **arguments)


def _option_values(table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Return the options that `table` sets. Paths relative to `folder` become relative to the current folder."""
    values: dict[str, Any] = {}
    for option in option_fields():
        if option.name not in table:
            continue
        value = table[option.name]
        if option.paths is not Paths.NEVER:
            _refuse_overlong_names(option.public_name, value if option.is_repeatable else [value])
        if option.is_repeatable:
            values[option.name] = tuple(_rebase_path(item, folder, option.paths) for item in value)
        else:
            values[option.name] = _rebase_path(value, folder, option.paths)
    return values


def _refuse_overlong_names(setting: str, paths: Sequence[str]) -> None:
    """The file system raises an error for such a name, even when it is asked only whether the file exists."""
    for path in paths:
        is_too_long = len(path.encode()) > _MAX_PATH_BYTES or any(
            len(name.encode()) > _MAX_FILE_NAME_BYTES for name in path.split("/")
        )
        if is_too_long and not _NOT_A_PATH.match(path):
            raise InputError(f"the setting {setting} has a name that is too long for a file. Check the path.")


def _rebase_path(value: Any, folder: Path, paths: Paths) -> Any:
    if paths is Paths.NEVER or not value or folder == Path():
        return value
    is_path = (folder / value).exists() if paths is Paths.IF_THEY_EXIST else not _NOT_A_PATH.match(value)
    return str(folder / value) if is_path else value
