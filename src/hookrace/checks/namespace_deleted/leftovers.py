"""Reports what the webhook configurations refuse after their servers' namespace has been deleted."""

from collections.abc import Iterator

from hookrace.checks.common.refused_probes import probe_labels, refused_probes_by_server
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.checks.namespace_deleted.deletion import deletable_namespaces
from hookrace.checks.namespace_deleted.events import PHASE
from hookrace.checks.namespace_deleted.recovery import recovery_advice
from hookrace.core.events import ProbeSent


def webhooks_without_a_namespace(evidence: Evidence) -> Iterator[Problem]:
    """Yield info, because Kubernetes leaves every cluster-scoped configuration behind, whatever the install does."""
    namespaces = deletable_namespaces(evidence.servers)
    deleted = [server for server in evidence.servers if server.namespace in namespaces]
    sent = evidence.events_since(PHASE, ProbeSent)
    for refused in refused_probes_by_server(evidence, sent, deleted, "own", "system", "bystander"):
        if refused.server and refused.server in deleted:
            yield Problem(
                evidence.locate_at_configuration(refused.webhooks),
                f"After `kubectl delete namespace {refused.server.namespace}`, this webhook stays registered without "
                f"a server, and rejects these requests: {probe_labels(refused.events)}.",
                f"Tell your users to uninstall before they delete the namespace. {recovery_advice(refused.webhooks)}",
                refused.events[:3],
                severity="info",
                key_detail="namespace-deleted",
            )
