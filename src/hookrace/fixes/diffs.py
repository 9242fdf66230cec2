"""Changes as they are published: a diff that shows no private line, and a kustomize patch."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import yaml

from hookrace.core.kube import Object
from hookrace.fixes import git_patch
from hookrace.fixes.edited_text import Edit
from hookrace.fixes.source_copy import UnsafeChange
from hookrace.manifests.strategic_merge import combined
from hookrace.privacy import PrivateValues

_CODE_AND_COMMENT = re.compile(
    r"""((?:"[^"]*"|'[^']*'|`[^`]*`|[^"'`])*?)((?<!\S)#[^{]*|\{\{-?\s*/\*[^{}]*(?:\}\}\s*)?)"""
)
# Text in quotes, and a setting that is commented out.
_VALUE_IN_A_COMMENT = re.compile(r"""("[^"]*"|`[^`]*`|(?<!\w)'[^']*'|=\s*\S+|:\s*\S+\s*$)""")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,19}([A-Z][a-z]{2,19})*|[A-Z]{1,12}s?|\d{1,5}")
_NAMES_A_CREDENTIAL = re.compile(r"passw|passphrase|\b(pwd?|pass|pin|login)\b|(token|secret|key)\s*[:=]|://\S*@", re.I)
_SYMBOLS = re.compile(r"[^\w\s]{4,}")


class DiffWriter:
    """Knows which lines of the sources a diff may show."""

    def __init__(self, base: Path, private: PrivateValues) -> None:
        self._base, self._private = base, private
        self._public_lines: set[str] = set()

    def allow(self, public: Iterable[str]) -> None:
        self._private |= PrivateValues.of_data([], public)

    def diff_of(self, file: Path, original: str, edits: Sequence[Edit]) -> str:
        name = file.relative_to(self._base).as_posix()
        diff = git_patch.as_text(name, original, edits, self._may_show, self.is_public)
        if diff is None:
            raise UnsafeChange(f"a diff of {name} would show a line that may hold a private value")
        return diff

    def is_public(self, line: str) -> bool:
        if line not in self._public_lines:
            # A password may be made of symbols alone, and so have no word that is unknown.
            has_symbols = any(len(run.strip("{}[]()\"',:-#")) >= 4 for run in _SYMBOLS.findall(line))
            if has_symbols or not self._private.is_public(line):
                return False
            self._public_lines.add(line)
        return True

    def _may_show(self, line: str) -> bool:
        """A line that git needs may also have a comment in plain words."""
        if self.is_public(line):
            return True
        parts = _CODE_AND_COMMENT.fullmatch(line)
        if not parts or not self.is_public(parts[1]):
            return False
        comment = parts[2]
        words = re.findall(r"[^\W_]+", comment)
        is_plain = all(_PLAIN_WORD.fullmatch(word) or self._private.is_public(word) for word in words)
        is_plain &= all(map(self.is_public, _VALUE_IN_A_COMMENT.findall(comment)))
        return is_plain and not _NAMES_A_CREDENTIAL.search(comment) and self._private.hide(comment) == comment


def for_kustomize(patches: Sequence[Object]) -> str:
    return str(yaml.safe_dump_all(combined(patches), sort_keys=False, explicit_start=True))
