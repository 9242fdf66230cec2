import pytest
from unit.recording.samples import HOOK, NO_ENDPOINTS, audit_entry, configuration, container, pod, terminated
from unit.samples import obj

from hookrace.core import events, labels
from hookrace.core.error_classifier import CallError
from hookrace.core.kube import name_of
from hookrace.recording import cluster_dump
from hookrace.recording.mutation import ExpectedMutators

pytestmark = pytest.mark.usefixtures("fake_clock")
MUTATORS = ExpectedMutators([HOOK], names_with_conditions=[], names_with_stand_ins=[])
CRASHED = pod(containerStatuses=[container(state=terminated())])


class PodsNamed:
    def __init__(self, name):
        self.name = name

    def includes(self, pod):
        return name_of(pod) == self.name


def request(result="admitted", resource="pods", **fields):
    return events.Admission(result=result, verb="create", resource=resource, namespace="app", **fields)


@pytest.mark.parametrize(
    ("candidate", "is_wanted"),
    [
        (pod(), True),
        (pod(namespace="other"), False),
        (pod(metadata={"labels": {labels.MARKER: "x"}}), False),
        (obj("v1", "Namespace", "app"), True),
        (configuration(), True),
        (obj("v1", "Node", "a"), False),
    ],
)
def test_on_a_shared_cluster_a_variant_sees_only_its_own_objects(recorder, candidate, is_wanted):
    assert recorder.wants(candidate) == is_wanted


def test_and_only_its_own_requests(recorder):
    elsewhere = {"resource": "pods", "namespace": "other"}
    assert recorder.wants_request(audit_entry())
    assert recorder.wants_request(audit_entry(agent="hookrace/lab1", objectRef=elsewhere))
    assert not recorder.wants_request(audit_entry(objectRef=elsewhere))


def test_it_keeps_each_object_until_it_is_gone(recorder):
    recorder.record_object_state(pod(), gone=False)
    assert recorder.latest_state(pod()) == pod() and recorder.objects_of_kind() == [pod()]
    recorder.record_object_state(pod(), gone=True)
    assert recorder.latest_state(pod()) is None
    assert [event.kind for event in recorder.recorded_events] == ["pod-created", "pod-deleted"]


def test_what_had_gone_wrong_with_an_inherited_object_is_left_out(recorder):
    recorder.record_object_state(CRASHED, gone=False, is_inherited=True)
    assert recorder.events(events.PodCreated) and not recorder.events(events.ContainerExited)


def test_an_exit_is_recorded_when_its_log_has_been_read(recorder):
    exited = recorder.record_object_state(CRASHED, gone=False, awaits_logs=True)[-1]
    assert recorder.events(events.ContainerExited) == []
    assert recorder.timeline().first(events.ContainerExited).log == []  # it is not lost if the log never comes
    recorder.add_exit(exited, ["no token"])
    assert [event.log for event in recorder.timeline().events(events.ContainerExited)] == [["no token"]]


def test_the_timeline_is_in_the_order_of_time_and_counts_from_zero(recorder):
    recorder.add(events.ApiUp(t=recorder.start_time + 5), events.ApiDown(t=recorder.start_time + 2))
    assert [(event.index, event.t, event.kind) for event in recorder.timeline()] == [
        (0, 2, "api-down"),
        (1, 5, "api-up"),
    ]


def test_the_timeline_has_the_users_own_names(recorder):
    error = NO_ENDPOINTS.replace(HOOK, f"copy-{HOOK}")
    recorder.add(request("refused", error=error, failed_open=["copy-a"]), events.CallsSent(calls={"copy-guard/a": 1}))
    refused, sent = recorder.timeline(lambda text: text.replace("copy-", ""))
    assert (refused.error, refused.failed_open, sent.calls) == (NO_ENDPOINTS, ["a"], {"guard/a": 1})
    assert (
        recorder.to_stored_event(recorder.recorded_events[0], lambda text: text.replace("copy-", ""))
        == refused.to_stored_event()
    )
    assert refused.classified.webhooks == (HOOK,) and refused.call_error is CallError.NO_ENDPOINTS


