"""Validates the options that decide what a check runs: --only, --platform, --nodes and --shard."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from hookrace.checks.framework.situations import Situation
from hookrace.checks.registry import SITUATIONS
from hookrace.core.config import Config
from hookrace.core.errors import InputError
from hookrace.machine import capacity
from hookrace.runner.variants import parse_shard

PLATFORMS = (*sorted({platform for situation in SITUATIONS.values() for platform in situation.platforms}), "none")


@dataclass(frozen=True)
class Selection:
    """What a check runs, and for which platforms."""

    situations: Sequence[Situation]
    platforms: frozenset[str] = frozenset()
    worker_count: int = 0  # The number of worker nodes. With 0, all pods run on the control plane node.
    shard: tuple[int, int] | None = None  # This shard's number, from 1, and the number of shards.


def selection_from_config(config: Config) -> Selection:
    """Return the selection that the options ask for. Raise InputError if they are bad."""
    shard = None if config.shard is None else parse_shard(config.shard)
    names = _known_names(config.only, "--only", SITUATIONS)
    named = [situation for situation in SITUATIONS.values() if situation.name in names]
    platforms = _platforms(config.platform, named)
    return Selection(named or list(SITUATIONS.values()), platforms, _nodes(config.nodes, named), shard)


def _known_names(values: Sequence[str], flag: str, known: Collection[str]) -> set[str]:
    """Return the names given with a repeatable flag. Each value may hold several names, separated by commas."""
    names = [name.strip().lower() for value in values for name in value.split(",")]
    for name in names:
        if name not in known:
            raise InputError(f"{flag} cannot be {name!r}. Accepted: {', '.join(known)}.")
    return set(names)


def _platforms(values: Sequence[str], named: Sequence[Situation]) -> frozenset[str]:
    platforms = _known_names(values, "--platform", PLATFORMS)
    if "none" in platforms and len(platforms) > 1:
        raise InputError(f"--platform none cannot be combined with --platform {min(platforms)}. Remove one of the two.")
    implied = {situation.implied_platform for situation in named if situation.implied_platform}
    return frozenset((platforms or implied) - {"none"})


def _nodes(requested: int | None, named: Sequence[Situation]) -> int:
    if requested is not None and requested < 1:
        raise InputError(f"--nodes cannot be {requested}. Pass a number of worker nodes of 1 or more, or omit --nodes.")
    nodes = requested or 0
    for situation in named:
        if nodes < situation.workers:
            raise InputError(
                f"the situation {situation.name} stops a worker node, and needs another node to remain. Add --nodes "
                f"{situation.workers}, or more."
            )
    if nodes:
        limit = capacity.max_workers(nodes)
        if nodes > limit.count:
            raise InputError(
                f"--nodes {nodes} is more than this machine can run. The maximum is {limit.count}: {limit.reason}."
            )
    return nodes
