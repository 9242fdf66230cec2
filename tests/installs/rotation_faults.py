"""An install for each origin of a serving certificate, and the fault of a server that never reloads it."""

from installs.faults import BASE_INSTALL, Fault
from installs.inputs import Install
from installs.real_server_faults import with_go_server
from installs.release_faults import chart
from installs.stand_in_faults import CERTGEN

CHART_THAT_KEEPS_ITS_CA = chart("new-ca-each-upgrade", "good")
CHART_WITH_A_NEW_CA_EACH_TIME = chart("new-ca-each-upgrade", "bad")
# Helm's upgrade would conflict with a Job that also sets the failurePolicy, whether or not there was a rotation.
CERTGEN_JOBS = CERTGEN.edited((", --patch-failure-policy=Fail", ""))
# The server fills the empty Secret that the manifests have.
FILLS_ITS_SECRET = Install("cases/issues-its-own/install.yaml").edited(
    ("verbs: [patch]", "verbs: [get, list, watch, create, update, patch]")
)
# The server creates its Secret, so the pod has to start without one.
CREATES_ITS_SECRET = FILLS_ITS_SECRET.edited(
    ("apiVersion: v1\nkind: Secret\nmetadata: {name: gate-tls, namespace: acme}\n---\n", ""),
    ("{secretName: gate-tls}", "{secretName: gate-tls, optional: true}"),
)
MOUNT_WITH_SUB_PATH = (
    "[{name: tls, mountPath: /tls}]",
    "[{name: tls, mountPath: /tls/tls.crt, subPath: tls.crt}, {name: tls, mountPath: /tls/tls.key, subPath: tls.key}]",
)

# The unit tests replay the recorded timelines of these faults.
BASIC_FAULTS = {
    "never-reloads": Fault(
        "certificate-not-reloaded",
        "warning",
        "rotation",
        with_go_server(CHART_THAT_KEEPS_ITS_CA, "-reload=never"),
        with_go_server(CHART_THAT_KEEPS_ITS_CA, "-reload=exit"),
    ),
    # k8tz/k8tz#1
    "upgrade-not-reloaded": Fault(
        "upgrade-gap",
        "error",
        "upgrade",
        with_go_server(CHART_WITH_A_NEW_CA_EACH_TIME, "-reload=never"),
        with_go_server(CHART_THAT_KEEPS_ITS_CA, "-reload=never"),
    ),
    "sub-path": Fault(
        "certificate-not-reloaded",
        "warning",
        "rotation",
        with_go_server(BASE_INSTALL.edited(MOUNT_WITH_SUB_PATH)),
        with_go_server(BASE_INSTALL),
    ),
}