def test_a_phase_ends_with_its_block_or_else_with_the_timeline(recorder):
    recorder.open_phase("stop", release="gate")
    with recorder.phase("probe"):
        recorder.add(events.ApiDown())
    recorder.add(events.ApiUp())
    timeline = recorder.timeline()
    assert len(timeline.phase("stop").events(events.ApiDown, events.ApiUp)) == 2
    assert [event.kind for event in timeline.phase("probe").events(events.ApiDown, events.ApiUp)] == ["api-down"]
    assert recorder.has_phase("upgrade", "stop") and not recorder.has_phase("upgrade")


def test_the_reason_for_failing_open_reaches_the_timeline_and_changes_no_recorded_event(recorder):
    skipped = request("failed-open", webhook=HOOK)
    recorder.add(skipped)
    recorder.explain_failed_open(skipped, NO_ENDPOINTS)
    assert recorder.timeline()[0].call_error is CallError.NO_ENDPOINTS
    assert recorder.recorded_events[0].error == ""


def test_the_audit_log_tells_which_pod_missed_its_mutation(recorder, fake_clock):
    recorder.expect_pod_mutations([(PodsNamed("early"), MUTATORS), (PodsNamed("late"), MUTATORS)])
    for name, answered in (("early", []), ("unrelated", []), ("late", [HOOK])):
        recorder.add(request(answered=answered, mutated=bool(answered)))
        recorder.record_object_state(pod(name), gone=False)
        fake_clock.advance(1)
    pods = recorder.timeline().events(events.PodCreated)
    assert [(pod.mutated, bool(pod.missing)) for pod in pods] == [(False, True), (False, False), (True, False)]


def test_and_which_write_did(recorder):
    recorder.expect_mutation("ours", MUTATORS)
    recorder.add(
        request("refused", "widgets", audit_id="ours", code=500),
        request(resource="widgets", audit_id="ours", code=201),
        request(resource="widgets", audit_id="another", code=201),
    )
    assert [bool(write.missing) for write in recorder.timeline()] == [False, True, False]


def test_no_pod_misses_a_mutation_if_the_webhook_only_validates(recorder):
    recorder.record_object_state(pod(metadata={"labels": {labels.IDENTITY: "true"}}), gone=False)
    assert recorder.timeline()[0].missing
    recorder.record_object_state(configuration("ValidatingWebhookConfiguration"), gone=False)
    assert not recorder.timeline()[0].missing


def test_a_real_programs_lists_and_failures_are_recorded_once(recorder):
    user = {"username": "system:serviceaccount:guard:sa", "extra": {"authentication.kubernetes.io/pod-name": ["g"]}}
    recorder.accounts_of_real_images.add(user["username"])
    for verb, code in (("list", 200), ("list", 200), ("get", 200), ("get", 403)):
        recorder.record_pod_request(audit_entry("secrets", code, verb=verb, user=user), answered=1)
    recorder.record_pod_request(audit_entry("secrets", 403), answered=1)
    assert [(asked.verb, asked.code) for asked in recorder.recorded_events] == [("list", 200), ("get", 403)]


def test_a_pods_first_sight_of_a_lease_and_its_first_write_are_recorded(recorder):
    user = {"username": "system:serviceaccount:guard:sa", "extra": {"authentication.kubernetes.io/pod-name": ["g"]}}
    recorder.accounts_of_real_images.add(user["username"])
    requests = (("get", 404), ("create", 409), ("get", 200), ("update", 403), ("update", 200), ("update", 200))
    for second, (verb, code) in enumerate(requests):
        recorder.record_pod_request(audit_entry("leases", code, verb=verb, user=user), answered=second)
    recorded = recorder.events(events.LeaseRequest)
    assert [(request.t, request.is_acquired) for request in recorded] == [(1, False), (4, True)]


def test_a_wait_for_a_change_ends_with_the_next_event(recorder, fake_clock):
    fake_clock.call_later(3, lambda: recorder.add(events.ApiUp()))
    recorder.wait_for_change(recorder.change_count, 60)
    assert fake_clock.elapsed == 3


def test_a_secret_stays_private_after_it_is_deleted_and_is_in_no_saved_file(recorder):
    secret = obj("v1", "Secret", "a", "app", stringData={"password": "zq7xKmarker"})
    recorder.record_object_state(secret, gone=False)
    assert "zq7xKmarker" not in str(cluster_dump.files(recorder))
    recorder.record_object_state(secret, gone=True)
    assert "zq7xKmarker" in cluster_dump.private_values(recorder).values
