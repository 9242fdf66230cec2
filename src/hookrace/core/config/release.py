"""One release (a chart or a set of manifests) in an install that consists of several releases."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hookrace.core.config.values import PathLike


@dataclass(frozen=True)
class Release:
    """One chart or set of manifests, as given by a `[[release]]` table.

    Every field but `name` is named after an option of `Config`, and sets that option for this release only. A chart's
    Helm release name is `release`, which defaults to `name`.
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
    release: str | None = None
