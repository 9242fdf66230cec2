"""When a Job that runs has failed for good, and what one that does not run makes of a finding."""

import pytest
from e2e.faults import document
from unit.checks.test_findings import subject_of, timeline_of

from hookrace.checks.findings import shown_by
from hookrace.core import events
from hookrace.lab.jobs import why_it_keeps_failing


def exits(words, *codes):
    return [
        events.ContainerExited(container="a", exit_code=code, reason="", log=[words], bad=bool(code)) for code in codes
    ]


@pytest.mark.parametrize(
    ("words", "codes", "for_good"),
    [
        ("forbidden", (1, 1), False),
        ("forbidden", (1, 1, 1), True),
        ("forbidden", (1, 1, 1, 0), False),
        ('secrets "a" not found', (1, 1, 1), False),
        ('secrets "a" not found', (1, 1, 1, 1, 1), True),
        ('failed calling webhook "a"', (1, 1, 1, 1, 1), False),
    ],
)
def test_what_may_still_come_gets_more_tries(words, codes, for_good):
    assert why_it_keeps_failing(exits(words, *codes), 3) == (words if for_good else "")


def job_that_may(verb, group, resource):
    rbac = "apiVersion: rbac.authorization.k8s.io/v1"
    return (
        document(
            "apiVersion: batch/v1\nkind: Job\nmetadata: {name: setup, namespace: acme}\n"
            "spec: {template: {spec: {serviceAccountName: setup, restartPolicy: Never, "
            "containers: [{name: it, image: example.invalid/setup:1}]}}}"
        ),
        document(
            f"{rbac}\nkind: ClusterRole\nmetadata: {{name: setup}}\n"
            f"rules: [{{apiGroups: ['{group}'], resources: [{resource}], verbs: [{verb}]}}]"
        ),
        document(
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
def test_an_error_stays_one_and_names_a_job_only_if_that_may_write_what_failed(permission, basis):
    subject = subject_of("widgets.outage", *job_that_may(*permission))
    (found,) = [each for each in shown_by(timeline_of("widgets.outage"), subject) if each.id == "self-deadlock"]
    assert (found.severity, found.basis) == ("error", basis)
    assert ("Job/setup" in found.summary and "--pull" in found.summary) == (basis == "stand-in")
