"""A whole run from one thread: clusters up, variants through, clusters down, and a result whatever happened."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from hookrace import stop
from hookrace.cluster.settings import Settings
from hookrace.definition.variants import Variant
from hookrace.errors import Interrupted, MachineError
from hookrace.result import Outcome, Result
from hookrace.run.runner import Runner
from hookrace.run.sites import Sites

RunBatch = Callable[[Sequence[Variant]], list[Outcome]]


def run_session(settings: Settings, jobs: int | None, plan: Callable[[RunBatch], object]) -> Result:
    """`plan` runs one batch of variants, or several that depend on each other."""
    began, result, sites = time.monotonic(), Result(), Sites(settings)
    order: dict[str, int] = {}

    def batch(variants: Sequence[Variant]) -> list[Outcome]:
        order.update({variant.id: len(order) + number for number, variant in enumerate(variants)})
        before = len(result.variants)
        Runner(sites, jobs, result.variants.append).run(variants)
        return result.variants[before:]

    try:
        plan(batch)
    except (Interrupted, MachineError) as error:
        if not result.variants and isinstance(error, MachineError):
            raise
        unstarted = len(order) - len(result.variants)
        result.incomplete.append(
            f"{error}; {unstarted} of {len(order)} variants never ran" if unstarted else str(error)
        )
    except KeyboardInterrupt:  # under pytest, which handles Ctrl-C itself
        stop.requested.set()
        raise
    finally:
        sites.close()
    result.variants.sort(key=lambda outcome: order[outcome.id])
    result.environment, result.wall_seconds = sites.environment, round(time.monotonic() - began, 1)
    return result


def drop_needless_files(result: Result) -> None:
    for outcome in result.variants:
        if outcome.verdict == "healthy" and all(test.status != "failed" for test in outcome.tests):
            outcome.files = {}


@contextmanager
def stopped_by_signals() -> Iterator[list[int]]:
    """Turn Ctrl-C and SIGTERM into an orderly stop. Yields the signals that have come."""
    received: list[int] = []

    def handle(signum: int, _: object) -> None:
        received.append(signum)
        stop.requested.set()
        if not stop.heeded.is_set():
            raise Interrupted

    previous = {signum: signal.signal(signum, handle) for signum in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for signum, handler in previous.items():
            signal.signal(signum, handler)
