"""A node or an API server that dies. These tests destroy the kept cluster, so they run after those that share it."""

import pytest
from e2e.machine import ENDLESS_SCENARIO, wait_for

from hookrace import HookraceError
from hookrace.machine import local_image, pins

FREEZE_API_SERVER = """
for task in $(ctr -n k8s.io containers ls -q 'labels."io.kubernetes.container.name"==kube-apiserver'); do
  ctr -n k8s.io tasks kill -s {} $task
done
"""


@pytest.mark.parametrize("fault", [pytest.param("api-server-hangs", marks=pytest.mark.long), "node-dies"])
def test_a_dead_cluster_is_an_error_and_never_a_verdict(machine, fault):
    node = f"{machine.ensure_kept_cluster()}-control-plane"
    run = machine.hookrace("run", *ENDLESS_SCENARIO).wait_for_output("Running 2 variants")
    wait_for(lambda: len(machine.live_names("namespaces")) == 4)
    with machine.engine() as runtime:
        if fault == "node-dies":
            runtime.run("kill", node)
        else:
            runtime.execute(node, FREEZE_API_SERVER.format("SIGSTOP"))
        run.expect_exit(3, seconds=100)  # before the variants' own deadline
        if fault != "node-dies":
            runtime.execute(node, FREEZE_API_SERVER.format("SIGCONT"))
    assert [(outcome.verdict, outcome.cause.id) for outcome in run.result.variants] == [("error", "harness-error")] * 2
    assert list(run.out.glob("variants/*/node-*.log"))


def test_down_removes_only_hookraces_own_containers(machine):
    kept = machine.ensure_kept_cluster()
    with machine.engine() as runtime:
        image = runtime.run("inspect", "-f", "{{.Config.Image}}", f"{kept}-control-plane").strip()
        lookalike = f"{kept}-of-someone-else"
        runtime.run(
            "create", "--name", lookalike, "--network=none", f"--label=io.x-k8s.kind.cluster={lookalike}", image
        )
        try:
            machine.hookrace("down").expect_exit(0)
            assert machine.leftovers_of(kept) == []
            assert runtime.containers_of(lookalike) == [lookalike]
        finally:
            runtime.run("rm", "-f", "-v", lookalike)


@pytest.mark.long
def test_the_private_engines_images_are_repaired_like_the_rest_of_the_cache(machine):
    machine.hookrace("down").expect_exit(0)  # an image that a cluster runs on cannot be replaced
    with machine.engine() as runtime:
        if runtime.choice != "private":
            pytest.skip(f"{runtime.choice} keeps its images outside the cache")
        image = local_image.ensure(runtime, pins.DEFAULT_KUBERNETES)
        (runtime.unpacked_image_folder(image) / "usr/bin/kubelet").write_text("damaged")
        local_image.ensure(runtime, pins.DEFAULT_KUBERNETES)
        assert (runtime.unpacked_image_folder(image) / "usr/bin/kubelet").read_bytes().startswith(b"\x7fELF")

        (machine.cache / "podman/storage/overlay-images/images.json").write_text("{")
        with pytest.raises(HookraceError):
            runtime.run("images")
        runtime.discard_damaged_image(image)
        assert runtime.run("images", "-q") == ""
