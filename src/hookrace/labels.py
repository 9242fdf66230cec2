"""The labels and user agents by which hookrace recognises its own objects and requests."""

RUN = "hookrace.dev/run"
LAB = "hookrace.dev/lab"
ROLE = "hookrace.dev/role"
ADDED = "hookrace.dev/added"  # on a Certificate or Issuer that is not the user's
MARKER = "hookrace.dev/marker"

AGENT = "hookrace"  # a scenario's requests, which count
WORKLOAD_AGENT = "hookrace-workload"  # the writes of an install's workload, which count as its pods do
UNCOUNTED_AGENT = "hookrace-uncounted"  # recorded, but not counted
MARKER_AGENT = "hookrace-marker"  # not recorded

# What the toy webhook looks for and leaves behind. It cannot import these, so a test keeps its copies equal.
IDENTITY = "hookrace.dev/use-identity"
IDENTITY_VARIABLE = "HOOKRACE_IDENTITY"

# What the stand-in issuer reads.
INJECT_FROM = "cert-manager.io/inject-ca-from"
SECRET_KEYS = "hookrace.dev/secret-keys"
ALSO_TRUST = "hookrace.dev/also-trust"  # more Certificates for one caBundle, as INJECT_FROM names them, with commas
# On a user's Certificate: SELF_SIGNED, OUTSIDE/KIND/NAME of an issuer elsewhere, or NAMESPACE/NAME of its CA's own.
SIGNER = "hookrace.dev/signer"
SELF_SIGNED = "self-signed"
OUTSIDE = "Outside"
