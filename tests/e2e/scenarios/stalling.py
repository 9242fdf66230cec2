"""A scenario that freezes its own pods during a webhook call, as an overloaded machine does."""

from pathlib import Path

from hookrace import Choice, scenario
from hookrace.cluster import records
from hookrace.machine import engine

# Only the toy webhook and hookrace's heartbeat have no resource requests. An earlier run's pods may exit meanwhile.
FREEZE_PODS = """
pods=$(find /sys/fs/cgroup/ -path '*besteffort*' -name cgroup.procs -exec cat {} + | sort -u)
kill -STOP $pods || true
(sleep 5; kill -CONT $pods) >/dev/null 2>&1 &
"""


def freeze_the_kept_cluster():
    """The tests run this scenario on the only kept cluster of their own cache. `lab.nodes` needs an exclusive one."""
    (record,) = [record for record in records.all_records() if record.kept]
    engine.named(record.engine).execute(record.nodes[0], FREEZE_PODS)


@scenario("stalling", stalls=Choice("1", "2"), expected_seconds=20)
def stalling(lab, stalls):
    webhook = lab.webhook()
    webhook.entry["timeoutSeconds"] = 3
    lab.install(webhook.objects, "verified")
    run_counter = Path(f"runs-{stalls}")
    with run_counter.open("a") as file:
        file.write("x")
    if len(run_counter.read_text()) <= int(stalls):
        freeze_the_kept_cluster()
    lab.apply(*lab.workload())
