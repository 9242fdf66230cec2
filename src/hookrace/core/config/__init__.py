"""Every option of hookrace, declared once in `Config`, and the settings file that can set the options.

Start with `model`, which lists the options. `config_loader` builds a check's Config from the settings file and the
flags, and `to_flags` turns a Config back into flags.
"""

from hookrace.core.config.accepted import AcceptedFinding
from hookrace.core.config.accepting import accept_findings
from hookrace.core.config.config_loader import load_check_configs
from hookrace.core.config.model import Config, option_fields
from hookrace.core.config.option import Command, Flag, OptionField, Topic
from hookrace.core.config.release import Release
from hookrace.core.config.settings_file import SettingsFile
from hookrace.core.config.to_flags import replay_flags
from hookrace.core.config.values import PathLike, as_string, as_strings, one_of

__all__ = [
    "AcceptedFinding",
    "Command",
    "Config",
    "Flag",
    "OptionField",
    "PathLike",
    "Release",
    "SettingsFile",
    "Topic",
    "accept_findings",
    "as_string",
    "as_strings",
    "load_check_configs",
    "one_of",
    "option_fields",
    "replay_flags",
]
