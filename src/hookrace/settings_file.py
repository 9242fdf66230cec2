"""hookrace.toml, or [tool.hookrace]: the settings of `check`, and the findings that are accepted."""

import difflib
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import tomlkit
from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, ValidationError
from tomlkit.exceptions import TOMLKitError

from hookrace.errors import InputError
from hookrace.result import SEVERITIES, Finding, Severity

OWN, PYPROJECT = "hookrace.toml", "pyproject.toml"
_LARGEST = 1 << 20
_PATHS = ("manifests", "then", "from_", "probe", "values", "registered", "out")
_PATHS_OR_NAMES = ("image", "helm_bin", "kind_bin", "kind_kubectl_bin")

Several = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, alias_generator=lambda name: name.strip("_").replace("_", "-")
    )


class Accepted(_Strict):
    key: str
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    severity: Severity = "error"  # the worst that it may be

    def covers(self, finding: Finding) -> bool:
        return self.key == finding.key and SEVERITIES.index(finding.severity) <= SEVERITIES.index(self.severity)


class Options(_Strict):
    """Each is named as its flag is."""

    manifests: Several = []
    only: Several = []
    then: Several = []
    from_: Several = []
    registered: str | None = None
    platform: str | None = None
    namespace: str = "default"
    probe: Several = []
    image: Several = []
    pull: bool = False
    values: Several = []
    helm_set: Several = []
    release: str | None = None
    helm_bin: str | None = None
    shard: str | None = None
    prove_fixes: bool = False
    keep_cluster: bool = False
    verbose: bool = False
    fail_on: str = "error"
    out: str = "hookrace-out"
    kubernetes_version: str | None = None
    kind_image: str | None = None
    kind_bin: str | None = None
    kind_kubectl_bin: str | None = None
    accepted: list[Accepted] = []

    def under(self, **flags: object) -> Self:
        """A flag that was given wins."""
        return self.model_copy(update={name: each for name, each in flags.items() if each not in (None, [], ())})


@dataclass(frozen=True)
class SettingsFile:
    path: Path

    @classmethod
    def find(cls, given: str | os.PathLike[str] | None, *, must_exist: bool = True) -> Self:
        if given is not None:
            if must_exist and not Path(given).is_file():
                raise InputError(f"--config {given} is not a file. Check the path.")
            return cls(Path(given))
        own, shared = cls(Path(OWN)), cls(Path(PYPROJECT))
        if not shared._mentions_hookrace() or shared._table(shared._document()) is None:
            return own
        if own.path.exists():
            raise InputError(f"both {OWN} and [tool.hookrace] in {PYPROJECT} are here. Keep one, or pass --config.")
        return shared

    def read(self) -> Options:
        """Its paths count from its own folder."""
        table = self._table(self._document())
        try:
            options = Options.model_validate({} if table is None else table.unwrap())
        except ValidationError as error:
            raise InputError("\n".join(f"{self.path}: {_in_words(each)}" for each in error.errors())) from None
        for name in options.model_fields_set.intersection((*_PATHS, *_PATHS_OR_NAMES)):
            given = getattr(options, name)
            placed = [self._placed(name, each) for each in (given if isinstance(given, list) else [given])]
            setattr(options, name, placed if isinstance(given, list) else placed[0])
        return options

    def accept(self, findings: Sequence[Finding], reason: str) -> list[Finding]:
        """Returns those that were not accepted yet. All else in the file stays as it is."""
        present = self.read().accepted
        new = [each for each in findings if not any(entry.covers(each) for entry in present)]
        document = self._document()
        if (table := self._table(document)) is None:
            table = document.setdefault("tool", tomlkit.table(is_super_table=True)).setdefault(
                "hookrace", tomlkit.table()
            )
        entries = table.get("accepted", tomlkit.aot())
        for finding in new:
            entry = {"key": finding.key, "severity": finding.severity, "reason": reason}
            if milder := next((each for each in entries if each["key"] == finding.key), None):
                milder.update(entry)
            else:
                entries.append(entry)
        if new:
            table.setdefault("accepted", entries)
            self._write(tomlkit.dumps(document))
        return new

    def _mentions_hookrace(self) -> bool:
        """Another tool's broken pyproject.toml is not hookrace's to refuse."""
        return self.path.is_file() and b"hookrace" in self.path.read_bytes()

    def _document(self) -> tomlkit.TOMLDocument:
        try:
            if not self.path.exists():
                return tomlkit.document()
            if self.path.stat().st_size > _LARGEST:
                raise InputError(f"{self.path} is over the limit of {_LARGEST >> 20} MB. Give the settings' own file.")
            return tomlkit.parse(self.path.read_bytes().decode("utf-8-sig"))
        except (OSError, UnicodeDecodeError, TOMLKitError) as error:
            raise InputError(f"{self.path} cannot be read as TOML in UTF-8: {error}. Correct it.") from None

    def _table(self, document: tomlkit.TOMLDocument) -> Any:
        tools = document.get("tool")
        if isinstance(tools, dict) and isinstance(tools.get("hookrace"), dict):
            return tools["hookrace"]
        return None if self.path.name == PYPROJECT else document

    def _placed(self, name: str, given: str) -> str:
        beside = self.path.parent / given
        is_path = beside.exists() if name in _PATHS_OR_NAMES else given != "-" and not given.startswith("git:")
        return str(beside) if is_path and given and self.path.parent != Path() else given

    def _write(self, text: str) -> None:
        target = self.path.resolve()
        if "\r\n" in text:
            text = text.replace("\r\n", "\n").replace("\n", "\r\n")
        try:
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                (whole := Path(scratch, "settings")).write_bytes(text.encode(errors="replace"))
                if target.exists():
                    whole.chmod(target.stat().st_mode)
                whole.replace(target)
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}. It is unchanged.") from None


def _in_words(error: Any) -> str:
    place = ".".join(str(each + 1 if isinstance(each, int) else each) for each in error["loc"])
    if error["type"] != "extra_forbidden":
        advice = ' Write it in quotes, such as "1.30".' if isinstance(error["input"], float) else ""
        return f"{place}: {error['msg']}.{advice}"
    known = [each.alias or name for name, each in (Accepted if len(error["loc"]) > 1 else Options).model_fields.items()]
    close = difflib.get_close_matches(error["loc"][-1], known, 1)
    return f"there is no setting {place}. " + (
        f"Did you mean {close[0]}?" if close else f"Accepted: {', '.join(known)}."
    )
