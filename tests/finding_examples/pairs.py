"""Faults and their controls for the findings that no fault in tests/installs illustrates with a small YAML change."""

from pathlib import Path

from installs.faults import BASE_INSTALL, WITH_CONVERSION, Fault, add_webhook_field
from installs.real_server_faults import insert_before_deployment, with_go_server

_SERVES_TWO_PATHS = with_go_server(WITH_CONVERSION, "-path=/check")
WRONG_CONVERSION_PATH = Fault(
    "conversion-fails",
    "error",
    "cold-start",
    _SERVES_TWO_PATHS.edited(("path: /convert", "path: /conversion")),
    _SERVES_TWO_PATHS,
)

# Without a second webhook that works, nothing would be tested, and the finding would be `not-exercised`.
_WORKING_WEBHOOK = """\
- name: deletions.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {name: gate, namespace: acme, path: /check}}
  rules: [{apiGroups: [acme.example], apiVersions: [v1], operations: [DELETE], resources: [widgets]}]
"""
_PLURAL, _SINGULAR = "UPDATE], resources: [widgets]", "UPDATE], resources: [widget]"
SINGULAR_RESOURCE = Fault(
    "matches-nothing",
    "warning",
    "cold-start",
    BASE_INSTALL.edited(("", _WORKING_WEBHOOK), (_PLURAL, _SINGULAR)),
    ((_SINGULAR, _PLURAL),),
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
