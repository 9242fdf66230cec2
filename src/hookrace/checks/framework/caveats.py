"""Caveats say under which circumstances a problem was seen. Each rule lists the caveats that can apply to it."""

from collections.abc import Callable
from dataclasses import dataclass

from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.core import events, phases


@dataclass(frozen=True)
class ProblemCaveat:
    """What a reader must know, beyond the rule's own summary, to judge a problem."""

    sentence: str = ""  # The report shows it after the problem's summary.
    assumption: str = ""  # The report lists it with the problem's own. The basis is then "stand-in".
    only_for_errors: bool = False


CaveatSource = Callable[[Evidence, Problem], ProblemCaveat | None]


def simulated_deploy_tool(evidence: Evidence, problem: Problem) -> ProblemCaveat | None:
    """The problem depends on how the deploy tool behaves, and hookrace ran a stand-in for that tool."""
    release = evidence.release_of(problem.affected)
    tools = [document.origin.deploy_tool for document in evidence.documents if document.origin.release == release]
    names = [tool.display_name for tool in tools if tool.is_simulated_controller]
    return ProblemCaveat(assumption=f"{min(names)} does as its stand-in did") if names else None


def stalled_sync(evidence: Evidence, problem: Problem) -> ProblemCaveat | None:
    """Once a simulated deploy tool has stalled, every problem depends on how that tool behaves."""
    return simulated_deploy_tool(evidence, problem) if evidence.timeline.events(events.SyncStalled) else None


def after_interrupted_install(evidence: Evidence, _: Problem) -> ProblemCaveat | None:
    """Without this sentence, a reader would take the problem for a fault of any first install."""
    was_removed_halfway = evidence.has_phase(phases.INTERRUPT) and evidence.has_phase(phases.UNINSTALL)
    if was_removed_halfway and not evidence.has_phase(phases.UPGRADE) and not evidence.has_phase(phases.ROLL_BACK):
        return ProblemCaveat("That was after an install that stopped before its configuration was in.")
    return None


def in_second_install(evidence: Evidence, problem: Problem) -> ProblemCaveat | None:
    """Without this sentence, a reader would take the problem for a fault of any first install."""
    uninstall = evidence.timeline.phase(phases.UNINSTALL)
    if not uninstall or evidence.has_phase(phases.INTERRUPT) or evidence.has_phase(phases.ROLL_BACK):
        return None
    if any(event.index > uninstall.index for event in problem.events):
        return ProblemCaveat("That was the second install, after an uninstall.")
    return None


USUAL_CAVEATS = (stalled_sync, after_interrupted_install, in_second_install)
# For a rule whose problems always depend on the order in which the deploy tool writes, or on how it retries.
DEPLOY_TOOL_CAVEATS = (simulated_deploy_tool, after_interrupted_install, in_second_install)
