"""Finds and reads the settings file: hookrace.toml, pyproject.toml, or the file that --config names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import tomli

from hookrace.core.config.layered_settings import DEFAULT_FILE, FileSettings
from hookrace.core.config.settings_schema import setting_names
from hookrace.core.config.values import PathLike
from hookrace.core.errors import InputError

_PYPROJECT = "pyproject.toml"
_MAX_MEGABYTES = 1


@dataclass(frozen=True)
class SettingsFile:
    """A TOML file with hookrace's settings, at its top level or under `[tool.hookrace]`. It need not exist."""

    path: Path

    @classmethod
    def find(cls, named: PathLike | None, *, must_exist: bool = True) -> Self:
        """Return the file given by --config or, without that flag, the settings file of the current folder."""
        if named is not None:
            if must_exist and not Path(named).is_file():
                raise InputError(f"--config {named} is not a file. Check the path.")
            return cls(Path(named))
        default, pyproject = cls(Path(DEFAULT_FILE)), cls(Path(_PYPROJECT))
        # Parse pyproject.toml only if it mentions hookrace, so that an unrelated broken file causes no error.
        mentions_hookrace = pyproject.path.is_file() and b"hookrace" in pyproject.path.read_bytes()
        if not mentions_hookrace or not _has_tool_table(pyproject._parse()):
            return default
        if default.path.exists():
            raise InputError(
                f"both {DEFAULT_FILE} and [tool.hookrace] in {_PYPROJECT} are here. Keep one, or pass --config."
            )
        return pyproject

    def load(self) -> FileSettings:
        """Read and validate the settings. A file that does not exist gives empty settings."""
        table = self._parse()
        for key in self._table_path(table):
            table = table.get(key, {})
        return FileSettings.parse(table, self.path)

    def table_path(self) -> tuple[str, ...]:
        """Return the TOML keys that lead to the settings: ("tool", "hookrace"), or () if they are at the top level."""
        return self._table_path(self._parse())

    def read_bytes(self) -> bytes:
        if not self.path.exists():
            return b""
        if self.path.stat().st_size > _MAX_MEGABYTES << 20:
            raise InputError(
                f"{self.path} is over the limit of {_MAX_MEGABYTES} MB. Put hookrace's settings in a separate file."
            )
        return self.path.read_bytes()

    def _parse(self) -> dict[str, Any]:
        try:
            return tomli.loads(self.read_bytes().decode("utf-8-sig"))
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{self.path} cannot be read as TOML in UTF-8: {error}. Correct it.") from None

    def _table_path(self, document: dict[str, Any]) -> tuple[str, ...]:
        if not _has_tool_table(document) and self.path.name != _PYPROJECT:
            return ()
        tools = document.get("tool", {})
        if not isinstance(tools, dict) or not isinstance(tools.get("hookrace", {}), dict):
            raise InputError(f"{self.path}: tool.hookrace is not a table. Write it as [tool.hookrace].")
        misplaced = [key for key in document if key != "tool"]
        if self.path.name != DEFAULT_FILE:  # a file shared with other tools may have their top-level keys
            misplaced = [key for key in misplaced if key in setting_names()]
        if misplaced:
            raise InputError(
                f"{self.path}: {', '.join(misplaced)} is outside [tool.hookrace], where it would be ignored. "
                "Keep all the settings in one place."
            )
        return ("tool", "hookrace")


def _has_tool_table(document: dict[str, Any]) -> bool:
    tools = document.get("tool")
    return isinstance(tools, dict) and "hookrace" in tools
