import pytest

from hookrace import Choice, Seconds, scenario


@scenario("slow-webhook", policy=Choice("Fail", "Ignore"), delay=Seconds(5))
def slow_webhook(lab, policy, delay):
    """Register the webhook first, then start it and a workload together."""
    webhook = lab.webhook(failure_policy=policy, startup_delay=delay)
    lab.install([*webhook.objects, *lab.workload()], "register-first")


@pytest.mark.hookrace(slow_webhook)
def test_only_fail_keeps_unmutated_pods_out(outcome):
    strict = outcome.params["policy"] == "Fail"
    assert (outcome.admission.rejected > 0) == strict
    assert outcome.admission.unmutated == (0 if strict else 1)
    assert outcome.restarts == []
    assert outcome.rollout.complete
