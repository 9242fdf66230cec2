"""An event before the timeline's clock has a zero."""

import time
from dataclasses import dataclass, field
from typing import Any

from hookrace.result import Lane


@dataclass
class Note:
    lane: Lane
    kind: str
    subject: str = ""
    text: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    bad: bool = False
    at: float = field(default_factory=time.time)
