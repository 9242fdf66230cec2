"""The end-to-end faults that the plan should find by reading alone."""

from installs.faults import FIRST, MORE

from hookrace.install.plan import CertificateFault, NetworkPolicyFault, ServiceFault

FAULT_TYPES = {
    "wrong-certificate": CertificateFault,
    "wrong-service": ServiceFault,
    "blocked-by-network-policy": NetworkPolicyFault,
}
MISWIRED = {name: case for name, case in (FIRST | MORE).items() if case.finding in FAULT_TYPES}
