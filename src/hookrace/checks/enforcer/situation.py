"""AKS's admissions enforcer, which edits the namespaceSelector of every webhook."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import with_fast_start
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "enforcer",
    order=80,
    starts=INSTALLED,
    needs=["admission-webhook", "installer"],
    seconds=1,
    implied_platform="aks",
    exclusive=False,
)
def enforcer(lab: Lab, subject: Subject) -> None:
    """Let the stand-in for AKS's enforcer edit the configurations, and then apply them again."""
    release = lab.install(with_fast_start(subject))
    lab.wait_until(lab.start_enforcer().is_satisfied, "the enforcer", timeout=30)
    release.apply_configurations_again()
    release.correct_drift()
