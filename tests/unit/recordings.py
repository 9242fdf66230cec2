"""Lists the runs whose timelines are recorded in unit/recorded. The tests of the findings replay those timelines."""

from pathlib import Path

from installs import (
    mutation_faults,
    namespace_faults,
    platform_faults,
    reach_faults,
    real_server_faults,
    release_faults,
    rotation_faults,
    slow_server_faults,
)
from installs.faults import BASIC_FAULTS, CONVERSION_ONLY, EXTRA_FAULTS, HARDENED_INSTALL
from installs.inputs import Install, Run

FOLDER = Path(__file__).with_name("recorded")
_RECORDED_PLATFORM_FAULTS = (
    "self-heal",
    "ring",
    "gates-kube-proxy",
    "certificate-in-a-later-wave",
    "flux-dry-run",
    "anti-affinity",
    "one-replica",
)
FAULTS = {
    **{name: fault for name, fault in BASIC_FAULTS.items() if name != "no-rules"},  # that fault needs no cluster
    **release_faults.BASIC_FAULTS,
    **real_server_faults.GO_SERVER_FAULTS,
    **slow_server_faults.FAULTS,
    **rotation_faults.BASIC_FAULTS,
    **mutation_faults.FAULTS,
    **reach_faults.FAULTS,
    **namespace_faults.FAULTS,
    **platform_faults.BASIC_FAULTS,
    **{name: platform_faults.EXTRA_FAULTS[name] for name in _RECORDED_PLATFORM_FAULTS},
    "cert-named-after-secret": real_server_faults.PUBLICLY_REPORTED_FAULTS["cert-named-after-secret"],
    **{name: EXTRA_FAULTS[name] for name in ("shutdown", "self-signed", "tls-secret", "order")},
    **{name: release_faults.EXTRA_FAULTS[name] for name in ("hook-needs-configuration", "no-rollback-hook")},
}
_SITUATIONS = {
    "widgets": (Install("manifests/widgets.yaml"), "cold-start rollout outage enforcer uninstall"),
    "careful": (HARDENED_INSTALL, "rollout outage enforcer uninstall hang drain restore"),
    "only-conversion": (CONVERSION_ONLY, "outage rollout"),
    "tagger": (Install("manifests/tagger.yaml"), "cold-start outage"),
}
_REAL_IMAGE_RUNS = {
    name: Run(fault.install, fault.situation) for name, fault in real_server_faults.BASIC_FAULTS.items()
}
_REAL_IMAGE_RUNS["sound"] = Run(real_server_faults.BASIC_FAULTS["crashing"].control, "cold-start")
RECORDINGS = {
    **_REAL_IMAGE_RUNS,
    **{
        f"{name}.{situation}": Run(install, situation)
        for name, (install, situations) in _SITUATIONS.items()
        for situation in situations.split()
    },
    **{name: run for fault_name, fault in FAULTS.items() for name, run in fault.runs(fault_name).items()},
}
