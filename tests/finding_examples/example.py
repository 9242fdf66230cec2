"""`Example`: an install that gets a finding and an install that does not, as the finding's reference page shows."""

from dataclasses import dataclass

from installs.inputs import Run
from unit.recordings import RECORDINGS


@dataclass(frozen=True)
class Example:
    """The bad and the good run of one finding. The page shows the fields in which their inputs differ."""

    bad: Run
    good: Run
    bad_caption: str
    good_caption: str
    # Fields that the page shows although they are the same in both inputs, each as "Kind.field" at any depth.
    context: tuple = ()
    # The severity of the bad install's finding, if that is not the rule's usual severity.
    bad_severity: str = ""
    # True if the good install keeps the finding, with the severity info.
    good_keeps_info: bool = False
    # The timelines of both runs, which tests/unit/test_reference.py replays. If empty, tests/cases runs the installs.
    recordings: tuple = ()

    def assert_shown_by(self, rule, bad_result, good_result):
        """Assert what the page claims about the results of the two checks."""
        bad, good = (
            {finding.severity for finding in result.findings if finding.id == rule.id}
            for result in (bad_result, good_result)
        )
        assert bad == {self.bad_severity or rule.severity}, bad_result.findings
        assert good == ({"info"} if self.good_keeps_info else set()), good_result.findings
        assert good_result.findings_at_least("error") == []


def recorded(name, bad_caption, good_caption, *, control="", **fields):
    """Return the example of a recording and its control, which is NAME-fixed by default."""
    recordings = (name, control or f"{name}-fixed")
    runs = [RECORDINGS[recording] for recording in recordings]
    return Example(*runs, bad_caption, good_caption, recordings=recordings, **fields)


def of_fault(fault, bad_caption, good_caption, **fields):
    """Return the example of a fault that has no recorded timelines."""
    return Example(*fault.runs("example").values(), bad_caption, good_caption, **fields)
