"""The built-in scenarios."""

from hookrace.scenarios import incidents
from hookrace.scenarios.bootstrap_deadlock import bootstrap_deadlock
from hookrace.scenarios.cert_phase import cert_phase
from hookrace.scenarios.hosted_clusters import mixed_topology, schema_tightening
from hookrace.scenarios.selector_fight import selector_fight
from hookrace.scenarios.sidecar_race import sidecar_race
from hookrace.scenarios.startup_matrix import startup_matrix

ALL = (
    startup_matrix,
    sidecar_race,
    cert_phase,
    bootstrap_deadlock,
    selector_fight,
    schema_tightening,
    mixed_topology,
    incidents.ready_too_early,
    incidents.ca_injected_late,
    incidents.ca_rotation,
    incidents.certificate_read_once,
    incidents.self_deadlock,
    incidents.rolling_restart,
    incidents.orphaned_configuration,
    incidents.hanging_webhook,
)
