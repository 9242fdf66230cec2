"""Which variant gets a new cluster, and which is handed the cluster of the one before."""

import threading
import time
from collections.abc import Sequence

from hookrace.runner.variants import Variant

BOOT_SECONDS = 12  # beside another
_INSTALL_SECONDS = 10  # with what the others' installs add to a boot


class Queue:
    """Of the variants that do not share a cluster. A chain is those that run on one cluster, one after another."""

    def __init__(self, variants: Sequence[Variant]) -> None:
        self._waiting = sorted(variants, key=lambda each: -each.expected_seconds)
        self._open: list[tuple[Variant, float]] = []  # the last of each chain that may go on, and when it should end
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def first_of_a_chain(self) -> Variant | None:
        """None while the chains that are running will do: a new one costs a boot and an install."""
        with self._lock:
            for variant in self._waiting:
                if not _can_follow(variant):
                    return self._take(variant, BOOT_SECONDS)
                if self._lacks_a_chain(variant) and _can_lead(variant) and not variant.first_start_seconds:
                    return self._take(variant, BOOT_SECONDS + _INSTALL_SECONDS)
            if lacking := [each for each in self._waiting if self._lacks_a_chain(each)]:
                variant = _next_of(lacking)
                return self._take(variant, BOOT_SECONDS + _INSTALL_SECONDS + variant.first_start_seconds)
            return None

    def has_one_for(self, variant: Variant) -> bool:
        return any(_fits(each, variant) for each in list(self._waiting))

    def after(self, variant: Variant, *, is_up: bool) -> Variant | None:
        """The next on its cluster. `is_up` says that it has left the install up and answering."""
        with self._lock:
            self._open = [each for each in self._open if each[0] is not variant]
            alike = [each for each in self._waiting if is_up and _fits(each, variant)]
            return self._take(self._best_of(alike), 0) if alike else None

    def give_up_on(self, variant: Variant) -> list[Variant]:
        """Its install does not come up. Returns those that would wait for that in vain."""
        with self._lock:
            lost = [each for each in self._waiting if _fits(each, variant)]
            self._waiting = [each for each in self._waiting if not _fits(each, variant)]
            return lost

    def _take(self, variant: Variant, delay: float) -> Variant:
        self._waiting = [each for each in self._waiting if each is not variant]
        if _can_lead(variant):
            self._open.append((variant, time.monotonic() + delay + variant.expected_seconds))
        return variant

    def _lacks_a_chain(self, variant: Variant) -> bool:
        """Each that ends a chain needs its own."""
        if not _can_follow(variant):
            return False
        alike = [each for each in self._waiting if _fits(each, variant)]
        coming = [each for each in self._waiting if not _can_follow(each) and _can_lead(each)]
        chains = sum(_fits(variant, each) for each in (*coming, *(last for last, _ in self._open)))
        return max(sum(not _can_lead(each) for each in alike), 1) > chains

    def _best_of(self, alike: Sequence[Variant]) -> Variant:
        """For the chain that is free now. Each goes, the longest first, to the chain that would end soonest.

        A chain takes only one that ends it, and runs that last.
        """
        now = time.monotonic()
        loads = [0, *(max(ends - now, 1) for last, ends in self._open if _fits(alike[0], last))]
        dealt: list[list[Variant]] = [[] for _ in loads]
        for variant in alike:
            free = [at for at, chain in enumerate(dealt) if _can_lead(variant) or all(map(_can_lead, chain))]
            if free:
                soonest = min(free, key=loads.__getitem__)
                dealt[soonest].append(variant)
                loads[soonest] += variant.expected_seconds
        return _next_of(dealt[0])


def _next_of(variants: Sequence[Variant]) -> Variant:
    """One that ends its chain comes last."""
    return min(variants, key=lambda each: not _can_lead(each))


def _can_follow(variant: Variant) -> bool:
    return variant.scenario.starts == "installed" and variant.subject.files is not None and not variant.keep


def _can_lead(variant: Variant) -> bool:
    return variant.scenario.leaves == "installed" and not variant.keep


def _fits(variant: Variant, before: Variant) -> bool:
    shapes = [(each.scenario.workers, each.scenario.aggregator_routing) for each in (variant, before)]
    return _can_follow(variant) and variant.subject.files is before.subject.files and shapes[0] == shapes[1]
