"""The end-to-end faults that the plan should find by reading alone."""

from installs.faults import BASIC_FAULTS, EXTRA_FAULTS

from hookrace.install.plan import CertificateFault, NetworkPolicyFault, ServiceFault

FAULT_TYPES = {
    "wrong-certificate": CertificateFault,
    "wrong-service": ServiceFault,
    "blocked-by-network-policy": NetworkPolicyFault,
}
MISWIRED = {name: case for name, case in (BASIC_FAULTS | EXTRA_FAULTS).items() if case.finding in FAULT_TYPES}
