"""The exceptions that end a scenario early."""

from hookrace.core.errors import HookraceError
from hookrace.core.kube import Object


class OutOfTime(HookraceError):
    """Something that the scenario waited for did not happen in time. The variant's verdict is `stuck`."""

    def __init__(self, text: str, about: Object | None = None) -> None:
        super().__init__(text)
        self.about = about


class Skipped(HookraceError):
    """The scenario cannot test anything with this subject."""


class Overran(HookraceError):
    """The scenario's own code was still running long after its deadline."""

    def __init__(self, deadline: float) -> None:
        super().__init__(
            f"the scenario was still running well after its deadline of {deadline:g} s. "
            "Wait with the lab's verbs, or allow it longer with lab.set_deadline"
        )
