"""hookrace.toml, or [tool.hookrace]: the settings of `check`, and the findings that are accepted."""

from hookrace.core.config.options import Options
from hookrace.core.config.settings_file import OWN, SettingsFile

__all__ = ["OWN", "Options", "SettingsFile"]
