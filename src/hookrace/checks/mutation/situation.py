"""What real mutating webhooks do to a pod that has recent fields, and to a pod that they have already changed."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import install_or_skip
from hookrace.checks.framework.situations import INSTALLED, situation
from hookrace.checks.mutation.pod_copies import send_a_copy
from hookrace.checks.mutation.recent_fields import send_with_recent_fields
from hookrace.checks.mutation.sample_pods import admit, pods_for_real_mutating_webhooks, why_no_pod_is_mutated


@situation(
    "mutation",
    pass_message="pods keep their fields, and a mutated pod is admitted again unchanged",
    order=15,
    state_before=INSTALLED,
    state_after=INSTALLED,
    skip_reason=why_no_pod_is_mutated,
    estimated_seconds=2,
)
def mutation(lab: Lab, subject: Subject) -> None:
    """Send real mutating webhooks a pod with fields of recent Kubernetes versions, and a pod that they have changed."""
    if reason := why_no_pod_is_mutated(subject):  # Checked again here because `hookrace run` ignores `skip_reason`.
        lab.skip(reason)
    install_or_skip(lab, subject)
    was_any_mutated = False
    for number, pod in enumerate(pods_for_real_mutating_webhooks(subject), 1):
        original = admit(lab, pod, f"hookrace-original-{number}")
        if original.reply.obj and original.mutated_by:
            was_any_mutated = True
            send_a_copy(lab, original.reply.obj, original.mutated_by, f"hookrace-copy-{number}")
        send_with_recent_fields(lab, pod, f"hookrace-recent-{number}")
    if not was_any_mutated and not lab.events("pod-fields-dropped"):
        lab.skip("no webhook changed a test pod. Give a pod that your webhook changes with --probe")
