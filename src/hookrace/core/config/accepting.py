"""Adds `[[accepted]]` entries to a settings file, and changes nothing else in it."""

import codecs
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hookrace.core.config.layered_settings import DEFAULT_FILE
from hookrace.core.config.settings_file import SettingsFile
from hookrace.core.config.toml_appending import append_tables
from hookrace.core.errors import InputError
from hookrace.core.result import Finding


def accept_findings(file: SettingsFile, findings: Sequence[Finding], reason: str) -> list[Finding]:
    """Add an entry for each finding that no entry covers yet, and return those findings.

    The caller holds a lock on the file's folder. Raises OSError if the file cannot be written.
    """
    settings = file.load()
    entries = [entry for config in settings.to_configs({}) for entry in config.accepted]
    new_findings = []
    for finding in findings:
        for scoped_finding in _split_by_profile(finding, list(settings.profiles)):
            if not any(entry.accepts(scoped_finding) for entry in entries):
                new_findings.append(scoped_finding)
    if new_findings:
        _append_entries(file, [_entry_for(finding, reason) for finding in new_findings])
    return new_findings


def _split_by_profile(finding: Finding, all_profiles: Sequence[str]) -> list[Finding]:
    """Return one copy of the finding per affected profile if only some profiles have it.

    Otherwise return a single copy without a profile, which is accepted for all profiles.
    """
    affected = [name for name in finding.profiles if name in all_profiles]
    if 0 < len(affected) < len(all_profiles):
        return [finding.model_copy(update={"profiles": [name]}) for name in affected]
    return [finding.model_copy(update={"profiles": []})]


def _entry_for(finding: Finding, reason: str) -> dict[str, str]:
    profile = {"profile": finding.profiles[0]} if finding.profiles else {}
    return {"key": finding.key, **profile, "severity": finding.severity, "reason": reason}


def _append_entries(file: SettingsFile, entries: list[dict[str, str]]) -> None:
    original, array_path = file.read_bytes(), (*file.table_path(), "accepted")
    text = append_tables(original.decode("utf-8-sig"), array_path, entries)
    if text is None:
        raise InputError(
            f"cannot add [[{'.'.join(array_path)}]] to {file.path} without rewriting other parts of the file. The "
            f"file is unchanged. Move the settings to a {DEFAULT_FILE}, and run this command again."
        )
    byte_order_mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
    _replace_atomically(file.path.resolve(), byte_order_mark + text.encode(errors="replace"))


def _replace_atomically(path: Path, content: bytes) -> None:
    """Replace the file atomically, and preserve its owner and mode.

    A file with hard links would lose them in that way. Such a file is written in place.
    """
    if path.exists() and path.stat().st_nlink > 1:
        _overwrite_in_place(path, content)
        return
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        replacement = Path(folder, "settings")
        replacement.write_bytes(content)
        if path.exists():
            # Fail if the file is read-only. The rename below would replace a read-only file without an error.
            os.close(os.open(path, os.O_WRONLY))
            original = path.stat()
            os.chown(replacement, original.st_uid, original.st_gid)
            shutil.copymode(path, replacement)
        replacement.replace(path)


def _overwrite_in_place(path: Path, content: bytes) -> None:
    """Write the part that lengthens the file first, so that a full disk leaves the old content as it was."""
    with path.open("r+b", buffering=0) as file:
        old_length = file.seek(0, os.SEEK_END)
        try:
            remaining = content[old_length:]
            while remaining:
                remaining = remaining[file.write(remaining) :]
        except OSError:
            file.truncate(old_length)
            raise
        file.seek(0)
        file.write(content[:old_length])
        file.truncate(len(content))
