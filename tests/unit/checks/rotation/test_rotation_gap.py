"""Calls that are lost while a certificate is renewed."""

import pytest
from unit.checks.replay import found_in, subject_of, without


@pytest.mark.parametrize(
    ("left_out", "is_real", "severity"),
    [((), True, "info"), (("bundles-replaced",), True, "warning"), (("bundles-replaced",), False, "info")],
)
def test_a_loss_is_a_warning_only_for_a_real_server_while_both_cas_are_trusted(left_out, is_real, severity):
    (finding,) = found_in(without("self-signed", *left_out), subject_of("self-signed", real=is_real))
    assert (finding.id, finding.severity) == ("rotation-gap", severity)
