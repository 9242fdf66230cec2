"""Requests that each webhook should be called for, and those that it had better not block."""

from hookrace.install.probes.planning import build_probes
from hookrace.install.probes.probe import Probe, ProbePlan

__all__ = ["Probe", "ProbePlan", "build_probes"]
