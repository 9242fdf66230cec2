"""Finding, reading and adding to the file."""

import codecs
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import tomli
from pydantic import ValidationError

from hookrace.core.config.options import Options, in_words, names_in
from hookrace.core.config.settings import FileSettings
from hookrace.core.config.toml_appending import appended
from hookrace.core.errors import InputError
from hookrace.core.result import Finding
from hookrace.machine import locks

OWN, PYPROJECT = "hookrace.toml", "pyproject.toml"
_LARGEST = 1 << 20
_PATHS = ("manifests", "then", "from_", "probe", "values", "registered", "out")
_PATHS_OR_NAMES = ("image", "helm_bin", "kind_bin", "kind_kubectl_bin")

_SHARED_TABLE = ("tool", "hookrace")


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    is_named: bool = field(default=False, compare=False)  # by --config

    @classmethod
    def find(cls, given: str | os.PathLike[str] | None, *, must_exist: bool = True) -> Self:
        if given is not None:
            if must_exist and not Path(given).is_file():
                raise InputError(f"--config {given} is not a file. Check the path.")
            return cls(Path(given), is_named=True)
        own, shared = cls(Path(OWN)), cls(Path(PYPROJECT))
        if not shared._mentions_hookrace() or not _has_shared_table(shared._document()):
            return own
        if own.path.exists():
            raise InputError(f"both {OWN} and [tool.hookrace] in {PYPROJECT} are here. Keep one, or pass --config.")
        return shared

    def load(self) -> FileSettings:
        table = document = self._document()
        for key in self._table_path(document):
            table = table.get(key, {})
        return FileSettings.parse(table, self.path)

    def read(self) -> Options:
        """Its paths count from its own folder."""
        table = document = self._document()
        for key in self._table_path(document):
            table = table.get(key, {})
        try:
            options = Options.model_validate(table)
        except ValidationError as error:
            raise InputError("\n".join(f"{self.path}: {in_words(each)}" for each in error.errors())) from None
        self._check(options)
        for holder in (one for each in (options, *options.profile.values()) for one in (each, *each.tables)):
            for name in holder.model_fields_set.intersection((*_PATHS, *_PATHS_OR_NAMES)):
                given = getattr(holder, name)
                placed = [self._placed(name, each) for each in (given if isinstance(given, list) else [given])]
                setattr(holder, name, placed if isinstance(given, list) else placed[0])
        options._file, options._is_of_a_named_file = str(self.path), self.is_named
        return options

    def accept(self, findings: Sequence[Finding], reason: str) -> list[Finding]:
        """Returns those that were not accepted yet. All else in the file stays as it is."""
        try:
            with locks.on_folder(self.path.resolve().parent):  # or two at once would each write only their own
                options = self.read()
                present = [entry for each in options.of_profiles(None) for entry in each.accepted]
                new = [each for one in findings for each in _by_profile(one, options)]
                new = [each for each in new if not any(entry.covers(each) for entry in present)]
                if new:
                    self._add([_entry(each, reason) for each in new])
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}. It is unchanged.") from None
        return new

    def _check(self, options: Options) -> None:
        if any(each.tables and each.manifests for each in (options, *options.profile.values())):
            raise InputError(
                f"{self.path} has both manifests and [[release]] tables. Make the manifests a release too."
            )
        for name, table in options.profile.items():
            if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
                raise InputError(f"{self.path}: a profile cannot be named {name!r}. Use letters, digits and hyphens.")
            if table.profile:
                raise InputError(f"{self.path}: [profile.{name}] has profiles of its own. Move them to the top level.")
        if lost := [each for each in options.accepted if each.profile not in (None, *options.profile)]:
            raise InputError(
                f"{self.path}: {lost[0].key} is accepted for {lost[0].profile!r}, which is no profile. Correct it."
            )

    def _mentions_hookrace(self) -> bool:
        """Another tool's broken pyproject.toml is not hookrace's to refuse."""
        return self.path.is_file() and b"hookrace" in self.path.read_bytes()

    def _bytes(self) -> bytes:
        if not self.path.exists():
            return b""
        if self.path.stat().st_size > _LARGEST:
            raise InputError(f"{self.path} is over the limit of {_LARGEST >> 20} MB. Give the settings' own file.")
        return self.path.read_bytes()

    def _document(self) -> dict[str, Any]:
        try:
            return tomli.loads(self._bytes().decode("utf-8-sig"))
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{self.path} cannot be read as TOML in UTF-8: {error}. Correct it.") from None

    def _table_path(self, document: dict[str, Any]) -> tuple[str, ...]:
        if not _has_shared_table(document) and self.path.name != PYPROJECT:
            return ()
        tools = document.get("tool", {})
        if not isinstance(tools, dict) or not isinstance(tools.get("hookrace", {}), dict):
            raise InputError(f"{self.path}: tool.hookrace is not a table. Write it as [tool.hookrace].")
        # Other tools' files have top-level keys of their own.
        if stray := [key for key in document if key != "tool" and (key in names_in(Options) or self.path.name == OWN)]:
            raise InputError(
                f"{self.path}: {', '.join(stray)} is outside [tool.hookrace], where it would be ignored. "
                "Keep all the settings in one place."
            )
        return _SHARED_TABLE

    def _placed(self, name: str, given: str) -> str:
        beside = self.path.parent / given
        is_path = beside.exists() if name in _PATHS_OR_NAMES else not re.match(r"-$|git:|\w+://", given)
        return str(beside) if is_path and given and self.path.parent != Path() else given

    def _add(self, entries: list[dict[str, str]]) -> None:
        saved, path = self._bytes(), (*self._table_path(self._document()), "accepted")
        if (text := appended(saved.decode("utf-8-sig"), path, entries)) is None:
            raise InputError(
                f"{self.path} is laid out in a way that leaves no place for [[{'.'.join(path)}]]. It is unchanged. "
                f"Move the settings to a {OWN}, and run this again."
            )
        mark = codecs.BOM_UTF8 if saved.startswith(codecs.BOM_UTF8) else b""
        _replace(self.path.resolve(), mark + text.encode(errors="replace"))


def _by_profile(finding: Finding, options: Options) -> list[Finding]:
    """Unless all have it, it is accepted only where it was seen."""
    own = [each for each in finding.profiles if each in options.profile]
    narrowed = [[each] for each in own] if len(own) < len(options.profile) else []
    return [finding.model_copy(update={"profiles": each}) for each in narrowed or [[]]]


def _entry(finding: Finding, reason: str) -> dict[str, str]:
    profile = {"profile": finding.profiles[0]} if finding.profiles else {}
    return {"key": finding.key, **profile, "severity": finding.severity, "reason": reason}


def _has_shared_table(document: dict[str, Any]) -> bool:
    return isinstance(tools := document.get("tool"), dict) and "hookrace" in tools


def _replace(file: Path, content: bytes) -> None:
    """In one step, and with the same owner and mode."""
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        (whole := Path(scratch, "settings")).write_bytes(content)
        if file.exists():
            os.close(os.open(file, os.O_WRONLY))  # renaming would pass over a file that is read-only
            before = file.stat()
            os.chown(whole, before.st_uid, before.st_gid)
            shutil.copymode(file, whole)
        whole.replace(file)
