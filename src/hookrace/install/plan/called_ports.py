"""OLD interface."""

from hookrace.install.plan.callers import host_of

__all__ = ["host_of"]
