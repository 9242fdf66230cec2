"""The id, severity and key of every finding on every recorded timeline. Users store keys, so none may change."""

import pytest
from pinned import Pins, pin_of
from unit.checks.replay import outcome_of, subject_of, timeline_of
from unit.recordings import RECORDINGS

from hookrace.checks.findings import findings

PINS = Pins("timelines")


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_recorded_timeline_gives_the_pinned_findings(recording):
    outcome = outcome_of(timeline_of(recording), RECORDINGS[recording].only)
    PINS.assert_same(recording, pin_of(findings([outcome], subject_of(recording))))
