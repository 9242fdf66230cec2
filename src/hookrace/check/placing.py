"""Where each situation of a check runs. A cluster takes longer to boot than most situations take to run."""

from hookrace.definition.scenario import Scenario
from hookrace.kube import dig
from hookrace.scenarios.situations import SKIPPED_WITHOUT, cold_start, uninstall, upgrade
from hookrace.subject.sharing import takes_the_clusters_own_requests
from hookrace.subject.subject import Subject, files_of, installable_of


def why_skipped(situation: Scenario, subject: Subject) -> str | None:
    """As far as the files tell, so that no cluster is booted to find that out."""
    if situation is not upgrade and (why := subject.lacks("webhook")):
        return why
    need = SKIPPED_WITHOUT.get(situation.name)
    return subject.lacks(need) if need else None


def needs_a_cluster_of_its_own(situation: Scenario, subject: Subject) -> bool:
    """Whether a copy of the install on a shared cluster could show less, or other things."""
    if not situation.exclusive or subject.lacks("webhook"):
        return False
    if situation is uninstall and _may_leave_objects_unreadable(subject):
        return True
    for release in (subject, subject.earlier) if situation is upgrade else (subject,):
        install = installable_of(release.with_overrides(repair=False))
        if takes_the_clusters_own_requests(install):
            return True
        # Helm's `lookup`, and a certificate in the files, work only under the install's own names.
        if situation in (cold_start, upgrade, uninstall) and not release.lacks("chart"):
            return True
        if situation in (cold_start, upgrade) and any(each.certificate_source == "static" for each in install.servers):
            return True
    return False


def _may_leave_objects_unreadable(subject: Subject) -> bool:
    """An upgrade that breaks a conversion webhook would then keep every namespace on the cluster from being deleted."""
    has_an_earlier_release = files_of(subject.earlier) is not files_of(subject)
    documents = (*subject.documents, *subject.earlier.documents) if has_an_earlier_release else ()
    return any(dig(each, "spec", "conversion", "webhook") for each in documents)
