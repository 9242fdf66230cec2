"""Reads and validates the options and the install, so that bad input is reported before any cluster starts."""

import shutil
from dataclasses import dataclass, replace

from hookrace.checks.selection import Selection, selection_from_config
from hookrace.core.config import Config
from hookrace.core.errors import InputError
from hookrace.install.subject import Subject


@dataclass(frozen=True, eq=False)
class LoadedCheck:
    """The check of one profile, ready to run."""

    config: Config
    selection: Selection
    subject: Subject


def load_check(config: Config) -> LoadedCheck:
    """Validate the options, and read the install. Raise InputError if either is bad."""
    if config.prove_fixes and not shutil.which("git"):
        raise InputError("--prove-fixes needs git to apply the fixes, but git is not on PATH. Install git.")
    try:
        selection = selection_from_config(config)
        subject = replace(Subject.from_config(config), platforms=selection.platforms, nodes=selection.worker_count)
    except InputError as error:
        if not config.profile_name:
            raise
        raise InputError(f"in the profile {config.profile_name}: {error}") from None
    return LoadedCheck(config, selection, subject)
