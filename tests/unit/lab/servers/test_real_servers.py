"""What the lab does for servers that run their own images, and for pods that cannot start."""

import pytest
from unit.lab.manifests import gate

from hookrace.core import events
from hookrace.core.errors import MachineError
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.lab.servers.crash_loops import is_crash_looping

OPEN_SOCKET = """
lrwx------ 1 0 0 64 Jan  1 00:00 3 -> socket:[101]
   0: 00000000:{:04X} 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 101 1 0 100 0 0 10 0
"""


def crash(t, last_line, **about):
    return events.ContainerExited(t=t, bad=True, container="main", exit_code=1, reason="", log=[last_line], **about)


def start(t):
    return events.ContainerRestarted(t=t, container="main", count=1)


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([(0, 1, "panic at 12:00"), (10, 11, "panic at 12:10")], False),
        ([(0, 1, "panic at 12:00"), (10, 11, "panic at 12:10"), (30, 31, "panic at 12:30")], True),
        ([(0, 1, "no config"), (10, 11, "no certificate"), (30, 31, "no lease")], False),
        ([(0, 9, "panic"), (20, 29, "panic"), (40, 49, "panic")], False),
        ([(0, 9, "panic"), (20, 29, "panic"), (40, 49, "panic"), (60, 69, "panic")], True),
    ],
)
def test_identical_immediate_crashes_make_a_crash_loop_sooner(runs, expected):
    history = [event for began, ended, line in runs for event in (start(began), crash(ended, line))]
    assert is_crash_looping(history) is expected


def crash_the_server(bench, last_line):
    (pod,) = bench.kubernetes.pods("gate")
    bench.server.set_status(pod, containerStatuses=[{"name": "main", "restartCount": 0, "state": {"waiting": {}}}])
    bench.recorder.add(*(crash(bench.clock.now(), last_line, **events.about(pod)) for _ in range(4)))


def test_a_crash_loop_ends_the_wait_long_before_its_timeout(bench):
    bench.kubernetes.start_seconds["gate"] = None
    bench.clock.call_later(5, lambda: crash_the_server(bench, "panic"))
    with pytest.raises(WaitFailed):
        bench.lab.install(bench.with_real_servers(bench.subject(gate())))
    assert bench.missed_waits == [("ready", "Deployment/gate")]
    assert bench.lab.now < 6


def test_a_crash_of_a_stand_in_is_hookraces_own_fault(bench):
    bench.kubernetes.start_seconds["gate"] = None
    bench.clock.call_later(5, lambda: crash_the_server(bench, 'File "/app/webhook_server/main.py", line 1'))
    with pytest.raises(MachineError):
        bench.lab.install(bench.subject(gate()))


@pytest.mark.parametrize(("lacks_resources", "reason"), [(False, "no-room"), (True, "ready")])
def test_a_pod_that_fits_on_no_node_ends_the_wait_unless_the_machine_is_too_small(bench, lacks_resources, reason):
    def unschedule():
        (pod,) = bench.kubernetes.pods("gate")
        bench.server.update(pod, {"spec": {"nodeName": None}})
        bench.recorder.add(events.PodUnschedulable(message="", lacks_resources=lacks_resources, **events.about(pod)))

    bench.kubernetes.start_seconds["gate"] = None
    bench.clock.call_later(0.1, unschedule)
    with pytest.raises(WaitFailed):
        bench.lab.install(bench.subject(gate()))
    assert bench.missed_waits == [(reason, "Deployment/gate")]


def test_the_open_ports_of_a_slow_server_are_recorded_when_they_change(bench):
    bench.kubernetes.start_seconds["gate"] = 22
    bench.engine.on("/proc/$pid/fd", OPEN_SOCKET.format(9443))
    bench.clock.call_later(12, lambda: bench.engine.on("/proc/$pid/fd", OPEN_SOCKET.format(8443)))
    bench.lab.install(bench.with_real_servers(bench.subject(gate())))
    assert [seen.ports for seen in bench.events(events.PortsSeen)] == [[9443], [8443]]


def test_a_real_servers_shutdown_is_measured_under_steady_requests(bench):
    installed = bench.lab.install(bench.with_real_servers(bench.subject(gate())))
    (pod,) = bench.kubernetes.pods("gate")
    bench.engine.on("date +%s.%N", lambda _: f"{bench.clock.now() + 2} {bench.clock.now() + 3}")
    bench.engine.on("/proc/$pid/fd", OPEN_SOCKET.format(8080))
    # A burst's clients never wait on the clock, unless a request takes time.
    bench.server.before("create", "Pod", lambda _: bench.clock.advance(0.25))
    bench.clock.any_thread_advances = True
    with installed.steady_requests(per_second=1):
        bench.lab.wait_for("ready-and-closed", timeout=600)
        bench.server.update(pod, {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z", "finalizers": ["hold"]}})
        bench.lab.wait_for("server-stopped", timeout=600)
    (stopped,) = bench.events(events.ServerStopped)
    assert stopped.ran - stopped.listened == pytest.approx(1)
