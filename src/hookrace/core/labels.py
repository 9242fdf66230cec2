"""The labels and user agents by which hookrace recognises its own objects and requests."""

RUN = "hookrace.dev/run"  # the id of the run that made the object
LAB = "hookrace.dev/lab"  # the id of the Lab (one variant's access to the cluster) that made the object
ROLE = "hookrace.dev/role"  # set to "webhook" on the objects of the built-in sample webhook
MARKER = "hookrace.dev/marker"  # marks hookrace's helper objects, which are left out of timelines
SNAPSHOT = "hookrace.dev/snapshot"  # an annotation on the objects that `hookrace snapshot` exports
NODE_ROLE = "hookrace.dev/node"  # worker or control-plane

# hookrace sets the user agent of each request to control how the request is recorded from the audit log.
SCENARIO_USER_AGENT = "hookrace"  # a scenario's requests, which are recorded and included in the request counts
TEST_APP_USER_AGENT = "hookrace-workload"  # writes of the test app, which are counted like the test app's pod creations
PROBE_USER_AGENT = "hookrace-probe"  # test requests with generated objects; a denial is expected, and is not recorded
DIAGNOSTIC_USER_AGENT = "hookrace-uncounted"  # recorded, but excluded from the request counts
PROBE_STREAM_USER_AGENT = "hookrace-dense"  # rapid streams of test requests; only the failed calls are recorded
UNRECORDED_USER_AGENT = "hookrace-marker"  # hookrace's helper requests, which are not recorded

# The built-in sample webhook adds the environment variable IDENTITY_VARIABLE to pods that have the label IDENTITY. The
# webhook cannot import this module, so a test checks that its copies of these values are equal.
IDENTITY = "hookrace.dev/use-identity"
IDENTITY_VARIABLE = "HOOKRACE_IDENTITY"

# hookrace's own mutating webhook, which replaces containers with stand-ins (substitute programs) as pods are created.
# Its name sorts last, so the API server calls it after all other mutating webhooks.
STAND_IN_WEBHOOK = "zz-stand-ins.hookrace.dev"
STAND_IN_MOUNTS_FOLDER = "/mounts"  # the folder in which a stand-in finds the volumes of the container that it replaces

# The field manager of AKS's Admissions Enforcer, and of hookrace's simulation of it.
ENFORCER_FIELD_MANAGER = "admissionsenforcer"

# cert-manager's annotations. hookrace's simulation of cert-manager reads them too.
INJECT_CA_FROM = "cert-manager.io/inject-ca-from"
INJECT_CA_FROM_SECRET = f"{INJECT_CA_FROM}-secret"
ALLOW_DIRECT_INJECTION = "cert-manager.io/allow-direct-injection"

# To interrupt Helm midway, hookrace runs Helm as a user in one of these groups. The API server's authorizer forbids
# NO_CONFIGURATIONS_GROUP to write webhook configurations. An unreachable webhook prevents NO_LAST_HOOKS_GROUP from
# running the final Helm hooks.
NO_CONFIGURATIONS_GROUP = "hookrace:no-configurations"
NO_LAST_HOOKS_GROUP = "hookrace:no-last-hooks"
INTERRUPTED_HELM_USER = "hookrace-interrupted"  # the name of that user, and of the unreachable webhook
