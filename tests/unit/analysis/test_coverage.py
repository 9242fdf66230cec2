import pytest
from unit.checks.replay import subject_of, timeline_of, without

from hookrace.analysis.coverage import coverage, details_of_untried_tests, reasons_by_untried_test, remarks
from hookrace.analysis.judge import judge, never_came_up
from hookrace.core import events, phases
from hookrace.core.timeline import Timeline

REBOOT = events.Action(t=5, phase=phases.REBOOT)


def outcome_of(*observed):
    return judge(Timeline.numbered(observed))


def created(t, owner="Deployment/audit", namespace="acme", name="a", lane="install"):
    fields = {"component": "", "account": "", "mutated": False, "missing": None}
    return events.PodCreated(t=t, lane=lane, subject=f"Pod/{name}", namespace=namespace, owner=owner, **fields)


def exited(t, namespace="acme", name="a", lane="install"):
    fields = {"container": "main", "exit_code": 1, "reason": "", "log": [], "bad": True}
    return events.ContainerExited(t=t, lane=lane, subject=f"Pod/{name}", namespace=namespace, **fields)


def test_a_webhook_is_covered_only_if_the_timeline_proves_a_call():
    subject = subject_of("widgets.enforcer")
    covered = coverage([judge(timeline_of("widgets.enforcer"))], subject)
    assert [webhook.name for webhook in covered if not webhook.exercised] == ["never.example.com"]
    unproved = coverage([judge(without("widgets.enforcer", "webhook-exercised"))], subject)
    assert not any(webhook.exercised for webhook in unproved)


def test_a_call_to_the_earlier_release_does_not_count():
    subject = subject_of("careful.drain")
    call = events.WebhookExercised(key=subject.install.webhooks[0].key, label="create a pod")
    earlier, upgrade = events.Action(phase=phases.EARLIER_RELEASE), events.Action(phase=phases.UPGRADE)
    assert not coverage([outcome_of(earlier, call, upgrade)], subject)[0].exercised
    assert coverage([outcome_of(earlier, upgrade, call)], subject)[0].exercised


@pytest.mark.parametrize(
    ("observed", "notes"),
    [
        ([created(1), REBOOT, exited(6)], 0),
        ([created(1), REBOOT, exited(6), exited(7)], 1),
        ([created(1), exited(2), REBOOT], 1),
        ([REBOOT, created(6), exited(7)], 1),
        ([created(1, "Node/control-plane", "kube-system"), exited(2, "kube-system")], 0),
        ([created(1, "Deployment/audit", "kube-system"), exited(2, "kube-system")], 1),
    ],
)
def test_no_note_is_about_an_exit_that_hookrace_caused_or_about_the_control_plane(observed, notes):
    assert len(remarks([outcome_of(*observed)])) == notes


@pytest.mark.parametrize(("lane", "verdict", "notes"), [("install", "healthy", 1), ("webhook", "degraded", 0)])
def test_the_restarts_of_a_workload_that_serves_no_webhook_are_one_note_and_no_verdict(lane, verdict, notes):
    def crashing(name):
        restart = events.ContainerRestarted(
            lane=lane, subject=f"Pod/{name}", namespace="acme", container="main", count=1
        )
        return outcome_of(created(1, name=name, lane=lane), exited(2, name=name, lane=lane), restart)

    outcomes = [crashing("audit-1"), crashing("audit-2")]
    assert ({outcome.verdict for outcome in outcomes}, len(remarks(outcomes))) == ({verdict}, notes)


def test_the_details_of_an_untried_test_are_no_remark():
    outcome = outcome_of(events.NotTried(text="Add --probe.", what="a stored Widget", why="no object could be stored"))
    assert (details_of_untried_tests([outcome, outcome]), remarks([outcome])) == (["Add --probe."], [])


def test_what_was_not_tried_is_listed_once():
    outcome = outcome_of(events.NotTried(what="a stored Widget", why="no object could be stored"))
    assert reasons_by_untried_test([outcome, outcome]) == {"a stored Widget": "no object could be stored"}


@pytest.mark.parametrize(
    ("before", "expected"),
    [([], True), ([events.ReleaseUp()], False), ([events.Action(phase=phases.RESTORE)], False)],
)
def test_an_install_never_came_up_only_if_it_was_installed_in_the_usual_way(before, expected):
    assert never_came_up(outcome_of(*before, events.DeadlineMissed())) == expected
