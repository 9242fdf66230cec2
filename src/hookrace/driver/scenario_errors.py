"""The exceptions that end a scenario early."""

from hookrace.core.errors import HookraceError
from hookrace.core.kube import Object


class WaitFailed(HookraceError):
    """A condition that the scenario waited for did not become true in time. The run gets the verdict `stuck`."""

    def __init__(self, text: str, about: Object | None = None) -> None:
        super().__init__(text)
        # The object that the scenario was waiting for, if any.
        self.about = about


class ScenarioSkipped(HookraceError):
    """The scenario does not apply to the install under test."""


class ScenarioHung(HookraceError):
    """The scenario's own code was still running long after its deadline."""

    def __init__(self, deadline: float) -> None:
        super().__init__(
            f"the scenario was still running well after its deadline of {deadline:g} s. "
            "Use the lab's wait methods, such as lab.wait_until, or extend the deadline with lab.set_deadline"
        )
