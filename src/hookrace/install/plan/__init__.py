"""Plans how to run an install without changing the user's objects.

The plan says which containers are replaced by stand-ins (substitutes for programs whose images do not run), and which
missing objects hookrace supplies. `plan_for` is a pure function of the manifest, and planner.py lists its steps.
"""

from hookrace.install.plan.certificates import certificate_faults
from hookrace.install.plan.certificates.ca_bundles import asks_for_injection
from hookrace.install.plan.certificates.cert_manager_objects import is_valid_for_host
from hookrace.install.plan.certificates.cert_manager_validation import refused_by_cert_manager
from hookrace.install.plan.certificates.certificate_faults import CertificateFault
from hookrace.install.plan.certificates.secret_contents import files_in
from hookrace.install.plan.client_configs import host_of
from hookrace.install.plan.image_matching import images_in, match_images
from hookrace.install.plan.known_commands import CertgenCommand
from hookrace.install.plan.misconfiguration import Fault, Misconfiguration
from hookrace.install.plan.missing.placeholder_objects import placeholders_for
from hookrace.install.plan.model import (
    BundleToFill,
    CertificateSupply,
    CertificateWrites,
    FailingProbe,
    MissingObject,
    MisspeltProbePort,
    Overrides,
    Plan,
    SecretToFill,
    Server,
    StandIn,
    WrongProbeScheme,
)
from hookrace.install.plan.planner import plan_for
from hookrace.install.plan.renamed_plan import renamed_plan
from hookrace.install.plan.server_builder import servers_in
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.install.plan.wiring import service_faults
from hookrace.install.plan.wiring.backends import Wiring
from hookrace.install.plan.wiring.network_policies import NetworkPolicyFault, OpenOnlyToPods, PortClosed
from hookrace.install.plan.wiring.service_faults import ServiceFault

__all__ = [
    "BundleToFill",
    "CertgenCommand",
    "CertificateFault",
    "CertificateSupply",
    "CertificateWrites",
    "FailingProbe",
    "Fault",
    "Misconfiguration",
    "MissingObject",
    "MisspeltProbePort",
    "NetworkPolicyFault",
    "OpenOnlyToPods",
    "Overrides",
    "Plan",
    "PortClosed",
    "SecretToFill",
    "Server",
    "ServiceFault",
    "StandIn",
    "Wiring",
    "WrongProbeScheme",
    "asks_for_injection",
    "certificate_faults",
    "files_in",
    "host_of",
    "images_in",
    "is_valid_for_host",
    "match_images",
    "namespaced_name",
    "placeholders_for",
    "plan_for",
    "refused_by_cert_manager",
    "renamed_plan",
    "servers_in",
    "service_faults",
]
