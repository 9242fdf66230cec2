"""hookrace freezes every process of a hanging server, and does not report container exits that it caused itself."""

from pathlib import Path

import pytest
from e2e.check_command import check_one
from e2e.outcome_queries import events
from installs import images, real_server_faults
from installs.inputs import Install, Run

from hookrace import scenario
from hookrace.machine import private_podman

# The official node images have runc, which signals only PID 1. The local image has crun, which signals every process.
REPLACE_LIBSECCOMP = "cat > /usr/lib/new && mv /usr/lib/new /usr/lib/*/libseccomp.so.2"
USE_RUNC = """
cat > /usr/local/bin/real-runc
chmod +x /usr/local/bin/real-runc
/usr/local/bin/real-runc --version
sed -i 's|/usr/bin/crun|/usr/local/bin/real-runc|' /etc/containerd/config.toml
systemctl restart containerd
"""


@scenario("hang-behind-a-wrapper", exclusive=True, expected_seconds=30)
def hang_behind_a_wrapper(lab):
    (node,) = lab.nodes
    node.run(REPLACE_LIBSECCOMP, (private_podman.packages() / "lib/libseccomp.so.2").read_bytes())
    node.run(USE_RUNC, (private_podman.packages() / "bin/runc").read_bytes())
    install = real_server_faults.TAGGER_THAT_FAILS_CLOSED.with_images(images.behind_a_wrapper)
    app = lab.install(install.read(Path(images.FOLDER) / "wrapped"))
    assert "tagger" in node.run("cat /run/containerd/runc/k8s.io/*/state.json")  # crun writes no such file

    def refused():
        return any(probe.data["refused_by"] for probe in app.probe())

    before = refused()
    with app.hanging():
        during = refused()
    assert (before, during, refused()) == (False, True, False)


@pytest.mark.hookrace(hang_behind_a_wrapper)
def test_a_server_that_is_not_pid_1_is_frozen_under_runc_and_answers_afterwards(outcome):
    assert outcome.verdict not in ("error", "stuck"), outcome.cause
    assert any(event.data["refused_by"] for event in events(outcome, "probe"))


def test_a_restart_of_the_cluster_leaves_no_note_on_the_exits_that_it_caused(tmp_path):
    run = Run(Install("../faults/servers/node-notes/install.yaml", options={"namespace": "stamp"}), "restart")
    checked = check_one(run, tmp_path, "notes")
    (variant,) = checked.variants
    assert any(event.bad and event.lane == "install" for event in events(variant, "container-exited"))
    assert [note for note in checked.check.notes if "exits with" in note] == []
