"""Decides which exclusive variants get a new cluster, and which reuse the cluster of an earlier variant.

An exclusive variant needs a cluster to itself, and a new cluster costs a boot and an install. A scenario with
`starts="installed"` can skip both by running after a scenario with `leaves="installed"` on the same install.

A "chain" is the sequence of variants that run on one cluster. A "destructive" variant does not leave the install
running, so it is the last in its chain.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hookrace.core import clock
from hookrace.runner.variants import Variant

# Estimated durations, on a machine that is also booting and installing other clusters.
BOOT_SECONDS = 12
_INSTALL_SECONDS = 10


class _OpenChain(NamedTuple):
    """A chain whose current variant is not destructive, so another variant can follow it."""

    current: Variant
    expected_end: float


@dataclass
class _PlannedChain:
    """The variants that would be assigned to one chain, and the estimated seconds until that chain would finish."""

    busy_seconds: float
    variants: list[Variant] = field(default_factory=list)


class ReuseQueue:
    """The exclusive variants that have not started. The thread of each chain takes its next variant from here."""

    def __init__(self, variants: Sequence[Variant]) -> None:
        self._waiting = sorted(variants, key=lambda variant: -variant.expected_seconds)
        self._open_chains: list[_OpenChain] = []
        self._lock = threading.Lock()

    def has_waiting(self) -> bool:
        return bool(self._waiting)

    def take_for_new_cluster(self) -> Variant | None:
        """Return the variant that should start a new chain, or None if the running chains can take all waiting
        variants.
        """
        with self._lock:
            for variant in self._waiting:
                if not _starts_installed(variant):
                    return self._take(variant, BOOT_SECONDS)
                installs_at_no_extra_cost = not variant.first_start_seconds
                if installs_at_no_extra_cost and not _is_destructive(variant) and self._needs_another_chain(variant):
                    return self._take(variant, BOOT_SECONDS + _INSTALL_SECONDS)
            needing_new_chain = [variant for variant in self._waiting if self._needs_another_chain(variant)]
            if not needing_new_chain:
                return None
            variant = _first_to_run(needing_new_chain)
            return self._take(variant, BOOT_SECONDS + _INSTALL_SECONDS + variant.first_start_seconds)

    def has_variant_to_reuse_cluster(self, variant: Variant) -> bool:
        """Return True if a waiting variant could follow this variant on its cluster."""
        return bool(self._successors(variant))

    def take_next_for_cluster(self, finished: Variant, *, install_is_up: bool) -> Variant | None:
        """Return the next variant for the cluster of a finished variant, or None if its chain ends here."""
        with self._lock:
            self._open_chains = [chain for chain in self._open_chains if chain.current is not finished]
            successors = self._successors(finished)
            if not install_is_up or not successors:
                return None
            return self._take(self._best_for_the_free_chain(successors), 0)

    def take_variants_needing_install_of(self, variant: Variant) -> list[Variant]:
        """Remove and return the variants that need this variant's install to be up."""
        with self._lock:
            successors = self._successors(variant)
            self._waiting = [waiting for waiting in self._waiting if not _can_follow(waiting, variant)]
            return successors

    def _successors(self, variant: Variant) -> list[Variant]:
        return [waiting for waiting in self._waiting if _can_follow(waiting, variant)]

    def _take(self, variant: Variant, setup_seconds: float) -> Variant:
        self._waiting = [waiting for waiting in self._waiting if waiting is not variant]
        if not _is_destructive(variant):
            expected_end = clock.monotonic() + setup_seconds + variant.expected_seconds
            self._open_chains.append(_OpenChain(variant, expected_end))
        return variant

    def _needs_another_chain(self, variant: Variant) -> bool:
        """Return True if there are too few chains for the waiting variants that need this variant's install.

        Each destructive variant ends a chain, so each needs a chain of its own.
        """
        if not _starts_installed(variant):
            return False
        chains_needed = max(sum(_is_destructive(peer) for peer in self._successors(variant)), 1)
        # A waiting variant that needs an empty cluster will open a chain in any case.
        chain_starters = [
            other for other in self._waiting if not _starts_installed(other) and not _is_destructive(other)
        ]
        chain_starters += [chain.current for chain in self._open_chains]
        return chains_needed > sum(_can_follow(variant, starter) for starter in chain_starters)

    def _best_for_the_free_chain(self, candidates: Sequence[Variant]) -> Variant:
        """Return the variant that the chain which has just become free should run next.

        Plan all candidates, longest first, by assigning each to the chain that would finish soonest. No chain gets more
        than one destructive variant. Then return the first variant planned for the free chain.
        """
        free_chain = _PlannedChain(busy_seconds=0)
        chains = [free_chain]
        for open_chain in self._open_chains:
            if _can_follow(candidates[0], open_chain.current):
                chains.append(_PlannedChain(busy_seconds=max(open_chain.expected_end - clock.monotonic(), 1)))
        for variant in candidates:
            eligible = chains
            if _is_destructive(variant):
                eligible = [chain for chain in chains if not any(map(_is_destructive, chain.variants))]
            if eligible:
                soonest = min(eligible, key=lambda chain: chain.busy_seconds)
                soonest.variants.append(variant)
                soonest.busy_seconds += variant.expected_seconds
        return _first_to_run(free_chain.variants)


def _first_to_run(variants: Sequence[Variant]) -> Variant:
    """Return the first variant that is not destructive or, if all are destructive, the first variant."""
    return min(variants, key=_is_destructive)


def _starts_installed(variant: Variant) -> bool:
    return variant.scenario.starts == "installed" and not variant.subject.is_toy and not variant.keep_cluster


def _is_destructive(variant: Variant) -> bool:
    return variant.scenario.leaves != "installed" or variant.keep_cluster


def _can_follow(variant: Variant, previous: Variant) -> bool:
    """Return True if the variant can use the cluster and the install of `previous`, provided that the install is up."""
    return (
        _starts_installed(variant)
        and variant.loaded_install is previous.loaded_install
        and variant.scenario.workers == previous.scenario.workers
        and variant.scenario.aggregator_routing == previous.scenario.aggregator_routing
    )
