"""Old names, until their users have moved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hookrace.fixes.source_change import SourceChange
from hookrace.fixes.source_fixer import SourceFixer


@dataclass
class Change(SourceChange):
    why_none: str = ""

    def in_words(self) -> str:
        self.failure = self.why_none
        return self.describe()


class Changes(SourceFixer):
    @property
    def base(self) -> Path:
        return self.base_folder

    def patch(self, *arguments: Any) -> Change:
        change = self.apply_patches(*arguments)
        return Change(**vars(change), why_none=change.failure)

    def keep_the_certificate(self, *arguments: Any) -> Change:
        change = self.keep_certificate_across_upgrades(*arguments)
        return Change(**vars(change), why_none=change.failure)

    applied = SourceFixer.fixed_install
