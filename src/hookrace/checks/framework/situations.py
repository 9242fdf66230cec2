"""The `@situation` decorator, which declares one of the routine events that a check puts an install through."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final

from hookrace.core.scenario_spec.parameters import Need
from hookrace.core.scenario_spec.scenario import Scenario, State
from hookrace.install.subject import Subject
from hookrace.lab.installed import TIMEOUT
from hookrace.lab.lab import Lab

EMPTY: Final = "empty"
INSTALLED: Final = "installed"
CHANGED: Final = "changed"

SituationSteps = Callable[[Lab, Subject], None]


def never(_: Subject) -> bool:
    return False


def no_extra_time(_: Subject) -> float:
    return 0


def why_no_webhook_is_called(subject: Subject) -> str | None:
    """Return why no request can reach any webhook of the install, or None if one can."""
    if reason := subject.lacks("webhook"):
        return reason
    if not any(webhook.converts or webhook.spec.get("rules") for webhook in subject.install.webhooks):
        return "no webhook has rules"
    return None


@dataclass(frozen=True, eq=False)
class Situation:
    """A routine event, such as a rollout or a node drain. `situation()` describes the fields."""

    name: str
    steps: SituationSteps
    order: int
    starts: State | Callable[[Subject], State]
    leaves: State | Callable[[Subject], State]
    needs: Sequence[Need]
    seconds: float
    extra_seconds: Callable[[Subject], float]
    first_start_seconds: Callable[[Subject], float]
    once_per_release: bool
    runs_without_webhooks: Callable[[Subject], bool]
    implied_platform: str
    exclusive: bool
    workers: int

    @property
    def summary(self) -> str:
        return self.scenario.summary

    @property
    def scenario(self) -> Scenario:
        """Return the situation as `hookrace run` offers it. That command chooses the install later."""
        return Scenario(
            self.name,
            self.steps,
            parameters={},
            exclusive=self.exclusive or self.workers > 0,
            workers=self.workers,
            aggregator_routing=False,
            expected_seconds=self.seconds,
            takes_subject=True,
            starts=EMPTY if callable(self.starts) else self.starts,
            leaves=CHANGED if callable(self.leaves) else self.leaves,
        )

    def scenario_for(self, subject: Subject) -> Scenario:
        """Return the situation as a check runs it: on a cluster that holds this install alone."""
        extra_seconds = 0 if subject.lacks("webhook") else self.extra_seconds(subject)
        return Scenario(
            self.name,
            self.run_to_completion,
            parameters={},
            exclusive=True,
            workers=subject.nodes,
            # Calls then go through kube-proxy, as on kind and kubeadm clusters. Endpoints change more slowly that way.
            aggregator_routing=False,
            expected_seconds=float(self.seconds + extra_seconds),
            takes_subject=True,
            starts=self.starts(subject) if callable(self.starts) else self.starts,
            leaves=self.leaves(subject) if callable(self.leaves) else self.leaves,
        )

    def run_to_completion(self, lab: Lab, subject: Subject) -> None:
        """Run the steps, and wait for the rollouts that they started."""
        self.steps(lab, subject)
        lab.wait_for_rollouts(timeout=TIMEOUT)  # A large or slow install may be past the lab's own deadline by now.

    def why_skipped(self, subject: Subject) -> str | None:
        """Return why the situation would test nothing. This reads only the input, so no cluster boots in vain."""
        if self.runs_without_webhooks(subject):
            return None
        reasons = [why_no_webhook_is_called(subject), *(subject.lacks(need) for need in self.needs)]
        return next((reason for reason in reasons if reason), None)


def situation(
    name: str,
    *,
    order: int = 1000,
    starts: State | Callable[[Subject], State] = EMPTY,
    leaves: State | Callable[[Subject], State] = CHANGED,
    needs: Sequence[Need] = (),
    seconds: float = 10,
    extra_seconds: Callable[[Subject], float] = no_extra_time,
    first_start_seconds: Callable[[Subject], float] = no_extra_time,
    once_per_release: bool = False,
    runs_without_webhooks: Callable[[Subject], bool] = never,
    implied_platform: str = "",
    exclusive: bool = True,
    workers: int = 0,
) -> Callable[[SituationSteps], Situation]:
    """Declare a situation. Its function takes `lab` and `subject`, and its docstring is the summary that users see.

    Args:
        name: The name that `--only` takes.
        order: Its position in reports. Lower numbers come first.
        starts: INSTALLED if it can take over a cluster on which the install already runs.
        leaves: INSTALLED if the install works again afterwards, so that another situation can reuse the cluster.
        needs: What the install must have. Without it, the situation is skipped.
        seconds: Its usual duration, rounded from runs of public installs. Durations only decide the scheduling.
        extra_seconds: The time that this install's own probes, hooks and timeouts add.
        first_start_seconds: The time that is added if the situation cannot take over a running install.
        once_per_release: With several releases, it runs once for each, while the other releases stay up.
        runs_without_webhooks: Returns True if it tests something even where no webhook can be called.
        implied_platform: The `--platform` that is assumed when `--only` names this situation.
        exclusive: False if `hookrace run` may run it beside other scenarios. A check never shares a cluster.
        workers: The worker nodes that `hookrace run` gives it. In a check, `--nodes` decides.
    """

    def declare(steps: SituationSteps) -> Situation:
        return Situation(
            name=name,
            steps=steps,
            order=order,
            starts=starts,
            leaves=leaves,
            needs=needs,
            seconds=seconds,
            extra_seconds=extra_seconds,
            first_start_seconds=first_start_seconds,
            once_per_release=once_per_release,
            runs_without_webhooks=runs_without_webhooks,
            implied_platform=implied_platform,
            exclusive=exclusive,
            workers=workers,
        )

    return declare
