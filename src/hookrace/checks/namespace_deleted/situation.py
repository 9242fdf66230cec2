"""The removal of a product with `kubectl delete namespace`."""

from hookrace import Lab, Subject
from hookrace.checks.common.durations import stop_seconds
from hookrace.checks.common.install_steps import without_startup_delay
from hookrace.checks.framework.situations import INSTALLED, situation
from hookrace.checks.namespace_deleted.deletion import NamespaceDeletion, deletable_namespaces
from hookrace.checks.namespace_deleted.events import PHASE
from hookrace.checks.namespace_deleted.finalizers import FinalizerRemoval
from hookrace.checks.namespace_deleted.stored_objects import store_objects


def _why_nothing_can_be_deleted(subject: Subject) -> str | None:
    if deletable_namespaces(subject.install.servers):
        return None
    return "no server of the install runs in a namespace that can be deleted"


@situation(
    "namespace-deleted",
    pass_message="objects can still be deleted without the servers' namespace",
    order=105,
    state_before=INSTALLED,
    skip_reason=_why_nothing_can_be_deleted,
    estimated_seconds=14,
    estimate_extra_seconds=stop_seconds,
)
def namespace_deleted(lab: Lab, subject: Subject) -> None:
    """Create objects, delete the servers' namespace without an uninstall, and remove the remaining finalizers."""
    if reason := _why_nothing_can_be_deleted(subject):  # Checked again because `hookrace run` ignores `skip_reason`.
        lab.skip(reason)
    release = lab.install(without_startup_delay(subject))
    internals = release.internals
    namespaces = deletable_namespaces(internals.deployed_version.servers.all)
    finalizers = FinalizerRemoval(internals, store_objects(internals, namespaces[0]))
    deletion = NamespaceDeletion(internals, namespaces, finalizers)
    with lab.phase(PHASE):
        if refusal := deletion.begin():
            lab.skip(f"the namespace cannot be deleted: {refusal}")
        deletion.wait_until_gone_or_stuck()
        release.probe()
        finalizers.delete_objects_outside(namespaces)
