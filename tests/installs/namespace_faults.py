"""Installs whose objects get stuck when their namespace is deleted without an uninstall."""

from installs.faults import Fault, add_webhook_field
from installs.release_faults import chart

FINALIZER_IN_THE_NAMESPACE = chart("namespace-deleted-first", namespace="acme")
_LETS_GO = chart("namespace-deleted-first", "good", namespace="acme")
_ELSEWHERE = ("  name: first\n  namespace: acme\n", "  name: first\n  namespace: default\n")
_NO_FINALIZER = ("  finalizers: [acme.example/tidy] # as its operator would add\n", "")
_CHECKS_DELETIONS = FINALIZER_IN_THE_NAMESPACE.edited(_NO_FINALIZER, ("[CREATE, UPDATE]", "[CREATE, DELETE]"))
_SPARE_KUBERNETES = """matchConditions: [{name: a, expression: "request.userInfo.username == 'kubernetes-admin'"}]"""


def _stuck(install, control):
    return Fault("stuck-uninstall", "warning", "namespace-deleted", install, control)


# The unit tests replay the recorded timelines of these faults.
FAULTS = {
    # VictoriaMetrics/helm-charts#2726
    "finalizer-in-the-namespace": _stuck(FINALIZER_IN_THE_NAMESPACE, _LETS_GO),
    "finalizer-elsewhere": _stuck(FINALIZER_IN_THE_NAMESPACE.edited(_ELSEWHERE), (_NO_FINALIZER,)),
    "checks-deletions": _stuck(_CHECKS_DELETIONS, (add_webhook_field(_SPARE_KUBERNETES),)),
}
