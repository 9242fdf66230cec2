"""The labels and user agents by which hookrace recognises its own objects and requests."""

RUN = "hookrace.dev/run"  # the id of the run that made the object
LAB = "hookrace.dev/lab"  # the id of the variant's lab
ROLE = "hookrace.dev/role"  # "webhook" on the toy webhook's objects
MARKER = "hookrace.dev/marker"  # on helper objects that no timeline shows
SNAPSHOT = "hookrace.dev/snapshot"  # an annotation on what `hookrace snapshot` has read
NODE_ROLE = "hookrace.dev/node"  # worker or control-plane

# The user agent of a request says how the timeline treats it.
AGENT = "hookrace"  # a scenario's requests, which are counted
WORKLOAD_AGENT = "hookrace-workload"  # the writes of an install's workload, which count as its pods do
PROBE_AGENT = "hookrace-probe"  # made-up objects, so a denial is an answer like any other
UNCOUNTED_AGENT = "hookrace-uncounted"  # recorded, but not counted
DENSE_AGENT = "hookrace-dense"  # probes of which only the failed calls are recorded
MARKER_AGENT = "hookrace-marker"  # not recorded

# What the toy webhook looks for and leaves behind. It cannot import these, so a test keeps its copies equal.
IDENTITY = "hookrace.dev/use-identity"
IDENTITY_VARIABLE = "HOOKRACE_IDENTITY"

# The mutating webhook that puts stand-ins into pods. Its name sorts last, so it is called last.
SWAP = "zz-stand-ins.hookrace.dev"
MOUNTS = "/mounts"  # the folder in which a stand-in finds its container's volumes

ENFORCER = "admissionsenforcer"  # the field manager of AKS's enforcer, and of its stand-in

# cert-manager's annotations, which its stand-in reads too.
INJECT_FROM = "cert-manager.io/inject-ca-from"
INJECT_FROM_SECRET = f"{INJECT_FROM}-secret"
DIRECT_INJECTION = "cert-manager.io/allow-direct-injection"

# To stop Helm part of the way, hookrace runs it as a user in one of these groups. The API server's authorizer keeps
# the first from writing configurations, and a webhook that cannot be called keeps the second from its last hooks.
NO_CONFIGURATIONS = "hookrace:no-configurations"
NO_LAST_HOOKS = "hookrace:no-last-hooks"
INTERRUPTED = "hookrace-interrupted"  # the name of that user, and of that webhook
