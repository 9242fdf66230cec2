"""Asks the user's container engine how large its machine is. On macOS, that machine is a smaller virtual machine."""

from dataclasses import dataclass
from functools import cache

from hookrace.core.errors import MachineError
from hookrace.machine import engine

_INFO_FORMATS = {"docker": "{{.NCPU}} {{.MemTotal}}", "podman": "{{.Host.CPUs}} {{.Host.MemTotal}}"}


@dataclass(frozen=True)
class EngineResources:
    cores: int
    memory_bytes: int


@cache
def find() -> EngineResources | None:
    """Return None if the engine does not say, or if it is hookrace's own Podman, which always runs on this machine."""
    choice, _ = engine.choose()
    if choice not in _INFO_FORMATS:
        return None
    try:
        cores, memory_bytes = map(int, engine.named(choice).run("info", "--format", _INFO_FORMATS[choice]).split())
    except (MachineError, ValueError):
        return None
    return EngineResources(cores, memory_bytes) if cores and memory_bytes else None
