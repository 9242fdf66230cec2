"""AKS's admissions enforcer, which edits the namespaceSelector of every webhook."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import without_startup_delay
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "enforcer",
    pass_message="the edits of AKS's admissions enforcer do not break the next apply",
    order=80,
    state_before=INSTALLED,
    needs=["admission-webhook", "installer"],
    estimated_seconds=1,
    platforms=["aks"],
    implied_platform="aks",
    exclusive=False,
)
def enforcer(lab: Lab, subject: Subject) -> None:
    """Edit the webhook configurations as the AKS admissions enforcer does, and then apply the manifests again."""
    release = lab.install(without_startup_delay(subject))
    lab.wait_until(lab.start_enforcer().is_satisfied, "the enforcer", timeout=30)
    release.apply_configurations_again()
    release.correct_drift()
