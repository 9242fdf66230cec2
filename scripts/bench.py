"""Measures the targets in docs/performance.md. Name some measures to run only those. Needs the machine to itself."""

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
import bench_fixes
import yaml
from measuring import HOOKRACE, OUT, Row, Run, at_most, busy_core, timed, warm_cluster

from hookrace.cluster import create, kind, kind_config, records
from hookrace.cluster.settings import Settings
from hookrace.core.kube import has_condition, reference
from hookrace.core.polling import poll
from hookrace.machine import binaries, engine, node_image, pod_image, shell

INSTALL = Path("tests/installs/manifests/tagger.yaml")


def hookrace(name: str, *arguments: str) -> Run:
    return timed(name, [*HOOKRACE, "run", "startup-matrix", *arguments])


@cache
def on_warm_cluster(name: str, *arguments: str) -> Run:
    with warm_cluster():
        return hookrace(name, *arguments)


def matrix() -> Iterator[Row]:
    whole = on_warm_cluster("matrix")
    slowest = max(whole.result.variants, key=lambda each: each.seconds)
    alone = on_warm_cluster("alone", *(f"--set={name}={value}" for name, value in slowest.params.items()))
    yield at_most("matrix / slowest alone", whole.seconds, alone.seconds, 1.1)
    overhead = alone.seconds - alone.result.variants[0].seconds
    yield "overhead of one variant <= 2 s", f"{overhead:.2f} s", overhead <= 2


def install() -> Iterator[Row]:
    given = (f"--install={INSTALL}", "--set=startup_delay=10", "--set=cert_lag=0")
    eight = on_warm_cluster("install", *given)
    slowest = max(eight.result.variants, key=lambda each: each.seconds)
    narrowed = (f"--set={name}={slowest.params[name]}" for name in ("failure_policy", "ordering"))
    alone = on_warm_cluster("install-alone", *given, *narrowed)
    ran = len(eight.result.variants) == 8 and all(each.verdict != "error" for each in eight.result.variants)
    measure, found, met = at_most("8 variants of an install / slowest alone", eight.seconds, alone.seconds, 2)
    yield measure, found, ran and met


def scale() -> Iterator[Row]:
    ten, once = on_warm_cluster("repeats", "--repeat=10"), on_warm_cluster("matrix")
    yield at_most("--repeat 10 / once", ten.seconds, once.seconds, 10)
    yield "its memory < 300 MB", f"{ten.megabytes:.0f} MB", ten.megabytes < 300


def verdicts() -> Iterator[Row]:
    idle = on_warm_cluster("repeats", "--repeat=10")
    with warm_cluster(), busy_core():
        busy = hookrace("repeats-busy", "--repeat=10")
    outcomes, seen = idle.result.variants + busy.result.variants, defaultdict(set)
    for outcome in outcomes:
        seen[str(outcome.params)].add(outcome.verdict)
    unsteady, errors = sum(len(each) > 1 for each in seen.values()), sum(each.verdict == "error" for each in outcomes)
    found = f"{len(outcomes)} runs, {unsteady} variants differ, {errors} errors"
    yield "20 repeats, 10 with a busy core: same verdicts", found, (len(outcomes), unsteady, errors) == (640, 0, 0)


def _ours() -> float:
    began = time.monotonic()
    cluster = create.create(Settings())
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


def _plain() -> float:
    """kind's own two commands on the same image, which runs no pod. The network is internal here too."""
    runtime, settings = engine.find(), Settings()
    image, program = node_image.ensure(runtime, settings.kubernetes, None), binaries.find("kind", settings.kubernetes)
    record = records.Record.new(runtime.choice, 0, "")
    with record.hold():
        try:
            record.save()
            runtime.create_network(record.name)
            patches = [yaml.safe_dump(kind_config.for_image(image.etcd_tag))]
            plain = {"networking": {"disableDefaultCNI": True}, "kubeadmConfigPatches": patches}
            (record.folder / "kind.yaml").write_text(
                yaml.safe_dump({"apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster", **plain})
            )
            env, own = (
                kind.environment(runtime, record.folder),
                [f"--name={record.name}", f"--kubeconfig={record.kubeconfig}"],
            )
            began = time.monotonic()
            shell.run(
                [program, "create", "cluster", *own, f"--image={image.name}", f"--config={record.folder}/kind.yaml"],
                env=env,
            )
            shell.run([program, "delete", "cluster", *own], env=env)
            return time.monotonic() - began
        finally:
            record.remove()


def lifecycle() -> Iterator[Row]:
    _ours()  # fills the cache
    ours, plain = map(statistics.median, zip(*[(_ours(), _plain()) for _ in range(3)], strict=True))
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
    each.__name__: each for each in (plugin, lifecycle, matrix, install, scale, verdicts, bench_fixes.fixes)
}


def main(folder: str, names: list[str]) -> int:
    of_check = {name: partial(each, Path(folder)) for name, each in bench_check.MEASURES.items()}
    if unknown := set(names) - MEASURES.keys() - of_check.keys():
        sys.exit(f"There is no measure {unknown.pop()}. Accepted: {', '.join([*MEASURES, *of_check])}.")
    if not all(Path(folder, each).exists() for each in bench_check.INSTALLS):
        need = f"The measures of `check` need DIR=folder, with {', '.join(bench_check.INSTALLS)} in it."
        if folder or of_check.keys() & names:
            sys.exit(need)
        print(f"{need} They are left out.")
        of_check = {}
    measures: dict[str, Callable[[], Iterator[Row]]] = {**MEASURES, **of_check}
    if records.every():
        sys.exit("Another cluster of hookrace's would disturb the figures. Run `make down` first.")
    OUT.mkdir(parents=True, exist_ok=True)
    missed = False
    for name in names or measures:
        print(f"... {name}", flush=True)
        for measure, found, met in measures[name]():
            print(f"{'met' if met else 'MISSED':7}{measure:56}{found}", flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
