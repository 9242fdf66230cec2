"""Faults and their controls for the findings that no fault in tests/installs illustrates with a small YAML change."""

from pathlib import Path

from installs.faults import BASE_INSTALL, WITH_CONVERSION, Fault, add_webhook_field, cold_start_fault
from installs.real_server_faults import insert_before_deployment, with_go_server

_SERVES_TWO_PATHS = with_go_server(WITH_CONVERSION, "-path=/check")
WRONG_CONVERSION_PATH = Fault(
    "conversion-fails",
    "error",
    "cold-start",
    _SERVES_TWO_PATHS.edited(("path: /convert", "path: /conversion")),
    _SERVES_TWO_PATHS,
)

SINGULAR_RESOURCE = cold_start_fault(
    "matches-nothing", ("resources: [widgets]", "resources: [widget]"), severity="warning"
)

_NAMES_A_SERVICE_ACCOUNT = BASE_INSTALL.edited(
    ("      containers:", "      serviceAccountName: gate\n      containers:")
)
_SERVICE_ACCOUNT = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: gate, namespace: acme}}"
MISSING_SERVICE_ACCOUNT = Fault(
    "missing-object",
    "error",
    "cold-start",
    _NAMES_A_SERVICE_ACCOUNT,
    (insert_before_deployment(("", f"---\n{_SERVICE_ACCOUNT}\n")),),
)

_IS_LARGE = "object.?spec.?width.orValue(0) * object.?spec.?height.orValue(0) > 100"
_CHECKS_LARGE_WIDGETS = BASE_INSTALL.edited(
    add_webhook_field(f'matchConditions: [{{name: large, expression: "{_IS_LARGE}"}}]')
)
NO_GENERATED_OBJECT_MATCHES = Fault(
    "not-exercised",
    "error",
    "cold-start",
    _CHECKS_LARGE_WIDGETS,
    _CHECKS_LARGE_WIDGETS.with_options(probes=[Path(__file__).with_name("large-widget.yaml")]),
)

FAILS_CLOSED = Fault("guards-own-kinds", "info", "outage", BASE_INSTALL, (("Policy: Fail", "Policy: Ignore"),))
