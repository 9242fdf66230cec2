"""Freezes every pod of its own while a call is under way, as a machine with far too much to do does."""

from pathlib import Path

from hookrace import Choice, scenario
from hookrace.cluster import records
from hookrace.machine import engine

# The pods without requests, which are the toy and the pulse beside it. An earlier run's may end meanwhile.
FREEZE = """
pods=$(find /sys/fs/cgroup/ -path '*besteffort*' -name cgroup.procs -exec cat {} + | sort -u)
kill -STOP $pods || true
(sleep 5; kill -CONT $pods) >/dev/null 2>&1 &
"""


def freeze_the_kept_cluster():
    """The tests run this scenario on the only kept cluster of their own cache. `lab.nodes` needs an exclusive one."""
    (record,) = [record for record in records.every() if record.kept]
    engine.named(record.engine).execute(record.nodes[0], FREEZE)


@scenario("stalling", stalls=Choice("1", "2"), expected_seconds=20)
def stalling(lab, stalls):
    webhook = lab.webhook()
    webhook.entry["timeoutSeconds"] = 3
    lab.install(webhook.objects, "verified")
    runs = Path(f"runs-{stalls}")
    with runs.open("a") as file:
        file.write("x")
    if len(runs.read_text()) <= int(stalls):
        freeze_the_kept_cluster()
    lab.apply(*lab.workload())
