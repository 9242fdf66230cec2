"""An error says so if a Job that did not run may write the object that failed."""

import pytest
from installs.faults import add_document
from unit.checks.replay import found_in, only_finding, subject_of, timeline_of

from hookrace.core import events, phases


def job_that_may(verb, group, resource):
    rbac = "apiVersion: rbac.authorization.k8s.io/v1"
    return (
        add_document(
            "apiVersion: batch/v1\nkind: Job\nmetadata: {name: setup, namespace: acme}\n"
            "spec: {template: {spec: {serviceAccountName: setup, restartPolicy: Never, "
            "containers: [{name: it, image: example.invalid/setup:1}]}}}"
        ),
        add_document(
            f"{rbac}\nkind: ClusterRole\nmetadata: {{name: setup}}\n"
            f"rules: [{{apiGroups: ['{group}'], resources: [{resource}], verbs: [{verb}]}}]"
        ),
        add_document(
            f"{rbac}\nkind: ClusterRoleBinding\nmetadata: {{name: setup}}\n"
            "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: setup}\n"
            "subjects: [{kind: ServiceAccount, name: setup, namespace: acme}]"
        ),
    )


@pytest.mark.parametrize(
    ("permission", "basis"),
    [
        (("patch", "", "namespaces"), "stand-in"),
        (("update", "admissionregistration.k8s.io", "mutatingwebhookconfigurations"), "stand-in"),
        (("update", "admissionregistration.k8s.io", "validatingwebhookconfigurations"), "observed"),
        (("get", "", "namespaces"), "observed"),
        (("create", "", "events"), "observed"),
    ],
)
def test_an_error_stays_one_and_depends_on_a_job_only_if_that_may_write_what_failed(permission, basis):
    subject = subject_of("widgets.outage", *job_that_may(*permission))
    finding = only_finding(found_in(timeline_of("widgets.outage"), subject), "self-deadlock")
    assert (finding.severity, finding.basis, bool(finding.assumption)) == ("error", basis, basis == "stand-in")


def test_a_warning_does_not_depend_on_a_job():
    subject = subject_of("widgets.outage", *job_that_may("patch", "", "namespaces"))
    timeline = [events.Action(t=0, phase=phases.RESTORE), *timeline_of("widgets.outage")]
    finding = only_finding(found_in(timeline, subject), "self-deadlock")
    assert (finding.severity, finding.basis) == ("warning", "observed")
