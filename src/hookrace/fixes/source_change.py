"""What the fix for one finding changed in the source."""

import shlex
from dataclasses import dataclass, field


@dataclass
class SourceChange:
    files: list[str] = field(default_factory=list)  # the files that the diff changes for this fix
    helm_set: list[str] = field(default_factory=list)  # the chart's values that it sets, as arguments of --helm-set
    needs_helm_set: bool = False  # no values file could take them, so the diff alone is not enough
    failure: str = ""  # why the diff has no change for this fix

    def describe(self) -> str:
        if self.failure:
            return f"fixes.diff has no change for it: {self.failure}."
        flags = shlex.join(word for assignment in self.helm_set for word in ("--helm-set", assignment))
        changed = f"fixes.diff changes {' and '.join(dict.fromkeys(self.files))}. " if self.files else ""
        if self.needs_helm_set:
            return f"{changed}No values file of yours can take this, so add: {flags}"
        return f"{changed}Its values, as flags: {flags}" if flags else changed.strip()
