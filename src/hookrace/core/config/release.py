"""One release of a platform that consists of several."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hookrace.core.config.values import PathLike


@dataclass(frozen=True)
class Release:
    """One release of a platform, as a `[[release]]` table gives it. For a chart, `name` is Helm's name for it too.

    Every other field is named after an option of `Config`, and sets that option for this release alone.
    """

    name: str
    manifests: PathLike | Sequence[PathLike]
    namespace: str | None = None
    values: Sequence[PathLike] = ()
    helm_set: Sequence[str] = field(default=(), repr=False)
    tool: str | None = None
    images: Sequence[PathLike] = ()
    from_: Sequence[PathLike] = ()
    registered: PathLike | None = None
    then: Sequence[PathLike] = ()
    chart_version: str | None = None
