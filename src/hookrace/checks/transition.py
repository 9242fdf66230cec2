"""Names that some tests still import."""

from typing import Any


def gone(*_: Any, **__: Any) -> Any:
    raise NotImplementedError
