from types import SimpleNamespace

import pytest

from hookrace.lab.crd_finalizer_nudger import Reminder


def crd(name, reason="InstanceDeletionPending", strategy="None"):
    deleted = {"deletionTimestamp": "2026-01-01T00:00:00Z"} if reason else {}
    status = {"conditions": [{"type": "Terminating", "reason": reason}]}
    return {"metadata": {"name": name, **deleted}, "spec": {"conversion": {"strategy": strategy}}, "status": status}


def reminded(crds_by_second):
    now, touched = [0], []
    state = SimpleNamespace(
        recorder=SimpleNamespace(every=lambda _: crds_by_second[now[0]]), api=SimpleNamespace(find=lambda obj: obj)
    )
    writer = SimpleNamespace(touch=lambda crds: touched.extend((now[0], each["metadata"]["name"]) for each in crds))
    reminder = Reminder(state, writer, lambda: now[0])
    for now[0] in crds_by_second:
        reminder()
    return touched


def test_a_crd_that_stays_while_it_is_deleted_is_touched_again_and_again():
    assert reminded({second: [crd("a"), crd("kept", None)] for second in range(20)}) == [(9, "a"), (18, "a")]


def test_none_is_touched_while_others_still_go():
    crds = [crd(name) for name in "abcd"]
    assert reminded({second: crds[second // 5 :] for second in range(20)}) == []


@pytest.mark.parametrize(("reason", "touches"), [("InstanceDeletionPending", 1), ("InstanceDeletionInProgress", 0)])
def test_one_with_a_conversion_webhook_is_left_alone_once_its_controller_has_begun(reason, touches):
    assert len(reminded({second: [crd("a", reason, "Webhook")] for second in range(12)})) == touches
