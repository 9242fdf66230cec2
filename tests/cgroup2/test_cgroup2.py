"""What `make e2e-cgroup2` runs. The machine is emulated and slow, so no test here depends on a short time."""

from functools import partial

import pytest
from e2e.cluster_access import record_named, run_on_control_plane

SLOW_MACHINE_SETTINGS = {"ordering": "register-first", "startup_delay": 20, "cert_lag": 0, "rollout_deadline": 600}


@pytest.fixture
def on_node(hookrace_cluster):
    return partial(run_on_control_plane, record_named(hookrace_cluster.name))


@pytest.mark.hookrace("startup-matrix", failure_policy="Fail", **SLOW_MACHINE_SETTINGS)
def test_a_pod_is_refused_and_then_mutated(outcome):
    assert (outcome.verdict, outcome.cause.id) == ("delayed", "webhook-not-ready")
    assert outcome.admission.rejected > 0
    assert outcome.admission.mutated == 1


@pytest.mark.hookrace("startup-matrix", failure_policy="Ignore", **SLOW_MACHINE_SETTINGS)
def test_a_pod_is_admitted_unmutated(outcome):
    assert (outcome.verdict, outcome.cause.id) == ("degraded", "webhook-not-ready")
    assert (outcome.admission.rejected, outcome.admission.mutated) == (0, 0)


def test_the_node_is_on_cgroup_v2(on_node):
    assert on_node("stat -f -c %T /sys/fs/cgroup").strip() == "cgroup2fs"


def test_each_container_takes_an_inotify_instance(on_node):
    """machine/capacity.py assumes this."""
    count_script = """
    running() { ctr -n k8s.io tasks ls | grep -c RUNNING; }
    # The variants' pods may be stopping, so the count holds only if none has stopped meanwhile.
    while before=$(running); do
      instances=$(for shim in $(pgrep containerd-shim); do ls -l /proc/$shim/fd; done | grep -c inotify)
      [ "$(running)" != "$before" ] || break
    done
    echo $before $instances
    """
    containers, instances = map(int, on_node(count_script).split())
    assert containers >= 10
    assert abs(instances - containers) <= 4  # a container that has just exited may still have its own
