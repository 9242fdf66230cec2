"""Calls that are lost while a certificate is renewed."""

import pytest
from unit.checks.replay import found, without


@pytest.mark.parametrize(("left_out", "severity"), [((), "info"), (("bundles-replaced",), "warning")])
def test_a_loss_is_a_warning_only_while_both_cas_are_trusted(left_out, severity):
    (finding,) = found("self-signed", without("self-signed", *left_out))
    assert (finding.id, finding.severity) == ("rotation-gap", severity)
