import pytest

from hookrace.core import labels
from hookrace.core.errors import InputError
from hookrace.core.kube import labels_of
from hookrace.install import toy
from hookrace.manifests.pod_templates import pod_spec_of, template_of

PLACEHOLDERS = {"id": "hr1", "namespace": "app", "webhook_namespace": "hooks"}


def test_options_become_flags():
    assert toy.flags(dry_run=True, port=[1, 2], delay=0, quiet=False) == ["--dry-run", "--port=1", "--port=2"]


def test_the_toy_webhook_takes_its_options():
    webhook = toy.webhook(
        PLACEHOLDERS, failure_policy="Ignore", replicas=2, validating=True, startup_delay=7, hang=True
    )
    (server,) = pod_spec_of(webhook.deployment)["containers"]
    assert {"--startup-delay=7", "--hang"} <= set(server["args"])
    assert server["readinessProbe"]["initialDelaySeconds"] == 7
    assert (webhook.entry["failurePolicy"], webhook.deployment["spec"]["replicas"]) == ("Ignore", 2)
    assert webhook.objects[-1]["kind"] == "ValidatingWebhookConfiguration"


@pytest.mark.parametrize(
    ("behaviour", "is_labelled", "has_probe"),
    [("tolerant", True, False), ("needs-injection", True, True), ("creates-pods", False, True)],
)
def test_a_toy_workload_asks_for_injection_unless_it_only_creates_pods(behaviour, is_labelled, has_probe):
    *_, deployment = toy.workload(PLACEHOLDERS, behaviour, "app", labelled=True)
    assert (labels.IDENTITY in labels_of(template_of(deployment))) == is_labelled
    assert ("readinessProbe" in pod_spec_of(deployment)["containers"][0]) == has_probe


def test_a_toy_pod_is_in_the_workloads_namespace():
    metadata = toy.pod(PLACEHOLDERS, "canary", {"a": "b"})["metadata"]
    assert metadata == {"name": "canary", "namespace": "app", "labels": {"app": "canary", "a": "b"}}


def test_an_unknown_behaviour_is_refused():
    with pytest.raises(InputError, match="readiness cannot be 'late'"):
        toy.webhook(PLACEHOLDERS, readiness="late")
    with pytest.raises(InputError, match="no workload 'sleeps'"):
        toy.workload(PLACEHOLDERS, "sleeps", "app", labelled=False)
