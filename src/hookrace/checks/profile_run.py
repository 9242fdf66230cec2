"""The check of one profile, once its situations have run and have been judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hookrace.checks.acceptance import accepted_reasons
from hookrace.checks.judging import JudgedInstall, judge_install, judge_install_without_webhooks
from hookrace.checks.loaded_check import LoadedCheck
from hookrace.checks.running import SituationResults, run_situations
from hookrace.core import progress
from hookrace.core.result import Outcome
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant


@dataclass(frozen=True, eq=False)
class ProfileRun:
    """The results of one profile. If the settings define no profiles, there is one run with an empty profile name."""

    check: LoadedCheck
    session: Session
    results: SituationResults
    judged_install: JudgedInstall
    accepted_reasons: Mapping[str, str]  # The user's reason for accepting a finding, by the finding's key.
    # These two lists grow when situations run again, for --prove-fixes or --keep-cluster.
    later_outcomes: list[Outcome] = field(default_factory=list)
    later_interruptions: list[str] = field(default_factory=list)

    @property
    def incomplete_reasons(self) -> list[str]:
        """Return the reasons why the profile's check ended early. The list is empty if the check finished."""
        return [*self.results.incomplete_reasons, *self.later_interruptions]

    def run_again(self, variants: Sequence[Variant]) -> list[Outcome]:
        run = self.session.run(variants, jobs=self.check.config.jobs)
        self.later_outcomes.extend(run.outcomes)
        self.later_interruptions.extend(run.incomplete_reasons)
        return run.outcomes


def run_profile(check: LoadedCheck, session: Session) -> ProfileRun:
    """Run the situations, judge their timelines, and match the findings against the `[[accepted]]` entries."""
    if check.config.profile_name:
        progress.say(f"Checking the profile {check.config.profile_name}")
    results = run_situations(check, session)
    if results.found_no_webhook:
        judged = judge_install_without_webhooks(results.outcomes[0], results.subject)
    else:
        judged = judge_install(results.outcomes, results.subject)
    return ProfileRun(check, session, results, judged, accepted_reasons(judged, check.config))
