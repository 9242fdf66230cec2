"""A server that keeps its old certificate after a renewal."""

import pytest
from installs.faults import BASE_INSTALL
from installs.rotation_faults import MOUNT_WITH_SUB_PATH
from unit.checks.replay import found_in, subject_of, timeline_of

ADD_CHECKSUM = ("metadata: {labels: {app: gate}}", "metadata: {labels: {app: gate}, annotations: {checksum/tls: abc}}")


@pytest.mark.parametrize(("recording", "severity"), [("never-reloads", "info"), ("sub-path", "warning")])
def test_a_checksum_annotation_covers_only_a_certificate_that_is_in_the_manifests(recording, severity):
    (finding,) = found_in(timeline_of(recording), subject_of(recording, ADD_CHECKSUM))
    assert (finding.id, finding.severity) == ("certificate-not-reloaded", severity)


def test_a_stand_in_gets_no_warning(tmp_path):
    (finding,) = found_in(timeline_of("sub-path"), BASE_INSTALL.edited(MOUNT_WITH_SUB_PATH).read(tmp_path))
    assert (finding.id, finding.severity, finding.basis) == ("certificate-not-reloaded", "info", "stand-in")
