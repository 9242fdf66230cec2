"""Requests that each webhook should be called for, and those that it had better not block."""

from hookrace.subject.probes.planning import build_probes
from hookrace.subject.probes.probe import Probe, ProbePlan

__all__ = ["Probe", "ProbePlan", "build_probes"]
