"""Freezes every pod of its own while a call is under way, as a machine with far too much to do does."""

from pathlib import Path

from hookrace import Choice, scenario

# The pods without requests, which are the toy and the pulse beside it. An earlier run's may end meanwhile.
FREEZE = """
pods=$(find /sys/fs/cgroup/ -path '*besteffort*' -name cgroup.procs -exec cat {} + | sort -u)
kill -STOP $pods || true
(sleep 5; kill -CONT $pods) >/dev/null 2>&1 &
"""


@scenario("stalling", stalls=Choice("1", "2"), expected_seconds=20)
def stalling(lab, stalls):
    webhook = lab.webhook()
    webhook.entry["timeoutSeconds"] = 3
    lab.install(webhook.objects, "verified")
    runs = Path(f"runs-{stalls}")
    with runs.open("a") as file:
        file.write("x")
    if len(runs.read_text()) <= int(stalls):
        cluster = lab._connection.cluster
        cluster.engine.execute(cluster.control_plane, FREEZE)
    lab.apply(*lab.workload())
