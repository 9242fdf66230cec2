"""Which requests and exits are held against a pod, and whether a server is really frozen."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from hookrace.analysis.coverage import remarks
from hookrace.analysis.timeline import Timeline
from hookrace.checks.findings.real_servers import last_words, what_to_correct
from hookrace.core import events
from hookrace.core.errors import MachineError
from hookrace.core.kube import ObjectRef
from hookrace.lab.disruptions import hang

SERVER = ObjectRef("apps", "Deployment", "acme", "gate")


def about(pod, t, namespace="acme"):
    return {"subject": f"Pod/{pod}", "namespace": namespace, "t": t}


def created(pod, t, owner="Deployment/gate", namespace="acme"):
    return events.PodCreated(
        component="", account="", mutated=False, missing=None, owner=owner, **about(pod, t, namespace)
    )


def exited(pod, t, namespace="acme"):
    return events.ContainerExited(
        container="main", exit_code=1, reason="Error", log=["no CRD yet"], bad=True, **about(pod, t, namespace)
    )


@pytest.mark.parametrize(("pod", "t", "is_the_cause"), [("new", 5, True), ("old", 2, False), ("new", 7, False)])
def test_only_requests_of_the_pod_that_exited_before_its_exit_explain_it(pod, t, is_the_cause):
    forbidden = events.Asked(verb="get", resource="secrets", name="", within="", code=403, **about(pod, t))
    observed = sorted([created("old", 1), created("new", 4), exited("new", 6), forbidden], key=lambda event: event.t)
    timeline = Timeline([event.as_event() for event in observed])
    before, _, after = last_words(timeline, SERVER)[0].partition("no CRD yet")
    assert ("403" in before, "get secrets (403)" in after) == (False, is_the_cause)
    assert ("Let its service account get secrets" in what_to_correct(timeline, SERVER)) == is_the_cause


REBOOT = events.Action(verb="reboot", t=5)


@pytest.mark.parametrize(
    ("observed", "notes"),
    [
        ([created("a", 1), REBOOT, exited("a", 6)], 0),
        ([created("a", 1), REBOOT, exited("a", 6), exited("a", 7)], 1),
        ([created("a", 1), exited("a", 2), REBOOT], 1),
        ([REBOOT, created("a", 6), exited("a", 7)], 1),
        ([created("a", 1, "Node/control-plane", "kube-system"), exited("a", 2, "kube-system")], 0),
        ([created("a", 1, "Deployment/audit", "kube-system"), exited("a", 2, "kube-system")], 1),
    ],
)
def test_no_note_is_about_an_exit_that_hookrace_caused_or_about_the_control_plane(observed, notes):
    assert len(remarks([SimpleNamespace(timeline=[event.as_event() for event in observed])])) == notes


def hang_on_this_machine(folder, pids, *, on):
    """A script stands in for ctr. Like runc's, it can only list a container's processes."""
    listing = "".join(f"{pid} -\n" for pid in pids)
    (folder / "ctr").write_text(f"#!/bin/sh\n[ $4 = ps ] && printf 'PID INFO\n{listing}'\n")
    (folder / "ctr").chmod(0o755)

    def execute(_node, script):
        environment = {"PATH": f"{folder}:{os.environ['PATH']}"}
        return subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True, check=True).stdout

    state = SimpleNamespace(exclusive=False, cluster=SimpleNamespace(engine=SimpleNamespace(execute=execute)))
    status = {"name": "main", "containerID": "containerd://1", "state": {"running": {"startedAt": "now"}}}
    pod = {"metadata": {"name": "gate"}, "spec": {"nodeName": "node"}, "status": {"containerStatuses": [status]}}
    hang(state, [(SimpleNamespace(real=True, containers=["main"]), pod)], on=on)


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="the script reads Linux's /proc, as on a node")
def test_every_process_of_a_container_is_frozen_and_thawed(tmp_path):
    with subprocess.Popen(["sleep", "60"]) as wrapper, subprocess.Popen(["sleep", "60"]) as server:

        def stopped():
            return ["State:\tT" in Path(f"/proc/{one.pid}/status").read_text() for one in (wrapper, server)]

        try:
            hang_on_this_machine(tmp_path, [wrapper.pid, server.pid], on=True)
            assert stopped() == [True, True]
            hang_on_this_machine(tmp_path, [wrapper.pid, server.pid], on=False)
            assert stopped() == [False, False]
        finally:
            wrapper.kill()
            server.kill()


def test_a_server_that_is_not_seen_to_be_frozen_is_an_error(tmp_path):
    with pytest.raises(MachineError, match="could not freeze the server in pod gate"):
        hang_on_this_machine(tmp_path, [], on=True)
    hang_on_this_machine(tmp_path, [], on=False)
