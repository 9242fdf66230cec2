"""Requests that each webhook should be called for, and those that it had better not block."""

from hookrace.check.probes.planning import build_probes
from hookrace.check.probes.probe import Probe, ProbePlan

__all__ = ["Probe", "ProbePlan", "build_probes"]
