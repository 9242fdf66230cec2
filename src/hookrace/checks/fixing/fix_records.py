"""The records of fixing a finding: the requested change, the fix that was made, and the result of verifying it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hookrace.checks.framework.problems import Patch
from hookrace.core.kube import Object
from hookrace.install.model import Install
from hookrace.manifests.manifest import Document

# An install, and the key of one of its findings. The key alone is not unique, because each profile has its own install.
FixId = tuple[Install, str]


@dataclass(frozen=True, eq=False)
class FixRequest:
    """The change that one finding asks for: either a patch, or making a chart reuse its CA across upgrades."""

    install: Install
    key: str
    rule_id: str
    advice: str  # Already public in the report, so values that appear in it need no redaction in the diff.
    patch: Patch = field(default_factory=Patch)
    # The webhook configuration whose chart must reuse its certificate.
    configuration_needing_stable_ca: Document | None = None

    @property
    def id(self) -> FixId:
        return self.install, self.key


@dataclass(frozen=True)
class Fix:
    """What the report says about one finding's fix."""

    patches: Sequence[Object] = ()  # Adjusted to apply after the earlier fixes. Omits patches that may hold secrets.
    gives_up: str = ""  # The trade-off of applying the fix.
    change: str = ""  # How the diff makes the fix, or why the fix is not in the diff.
    changed_files: Sequence[str] = ()
    helm_set: Sequence[str] = ()  # The `helm --set` values that make the fix.


@dataclass(frozen=True)
class Proof:
    """The result of --prove-fixes for one finding: whether the finding was gone once the fixes were applied."""

    holds: bool | None  # None if the fix was not tried.
    explanation: str


@dataclass(frozen=True)
class Fixes:
    """All fixes of one check."""

    fix_by_id: Mapping[FixId, Fix] = field(default_factory=dict)
    proof_by_id: Mapping[FixId, Proof] = field(default_factory=dict)
    diff: str = ""
    diff_folder: str = ""  # Where to apply the diff, if not in the current folder.
    kustomize_patch: str = ""
    failure_reason: str = ""  # Why no fixes could be made.
