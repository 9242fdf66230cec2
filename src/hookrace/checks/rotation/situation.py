"""The renewal of a server's certificate by cert-manager."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import install_or_skip, without_startup_delay
from hookrace.checks.framework.situations import INSTALLED, situation

# How long test requests continue after each renewal.
_OBSERVE_SECONDS = 5


@situation(
    "rotation",
    pass_message="the servers keep answering while their certificate is renewed",
    order=30,
    state_before=INSTALLED,
    state_after=INSTALLED,
    needs=["renewal"],
    estimated_seconds=11,
    exclusive=False,
)
def rotation(lab: Lab, subject: Subject) -> None:
    """Renew the certificate as the install's Issuer would, while sending test requests continuously."""
    if reason := subject.lacks("renewal"):  # Checked again here because `hookrace run` ignores `needs`.
        lab.skip(reason)
    release = install_or_skip(lab, without_startup_delay(subject))
    release.wait_out_the_last_sync()
    with release.steady_requests():
        release.renew_certificates()
        lab.refresh_mounts()
        lab.observe(_OBSERVE_SECONDS)
        has_self_signed_certificate = not subject.lacks("self-signed")
        if has_self_signed_certificate:
            # cert-manager before 1.19 drops the old CA from the caBundle at once.
            release.renew_certificates(merged_bundles=False)
            lab.observe(_OBSERVE_SECONDS)
    lab.refresh_mounts()
