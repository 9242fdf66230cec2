"""What the fix for one finding changed in the source."""

import shlex
from dataclasses import dataclass, field


@dataclass
class SourceChange:
    files: list[str] = field(default_factory=list)  # the files that the diff changes for this fix
    # the chart values that the fix sets, as arguments of --helm-set
    helm_set: list[str] = field(default_factory=list)
    needs_helm_set: bool = False  # True if no values file could be changed, so the user must also pass the flags
    failure_reason: str = ""  # why the diff has no change for this fix

    def describe(self) -> str:
        if self.failure_reason:
            return f"fixes.diff does not include this fix: {self.failure_reason}."
        flags = shlex.join(word for assignment in self.helm_set for word in ("--helm-set", assignment))
        changed = f"fixes.diff changes {' and '.join(dict.fromkeys(self.files))}. " if self.files else ""
        if self.needs_helm_set:
            return f"{changed}None of your values files can hold this change, so add these flags: {flags}"
        return f"{changed}The same values as flags: {flags}" if flags else changed.strip()
