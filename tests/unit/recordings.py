"""The real runs whose timelines are kept, for the tests of the findings to replay."""

from pathlib import Path

from installs import platform_faults, real_server_faults, release_faults
from installs.faults import CAREFUL, FIRST, MORE, ONLY_CONVERTING
from installs.inputs import Install, Run

FOLDER = Path(__file__).with_name("recorded")
_OF_PLATFORMS = (
    "self-heal",
    "ring",
    "gates-kube-proxy",
    "certificate-in-a-later-wave",
    "flux-dry-run",
    "anti-affinity",
    "one-replica",
)
FAULTS = {
    **{name: each for name, each in FIRST.items() if name != "no-rules"},  # which needs no cluster
    **release_faults.FIRST,
    **real_server_faults.IN_GO,
    **platform_faults.FIRST,
    **{name: platform_faults.MORE[name] for name in _OF_PLATFORMS},
    "cert-named-after-secret": real_server_faults.REPORTED["cert-named-after-secret"],
    **{name: MORE[name] for name in ("shutdown", "self-signed", "tls-secret", "order")},
    **{name: release_faults.MORE[name] for name in ("hook-needs-configuration", "no-rollback-hook")},
}
_SITUATIONS = {
    "widgets": (Install("manifests/widgets.yaml"), "cold-start rollout outage enforcer uninstall"),
    "careful": (CAREFUL, "rollout outage enforcer uninstall hang drain restore"),
    "only-conversion": (ONLY_CONVERTING, "outage rollout"),
    "tagger": (Install("manifests/tagger.yaml"), "cold-start outage"),
}
_WITH_AN_IMAGE = {name: Run(each.install, each.situation) for name, each in real_server_faults.FIRST.items()}
_WITH_AN_IMAGE["sound"] = Run(real_server_faults.FIRST["crashing"].followed, "cold-start")
RECORDINGS = {
    **_WITH_AN_IMAGE,
    **{
        f"{name}.{each}": Run(install, each)
        for name, (install, situations) in _SITUATIONS.items()
        for each in situations.split()
    },
    **{name: run for each, fault in FAULTS.items() for name, run in fault.runs(each).items()},
}
