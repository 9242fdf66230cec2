"""The labels and user agents by which hookrace recognises its own objects and requests."""

RUN = "hookrace.dev/run"
LAB = "hookrace.dev/lab"
ROLE = "hookrace.dev/role"
MARKER = "hookrace.dev/marker"

AGENT = "hookrace"  # a scenario's requests, which count
PROBE_AGENT = "hookrace-probe"  # recorded, but not counted
MARKER_AGENT = "hookrace-marker"  # not recorded

# What the toy webhook looks for and leaves behind. It cannot import these, so a test keeps its copies equal.
IDENTITY = "hookrace.dev/use-identity"
IDENTITY_VARIABLE = "HOOKRACE_IDENTITY"
NEEDS_NODES = "hookrace.dev/management-workload"
