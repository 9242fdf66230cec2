"""The outcomes that a session returns for a list of variants, and their conversion to a redacted Result."""

from dataclasses import dataclass, field

from hookrace.core.result import Environment, Outcome, Result
from hookrace.privacy.redaction import private_values_of, redacted, redacted_outcome
from hookrace.runner.install_reports import install_reports
from hookrace.runner.variants import Variant


@dataclass(frozen=True)
class RunOutcomes:
    """One outcome for each variant, in the same order. The outcomes are not redacted, so that rules can read them."""

    variants: list[Variant] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    incomplete_reasons: list[str] = field(default_factory=list)  # why the run ended early, if it did
    environment: Environment = field(default_factory=Environment)
    seconds: float = 0

    def result(self) -> Result:
        """Return the redacted result of the run."""
        return self.result_without_outcomes().model_copy(
            update={"variants": [redacted_outcome(outcome) for outcome in self.outcomes]}
        )

    def result_without_outcomes(self) -> Result:
        """Return the redacted result without its outcomes, for a caller that has already saved the outcomes."""
        result = Result(
            environment=self.environment,
            wall_seconds=round(self.seconds, 1),
            incomplete=self.incomplete_reasons,
            installs=install_reports(self.variants, self.outcomes),
        )
        return redacted(result, private_values_of(self.outcomes))


def drop_needless_files(result: Result) -> None:
    """Remove the cluster dumps of the variants in which nothing went wrong."""
    for outcome in result.variants:
        if outcome.verdict == "healthy" and all(test.status != "failed" for test in outcome.tests):
            outcome.files = {}
