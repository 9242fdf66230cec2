"""Installs of the test operator whose pods are Ready long before their webhooks answer."""

from installs.faults import Fault
from installs.real_server_faults import CAREFUL_OPERATOR, with_go_server

OPERATOR = with_go_server(CAREFUL_OPERATOR)


def with_flag(flag):
    """Return the operator's install with one more flag in its manifest, where a finding's page can show it."""
    return OPERATOR.edited(("args: [", f"args: [{flag}, "))


# The unit tests replay the recorded timelines of these faults.
FAULTS = {
    "lease-left-behind": Fault("slow-to-answer", "warning", "uninstall", with_flag("--lease=50s"), OPERATOR),
    "injects-late": Fault(
        "slow-to-answer", "warning", "cold-start", with_flag("--injects-after=45s"), with_flag("--injects-after=5s")
    ),
}
