"""Measures the figures in docs/benchmarks.md, or only the named measures. Run nothing else on the machine."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import bench_check
import bench_dry_run
import bench_fixes
import bench_interfaces
import yaml
from measuring import HOOKRACE, OUT, Row, Run, at_most, busy_core, timed, warm_cluster

from hookrace.cluster import create, kind, kind_config, records
from hookrace.cluster.settings import ClusterSettings
from hookrace.core.kube import has_condition, reference
from hookrace.core.polling import poll
from hookrace.machine import binaries, engine, node_image, pod_image, shell

INSTALL = Path("tests/installs/manifests/tagger.yaml")


def run_matrix(name: str, *arguments: str) -> Run:
    return timed(name, [*HOOKRACE, "run", "startup-matrix", *arguments])


@cache
def on_warm_cluster(name: str, *arguments: str) -> Run:
    with warm_cluster():
        return run_matrix(name, *arguments)


def matrix() -> Iterator[Row]:
    whole = on_warm_cluster("matrix")
    slowest = max(whole.result.variants, key=lambda outcome: outcome.seconds)
    alone = on_warm_cluster("alone", *(f"--set={name}={value}" for name, value in slowest.params.items()))
    yield at_most("matrix / slowest alone", whole.seconds, alone.seconds, 1.05)
    overhead = alone.seconds - alone.result.variants[0].seconds
    yield "overhead of one variant <= 2 s", f"{overhead:.2f} s", overhead <= 2


def install() -> Iterator[Row]:
    install_flags = (f"--install={INSTALL}", "--set=startup_delay=10", "--set=cert_lag=0")
    eight = on_warm_cluster("install", *install_flags)
    slowest = max(eight.result.variants, key=lambda outcome: outcome.seconds)
    narrowed = (f"--set={name}={slowest.params[name]}" for name in ("failure_policy", "ordering"))
    alone = on_warm_cluster("install-alone", *install_flags, *narrowed)
    all_ran = len(eight.result.variants) == 8 and all(outcome.verdict != "error" for outcome in eight.result.variants)
    measure, figures, met = at_most("8 variants of an install / slowest alone", eight.seconds, alone.seconds, 2)
    yield measure, figures, all_ran and met


def scale() -> Iterator[Row]:
    ten, once = on_warm_cluster("repeats", "--repeat=10"), on_warm_cluster("matrix")
    yield at_most("--repeat 10 / once", ten.seconds, once.seconds, 10)
    yield "its memory < 300 MB", f"{ten.megabytes:.0f} MB", ten.megabytes < 300


def verdicts() -> Iterator[Row]:
    idle = on_warm_cluster("repeats", "--repeat=10")
    with warm_cluster(), busy_core():
        busy = run_matrix("repeats-busy", "--repeat=10")
    outcomes, verdicts_by_params = idle.result.variants + busy.result.variants, defaultdict(set)
    for outcome in outcomes:
        verdicts_by_params[str(outcome.params)].add(outcome.verdict)
    unstable, errors = (
        sum(len(seen) > 1 for seen in verdicts_by_params.values()),
        sum(outcome.verdict == "error" for outcome in outcomes),
    )
    figures = f"{len(outcomes)} runs, {unstable} variants differ, {errors} errors"
    yield "20 repeats, 10 with a busy core: same verdicts", figures, (len(outcomes), unstable, errors) == (640, 0, 0)


def _hookrace_lifecycle_seconds() -> float:
    began = time.monotonic()
    cluster = create.create(ClusterSettings())
    try:
        container = {
            "name": "app",
            "image": pod_image.name(),
            "command": ["python3", "-m", "webhook_server", "tolerant"],
        }
        pod = reference("v1", "Pod", "first", "default") | {"spec": {"containers": [container]}}
        poll(lambda: cluster.api.find(reference("v1", "ServiceAccount", "default", "default")), "the account", 60)
        cluster.api.create(pod)
        poll(lambda: has_condition(cluster.api.get(pod), "Ready"), "the first pod", 60)
    finally:
        cluster.remove()
    return time.monotonic() - began


def _plain_kind_lifecycle_seconds() -> float:
    """Time `kind create cluster` and `kind delete cluster` on the same image and an internal network, with no pod."""
    runtime, settings = engine.find(), ClusterSettings()
    image, program = (
        node_image.ensure(runtime, settings.kubernetes_version, None),
        binaries.find("kind", settings.kubernetes_version),
    )
    record = records.ClusterRecord.new(runtime.choice, 0, "")
    with record.lock_as_in_use():
        try:
            record.save()
            runtime.create_network(record.name)
            patches = [yaml.safe_dump(kind_config.etcd_image_patch(image.etcd_tag))]
            plain = {"networking": {"disableDefaultCNI": True}, "kubeadmConfigPatches": patches}
            (record.folder / "kind.yaml").write_text(
                yaml.safe_dump({"apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster", **plain})
            )
            env, cluster_flags = (
                kind.environment(runtime, record.folder),
                [f"--name={record.name}", f"--kubeconfig={record.kubeconfig}"],
            )
            began = time.monotonic()
            shell.run(
                [
                    program,
                    "create",
                    "cluster",
                    *cluster_flags,
                    f"--image={image.name}",
                    f"--config={record.folder}/kind.yaml",
                ],
                env=env,
            )
            shell.run([program, "delete", "cluster", *cluster_flags], env=env)
            return time.monotonic() - began
        finally:
            record.remove()


def lifecycle() -> Iterator[Row]:
    _hookrace_lifecycle_seconds()  # fills the cache
    ours, plain = map(
        statistics.median,
        zip(*[(_hookrace_lifecycle_seconds(), _plain_kind_lifecycle_seconds()) for _ in range(3)], strict=True),
    )
    yield at_most("create, first pod, delete / plain kind", ours, plain, 0.7)


def plugin() -> Iterator[Row]:
    def pytest_seconds(folder: str, *options: str) -> float:
        began = time.monotonic()
        subprocess.run([sys.executable, "-m", "pytest", "-q", *options], cwd=folder, capture_output=True, check=True)
        return time.monotonic() - began

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_plain.py").write_text("def test_plain(): assert 1 + 1 == 2")
        extra = statistics.median(
            pytest_seconds(folder) - pytest_seconds(folder, "-p", "no:hookrace") for _ in range(15)
        )
    yield "loading the plugin < 50 ms", f"{extra * 1000:.0f} ms", extra < 0.05


MEASURES: dict[str, Callable[[], Iterator[Row]]] = {
    measure.__name__: measure
    for measure in (
        plugin,
        lifecycle,
        matrix,
        install,
        scale,
        verdicts,
        bench_fixes.fixes,
        bench_dry_run.dry_run,
        bench_interfaces.interfaces,
    )
}


def main(folder: str, names: list[str]) -> int:
    check_measures = {name: partial(measure, Path(folder)) for name, measure in bench_check.MEASURES.items()}
    if unknown := set(names) - MEASURES.keys() - check_measures.keys():
        sys.exit(f"There is no measure {unknown.pop()}. Accepted: {', '.join([*MEASURES, *check_measures])}.")
    if not all(Path(folder, name).exists() for name in bench_check.INSTALLS):
        requirement = f"The measures of `check` need DIR=folder, with {', '.join(bench_check.INSTALLS)} in it."
        if folder or check_measures.keys() & names:
            sys.exit(requirement)
        print(f"{requirement} They are left out.")
        check_measures = {}
    measures: dict[str, Callable[[], Iterator[Row]]] = {**MEASURES, **check_measures}
    if records.all_records():
        sys.exit("Another cluster of hookrace's would disturb the figures. Run `make down` first.")
    OUT.mkdir(parents=True, exist_ok=True)
    missed = False
    for name in names or measures:
        print(f"... {name}", flush=True)
        for measure, figures, met in measures[name]():
            print(f"{'met' if met else 'MISSED':7}{measure:56}{figures}", flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
