"""The labels and user agents by which hookrace recognises its own objects and requests."""

RUN = "hookrace.dev/run"
LAB = "hookrace.dev/lab"
ROLE = "hookrace.dev/role"
MARKER = "hookrace.dev/marker"
SNAPSHOT = "hookrace.dev/snapshot"  # an annotation on what `hookrace snapshot` has read
NODE_ROLE = "hookrace.dev/node"  # worker or control-plane

AGENT = "hookrace"  # a scenario's requests, which count
WORKLOAD_AGENT = "hookrace-workload"  # the writes of an install's workload, which count as its pods do
PROBE_AGENT = "hookrace-probe"  # made-up objects, so a denial is an answer like any other
UNCOUNTED_AGENT = "hookrace-uncounted"  # recorded, but not counted
DENSE_AGENT = "hookrace-dense"  # probes of which only the failed calls are recorded
MARKER_AGENT = "hookrace-marker"  # not recorded

# What the toy webhook looks for and leaves behind. It cannot import these, so a test keeps its copies equal.
IDENTITY = "hookrace.dev/use-identity"
IDENTITY_VARIABLE = "HOOKRACE_IDENTITY"

# The mutating webhook that puts stand-ins into pods. Its name has it called last.
SWAP = "zz-stand-ins.hookrace.dev"
MOUNTS = "/mounts"  # where a stand-in has what its container mounts

ENFORCER = "admissionsenforcer"  # the field manager of AKS's enforcer, and of its stand-in

# What the stand-in issuer reads.
INJECT_FROM = "cert-manager.io/inject-ca-from"
INJECT_FROM_SECRET = f"{INJECT_FROM}-secret"
DIRECT_INJECTION = "cert-manager.io/allow-direct-injection"

# The groups as which Helm is stopped: by the API server's authorizer, and by a webhook that cannot be called.
NO_CONFIGURATIONS = "hookrace:no-configurations"
NO_LAST_HOOKS = "hookrace:no-last-hooks"
INTERRUPTED = "hookrace-interrupted"  # that user, and that webhook
