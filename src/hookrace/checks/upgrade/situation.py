"""An upgrade from the earlier version that `--from` names. Without `--from`, the same version is applied again."""

from hookrace import Lab, Subject
from hookrace.checks.common.durations import rollout_seconds, start_seconds
from hookrace.checks.framework.situations import CHANGED, EMPTY, INSTALLED, situation
from hookrace.core.kube import annotations_of
from hookrace.core.scenario_spec.scenario import State
from hookrace.manifests.pod_templates import is_workload, template_of


def _has_earlier_version(subject: Subject) -> bool:
    return not subject.lacks("earlier-release")


def _state_before(subject: Subject) -> State:
    return EMPTY if _has_earlier_version(subject) else INSTALLED


def _state_after(subject: Subject) -> State:
    """An upgrade to the same version leaves the install as it was."""
    return CHANGED if _has_earlier_version(subject) else INSTALLED


def _estimate_extra_seconds(subject: Subject) -> float:
    if _has_earlier_version(subject):
        return start_seconds(subject) + rollout_seconds(subject)
    return rollout_seconds(subject) if _has_checksum_annotation(subject) else 0


def _has_checksum_annotation(subject: Subject) -> bool:
    """Return True if a pod template has a checksum annotation.

    If the checksum is of a generated certificate, it changes at every upgrade, so every upgrade replaces the pods.
    """
    templates = [template_of(obj) for obj in subject.install.objects if is_workload(obj)]
    return any("checksum" in key for template in templates for key in annotations_of(template))


@situation(
    "upgrade",
    pass_message="the upgrade succeeds, and the webhooks answer afterwards",
    order=90,
    state_before=_state_before,
    state_after=_state_after,
    needs=["installer"],
    estimated_seconds=7,
    estimate_extra_seconds=_estimate_extra_seconds,
    estimate_install_seconds=start_seconds,
    once_per_release=True,
    runs_without_webhooks=_has_earlier_version,  # With --from, changes to the CRDs are tested even without webhooks.
)
def upgrade(lab: Lab, subject: Subject) -> None:
    """Install the earlier version (--from) or else this version, create objects, and upgrade during test requests."""
    release = lab.install(subject.earlier)
    release.wait_out_the_last_sync()
    release.upgrade(subject)
    release.correct_drift()
