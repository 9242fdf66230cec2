"""Caveats add the circumstances in which a problem was seen. Each rule lists the caveats that can apply to it."""

from collections.abc import Callable
from dataclasses import dataclass

from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.core import events, phases


@dataclass(frozen=True)
class ProblemCaveat:
    """Context that a reader needs in order to judge a problem, in addition to the problem's summary."""

    sentence: str = ""  # The report shows it after the problem's summary.
    assumption: str = ""  # Added to the problem's assumption. The finding is then marked as relying on a stand-in.
    only_for_errors: bool = False  # True if the caveat is omitted from warnings and info findings.


CaveatSource = Callable[[Evidence, Problem], ProblemCaveat | None]


def simulated_deploy_tool(evidence: Evidence, problem: Problem) -> ProblemCaveat | None:
    """Return a caveat if hookrace ran a stand-in for the release's deploy tool, as it does for a GitOps controller."""
    release = evidence.release_of(problem.affected)
    tools = [document.origin.deploy_tool for document in evidence.documents if document.origin.release == release]
    names = [tool.display_name for tool in tools if tool.is_simulated_controller]
    return ProblemCaveat(assumption=f"the real {min(names)} behaves like hookrace's stand-in for it") if names else None


def stalled_sync(evidence: Evidence, problem: Problem) -> ProblemCaveat | None:
    """Return the deploy tool's caveat if a sync stalled, because every problem then depends on that tool."""
    return simulated_deploy_tool(evidence, problem) if evidence.timeline.events(events.SyncStalled) else None


def after_interrupted_install(evidence: Evidence, _: Problem) -> ProblemCaveat | None:
    """Say that the problem followed an interrupted install, so that it is not mistaken for a fault of every install."""
    was_removed_halfway = evidence.has_phase(phases.INTERRUPT) and evidence.has_phase(phases.UNINSTALL)
    if was_removed_halfway and not evidence.has_phase(phases.UPGRADE) and not evidence.has_phase(phases.ROLL_BACK):
        return ProblemCaveat(
            "This happened after an install was interrupted before it created the webhook configuration."
        )
    return None


def in_second_install(evidence: Evidence, problem: Problem) -> ProblemCaveat | None:
    """Say that the problem appeared on a reinstall, so that it is not mistaken for a fault of the first install."""
    uninstall = evidence.timeline.phase(phases.UNINSTALL)
    if not uninstall or evidence.has_phase(phases.INTERRUPT) or evidence.has_phase(phases.ROLL_BACK):
        return None
    if any(event.index > uninstall.index for event in problem.events):
        return ProblemCaveat("This happened when the release was installed again after an uninstall.")
    return None


USUAL_CAVEATS = (stalled_sync, after_interrupted_install, in_second_install)
# For a misconfiguration, which is in the manifests whichever situation happened to show it.
MISCONFIGURATION_CAVEATS = (stalled_sync,)
# For a rule whose problems always depend on the order in which the deploy tool writes, or on how it retries.
DEPLOY_TOOL_CAVEATS = (simulated_deploy_tool, after_interrupted_install, in_second_install)
