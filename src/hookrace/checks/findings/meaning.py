"""What a finding means, for `hookrace explain` and for SARIF."""

from typing import NamedTuple


class Meaning(NamedTuple):
    situations: str  # that can show it; empty for any
    means: str
    shown: str
    fix: str
