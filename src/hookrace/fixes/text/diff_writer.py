"""Decides which lines of the user's sources may be published in fixes.diff."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hookrace.fixes.fix_errors import UnsafeChange
from hookrace.fixes.text.edits import Edit
from hookrace.fixes.text.git_patch import unified_diff
from hookrace.privacy import PrivateValues

# Splits a line in two groups: the code, and the YAML or Go template comment that follows the code.
_CODE_AND_COMMENT = re.compile(
    r"""((?:"[^"]*"|'[^']*'|`[^`]*`|[^"'`])*?)((?<!\S)#[^{]*|\{\{-?\s*/\*[^{}]*(?:\}\}\s*)?)"""
)
# Text in quotes, or the value of a setting that is commented out.
_VALUE_IN_A_COMMENT = re.compile(r"""("[^"]*"|`[^`]*`|(?<!\w)'[^']*'|=\s*\S+|:\s*\S+\s*$)""")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,19}([A-Z][a-z]{2,19})*|[A-Z]{1,12}s?|\d{1,5}")
_NAMES_A_CREDENTIAL = re.compile(r"passw|passphrase|\b(pwd?|pass|pin|login)\b|(token|secret|key)\s*[:=]|://\S*@", re.I)
_RUN_OF_SYMBOLS = re.compile(r"[^\w\s]{4,}")
_YAML_PUNCTUATION = "{}[]()\"',:-#"


class DiffWriter:
    """Writes diffs that show a line only if every word in the line is known not to be a secret."""

    def __init__(self, base_folder: Path, private_values: PrivateValues) -> None:
        self._base_folder = base_folder
        self._private_values = private_values
        self._known_public_lines: set[str] = set()

    def declare_public(self, texts: Iterable[str]) -> None:
        self._private_values |= PrivateValues.of_data([], texts)

    def diff_of(self, file: Path, original_text: str, edits: Sequence[Edit]) -> str:
        """Return the file's diff. Raise UnsafeChange if git would need a line that may hold a private value."""
        path = file.relative_to(self._base_folder).as_posix()
        diff = unified_diff(path, original_text, edits, self._may_show_required_line, self.is_public)
        if diff is None:
            raise UnsafeChange(f"a diff of {path} would show a line that may hold a private value")
        return diff

    def is_public(self, line: str) -> bool:
        if line in self._known_public_lines:
            return True
        # A password may consist only of symbols, and would then pass the check of the words.
        has_odd_symbols = any(len(run.strip(_YAML_PUNCTUATION)) >= 4 for run in _RUN_OF_SYMBOLS.findall(line))
        if has_odd_symbols or not self._private_values.is_public(line):
            return False
        self._known_public_lines.add(line)
        return True

    def _may_show_required_line(self, line: str) -> bool:
        """Like `is_public`, but also allow a harmless comment. Used for the lines that git needs to apply the diff."""
        if self.is_public(line):
            return True
        match = _CODE_AND_COMMENT.fullmatch(line)
        return match is not None and self.is_public(match[1]) and self._is_harmless_comment(match[2])

    def _is_harmless_comment(self, comment: str) -> bool:
        words = re.findall(r"[^\W_]+", comment)
        return (
            all(_PLAIN_WORD.fullmatch(word) or self._private_values.is_public(word) for word in words)
            and all(self.is_public(value) for value in _VALUE_IN_A_COMMENT.findall(comment))
            and not _NAMES_A_CREDENTIAL.search(comment)
            and self._private_values.hide(comment) == comment
        )
