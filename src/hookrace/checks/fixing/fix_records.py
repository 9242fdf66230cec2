"""The records that stand beside a finding: the fix that was asked for, the fix that was made, and its proof."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hookrace.checks.framework.problems import Patch
from hookrace.core.kube import Object
from hookrace.install.model import Install
from hookrace.manifests.manifest import Document

# An install, and the key of one of its findings. The profiles of a check have different installs.
FixId = tuple[Install, str]


@dataclass(frozen=True, eq=False)
class FixRequest:
    """A change that one finding asks for: either a patch, or that a chart keeps its CA."""

    install: Install
    key: str
    rule_id: str
    advice: str  # The report shows it anyway, so the diff may use its words.
    patch: Patch = field(default_factory=Patch)
    keep_ca_of: Document | None = None  # A configuration whose chart must reuse its certificate across upgrades.

    @property
    def id(self) -> FixId:
        return self.install, self.key


@dataclass(frozen=True)
class Fix:
    """What the report says of one finding's fix."""

    patches: Sequence[Object] = ()  # As they follow the fixes before this one. A private patch is left out.
    gives_up: str = ""
    change: str = ""  # How the diff makes the fix, or why it does not.
    changed_files: Sequence[str] = ()
    helm_set: Sequence[str] = ()


@dataclass(frozen=True)
class Proof:
    """Whether a check with the fixes applied cleared a finding, and what that check showed."""

    holds: bool | None  # None if the fix was not tried.
    explanation: str


@dataclass(frozen=True)
class Fixes:
    """All fixes of one check."""

    made: Mapping[FixId, Fix] = field(default_factory=dict)
    proofs: Mapping[FixId, Proof] = field(default_factory=dict)
    diff: str = ""
    diff_folder: str = ""  # Where to apply the diff, if not in the current folder.
    kustomize_patch: str = ""
    failure: str = ""  # Why no fixes could be made.
