"""An install is a generator that yields wherever it has to wait.

The caller can therefore run several installs side by side, on one thread and in a fixed order.
"""

from collections.abc import Callable, Generator
from enum import Enum, auto
from typing import TypeVar

from hookrace.core import clock
from hookrace.driver.waiter import Waiter

POLL_SECONDS = 0.3
# The name of a tool's own waits, such as for a sync wave, in the account of where the time went.
WAITS_OF_THE_TOOL = "the deploy tool"

T = TypeVar("T")


class YieldReason(Enum):
    """Why an installer hands control back to its caller."""

    # The installer is waiting for the cluster. The caller should resume the installer after POLL_SECONDS.
    WAITING = auto()
    # Webhook configurations have just taken effect, and their servers may not be ready. The caller should send its
    # probes (dry-run test requests) now, and then resume the installer.
    CONFIGURATIONS_IN_FORCE = auto()


# The type argument is that of the generator's return value.
Steps = Generator[YieldReason, None, T]


def poll_until(condition: Callable[[], object], seconds: float) -> Steps[bool]:
    """Wait for up to `seconds`, and return True if the condition became true in that time."""
    deadline = clock.monotonic() + seconds
    while not condition():
        if clock.monotonic() >= deadline:
            return False
        yield YieldReason.WAITING
    return True


def pause(seconds: float) -> Steps[None]:
    """Wait for a fixed time, yielding to the caller meanwhile."""
    yield from poll_until(lambda: False, seconds)


def run_to_completion(steps: Steps[T], waiter: Waiter) -> T:
    """Run one generator to its end, without interleaving other installs, and return its result."""
    try:
        while True:
            if next(steps) is YieldReason.WAITING:
                waiter.sleep(POLL_SECONDS, what=WAITS_OF_THE_TOOL)
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        steps.close()
