"""The `@situation` decorator, which declares one of the routine events that a check puts an install through."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final

from hookrace.core.scenario_spec.parameters import Need
from hookrace.core.scenario_spec.scenario import Scenario, State
from hookrace.install.subject import Subject
from hookrace.lab.installed import BASE_TIMEOUT_SECONDS
from hookrace.lab.lab import Lab

EMPTY: Final = "empty"
INSTALLED: Final = "installed"
CHANGED: Final = "changed"

SituationSteps = Callable[[Lab, Subject], None]


def never(_: Subject) -> bool:
    return False


def no_reason(_: Subject) -> str | None:
    return None


def no_extra_time(_: Subject) -> float:
    return 0


def why_no_webhook_is_called(subject: Subject) -> str | None:
    """Return why no request can reach any webhook of the install, or None if one can."""
    if reason := subject.lacks("webhook"):
        return reason
    if not any(webhook.is_conversion or webhook.spec.get("rules") for webhook in subject.install.webhooks):
        return "no webhook has rules"
    return None


@dataclass(frozen=True, eq=False)
class Situation:
    """A routine event, such as a rollout or a node drain. `situation()` describes the fields."""

    name: str
    steps: SituationSteps
    pass_message: str
    order: int
    state_before: State | Callable[[Subject], State]
    state_after: State | Callable[[Subject], State]
    needs: Sequence[Need]
    skip_reason: Callable[[Subject], str | None]
    estimated_seconds: float
    estimate_extra_seconds: Callable[[Subject], float]
    estimate_install_seconds: Callable[[Subject], float]
    once_per_release: bool
    runs_without_webhooks: Callable[[Subject], bool]
    platforms: Sequence[str]
    implied_platform: str
    exclusive: bool
    workers: int

    @property
    def summary(self) -> str:
        return self.scenario.summary

    @property
    def scenario(self) -> Scenario:
        """Return the situation as a scenario for `hookrace run`, where the install is not known yet."""
        return Scenario(
            self.name,
            self.steps,
            parameters={},
            exclusive=self.exclusive or self.workers > 0,
            workers=self.workers,
            aggregator_routing=False,
            expected_seconds=self.estimated_seconds,
            takes_subject=True,
            starts=EMPTY if callable(self.state_before) else self.state_before,
            leaves=CHANGED if callable(self.state_after) else self.state_after,
        )

    def scenario_for(self, subject: Subject) -> Scenario:
        """Return the situation as a scenario for `hookrace check`, which gives the install a cluster to itself."""
        extra_seconds = 0 if subject.lacks("webhook") else self.estimate_extra_seconds(subject)
        return Scenario(
            self.name,
            self.run_to_completion,
            parameters={},
            exclusive=True,
            workers=subject.nodes,
            # Webhook calls then go through kube-proxy, as on kind and kubeadm clusters. That is the harder case,
            # because endpoint changes take longer to have an effect.
            aggregator_routing=False,
            expected_seconds=float(self.estimated_seconds + extra_seconds),
            takes_subject=True,
            starts=self.state_before(subject) if callable(self.state_before) else self.state_before,
            leaves=self.state_after(subject) if callable(self.state_after) else self.state_after,
        )

    def run_to_completion(self, lab: Lab, subject: Subject) -> None:
        """Run the steps, and wait for the rollouts that they started."""
        self.steps(lab, subject)
        # Needs its own timeout, because a slow install may have used up the default deadline.
        lab.wait_for_rollouts(timeout=BASE_TIMEOUT_SECONDS)

    def why_skipped(self, subject: Subject) -> str | None:
        """Return why the situation would test nothing, or None. This reads only the input, so it needs no cluster."""
        if self.runs_without_webhooks(subject):
            return None
        reasons = [why_no_webhook_is_called(subject), *(subject.lacks(need) for need in self.needs)]
        return next((reason for reason in reasons if reason), None) or self.skip_reason(subject)


def situation(
    name: str,
    *,
    pass_message: str,
    order: int = 1000,
    state_before: State | Callable[[Subject], State] = EMPTY,
    state_after: State | Callable[[Subject], State] = CHANGED,
    needs: Sequence[Need] = (),
    skip_reason: Callable[[Subject], str | None] = no_reason,
    estimated_seconds: float = 10,
    estimate_extra_seconds: Callable[[Subject], float] = no_extra_time,
    estimate_install_seconds: Callable[[Subject], float] = no_extra_time,
    once_per_release: bool = False,
    runs_without_webhooks: Callable[[Subject], bool] = never,
    platforms: Sequence[str] = (),
    implied_platform: str = "",
    exclusive: bool = True,
    workers: int = 0,
) -> Callable[[SituationSteps], Situation]:
    """Declare a situation. The decorated function's docstring is the summary that users see.

    The function takes a `Lab`, which acts on the cluster, and a `Subject`, which is the install under test.

    Args:
        name: The name that `--only` takes.
        pass_message: What the report says if the situation has no finding, such as "the servers' pods can be evicted".
        order: The situation's position in reports. Lower numbers come first.
        state_before: EMPTY if the situation needs an empty cluster. INSTALLED if it can reuse a cluster on which the
            install is already running.
        state_after: INSTALLED if another situation can reuse the cluster: the steps have undone every change to the
            install's objects, no pod is terminating, and every webhook answers. Otherwise CHANGED.
        needs: What the install must have. If the install lacks any of these, `hookrace check` skips the situation.
        skip_reason: Returns why the situation does not apply to the install, for a need that is not in `needs`.
        estimated_seconds: The usual duration, rounded from runs of public installs. Estimates only affect scheduling.
        estimate_extra_seconds: Returns the time that an install's readiness probes, hooks and timeouts add.
        estimate_install_seconds: Returns the time to add if no cluster with the running install can be reused.
        once_per_release: True to run the situation separately for each release, while the other releases keep running.
        runs_without_webhooks: Returns True if the situation is worth running even when no webhook can be called.
        platforms: The values of `--platform` that change what the situation does or reports.
        implied_platform: The `--platform` that is assumed when `--only` names this situation.
        exclusive: False if `hookrace run` may run other scenarios on the same cluster at the same time.
            `hookrace check` never does that.
        workers: The number of worker nodes under `hookrace run`. Under `hookrace check`, `--nodes` sets the number.
    """

    def declare(steps: SituationSteps) -> Situation:
        return Situation(
            name=name,
            steps=steps,
            pass_message=pass_message,
            order=order,
            state_before=state_before,
            state_after=state_after,
            needs=needs,
            skip_reason=skip_reason,
            estimated_seconds=estimated_seconds,
            estimate_extra_seconds=estimate_extra_seconds,
            estimate_install_seconds=estimate_install_seconds,
            once_per_release=once_per_release,
            runs_without_webhooks=runs_without_webhooks,
            platforms=platforms,
            implied_platform=implied_platform,
            exclusive=exclusive,
            workers=workers,
        )

    return declare
