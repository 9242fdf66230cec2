"""Plans probes: dry-run test requests to the API server, which are unrelated to the kubelet's probes.

Some probes are built to reach a particular webhook. Other probes represent requests that a webhook should not block,
such as those of Kubernetes' own components.
"""

from hookrace.install.probes.obstacles import GIVE_A_PROBE
from hookrace.install.probes.probe import Obstacle, Probe, ProbePlan
from hookrace.install.probes.probe_builder import GENERATED_NAME, SYSTEM_NAMESPACES
from hookrace.install.probes.probe_namespaces import PLAIN_NAMESPACE
from hookrace.install.probes.probe_planner import build_probes, creation_probes
from hookrace.install.probes.renamed_probes import renamed_probe, renamed_probes
from hookrace.install.probes.samples import SAMPLE_NAME_PREFIX, Sample, Samples, SampleUpdate, samples_for
from hookrace.install.probes.subresource_requests import OPERATION_BY_SUBRESOURCE, UPDATE_PATCH, body_of
from hookrace.install.probes.targets import ProbeTarget
from hookrace.install.probes.users import API_SERVER, CONTROL_PLANE_USERS

__all__ = [
    "API_SERVER",
    "CONTROL_PLANE_USERS",
    "GENERATED_NAME",
    "GIVE_A_PROBE",
    "OPERATION_BY_SUBRESOURCE",
    "PLAIN_NAMESPACE",
    "SAMPLE_NAME_PREFIX",
    "SYSTEM_NAMESPACES",
    "UPDATE_PATCH",
    "Obstacle",
    "Probe",
    "ProbePlan",
    "ProbeTarget",
    "Sample",
    "SampleUpdate",
    "Samples",
    "body_of",
    "build_probes",
    "creation_probes",
    "renamed_probe",
    "renamed_probes",
    "samples_for",
]
