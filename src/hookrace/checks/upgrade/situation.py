"""An upgrade from the release that `--from` names. Without that flag, the install is upgraded to itself."""

from hookrace import Lab, Subject
from hookrace.checks.common.durations import rollout_seconds, start_seconds
from hookrace.checks.framework.situations import CHANGED, EMPTY, INSTALLED, situation
from hookrace.core.kube import annotations_of
from hookrace.core.scenario_spec.scenario import State
from hookrace.manifests.pod_templates import is_workload, template_of


def _has_earlier_release(subject: Subject) -> bool:
    return not subject.lacks("earlier-release")


def _starts(subject: Subject) -> State:
    return EMPTY if _has_earlier_release(subject) else INSTALLED


def _leaves(subject: Subject) -> State:
    """One release that was upgraded to itself works as before, so the next release can reuse the cluster."""
    return INSTALLED if subject.focus and not _has_earlier_release(subject) else CHANGED


def _extra_seconds(subject: Subject) -> float:
    if _has_earlier_release(subject):
        return start_seconds(subject) + rollout_seconds(subject)
    return rollout_seconds(subject) if _has_checksum_annotation(subject) else 0


def _has_checksum_annotation(subject: Subject) -> bool:
    """Return True if every upgrade may replace the pods, as the checksum of a generated certificate makes it do."""
    templates = [template_of(obj) for obj in subject.install.objects if is_workload(obj)]
    return any("checksum" in key for template in templates for key in annotations_of(template))


@situation(
    "upgrade",
    order=90,
    starts=_starts,
    leaves=_leaves,
    needs=["installer"],
    seconds=7,
    extra_seconds=_extra_seconds,
    first_start_seconds=start_seconds,
    once_per_release=True,
    runs_without_webhooks=_has_earlier_release,  # It then tests the changes to the CRDs.
)
def upgrade(lab: Lab, subject: Subject) -> None:
    """Install the earlier release, or else this one, store objects, and upgrade under steady requests."""
    release = lab.install(subject.earlier)
    release.wait_out_the_last_sync()
    release.upgrade(subject)
    release.correct_drift()
