"""Measures the speed and repeatability of `hookrace check`, on public installs and against the last release."""

import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path

from corpus import namespace_for
from measuring import HOOKRACE, OUT, Row, Run, at_most, busy_core, processor_seconds, timed

from hookrace.machine import cache as user_cache

RELEASE = "b3cb331"
METALLB, KUBEBUILDER, K8TZ, KUEUE = "metallb.yaml", "kubebuilder-project-v4.yaml", "charts/k8tz", "charts/kueue"
PLAIN_MANIFESTS, CHARTS = ("cert-manager.yaml", METALLB, KUBEBUILDER), (K8TZ, "charts/keda", KUEUE)
INSTALLS = (*PLAIN_MANIFESTS, *CHARTS)
_PLATFORM_RELEASES = ("cert-manager.yaml", METALLB, K8TZ, "charts/keda")
_MANIFESTS = Path("tests/installs/manifests")


@cache
def _released_python() -> list[str]:
    """Install the last release from git, fill its separate cache, and return the command for its Python."""
    home = OUT.absolute() / RELEASE
    if not (home / "bin/hookrace").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", f"git+{Path.cwd().as_uri()}@{RELEASE}"], check=True)
    python = ["env", f"HOOKRACE_CACHE={user_cache.root()}-{RELEASE}", str(home / "bin/python")]
    _boot_processor_seconds(python)
    return python


def _boot_processor_seconds(python: Sequence[str]) -> float:
    """Use the command, which is the same in every release."""
    began = processor_seconds()
    subprocess.run([*python, "-m", "hookrace", "up"], check=True, capture_output=True)
    seconds = processor_seconds() - began
    subprocess.run([*python, "-m", "hookrace", "down"], check=True, capture_output=True)
    return seconds


@cache
def _check(file: Path, name: str = "all", *flags: str) -> Run:
    return timed(f"{file.stem}-{name}", [*HOOKRACE, "check", str(file), "--verbose", *flags])


def _compare_runs(measure: str, measured: Run, baseline: Run, max_ratio: float) -> Row:
    """Compare two wall times. A run that did not finish misses the target, however quick it was."""
    name, figures, met = at_most(measure, measured.seconds, baseline.seconds, max_ratio)
    figures += f" (processor: {measured.processor_seconds:.0f} s / {baseline.processor_seconds:.0f} s)"
    worst = max(measured.status, baseline.status)
    return (name, f"{figures}, exit {worst}", False) if worst > 1 else (name, figures, met)


def _compare_with_release(file: Path, max_ratio: float, *flags: str) -> Row:
    before = timed(f"{file.stem}-{RELEASE}", [*_released_python(), "-m", "hookrace", "check", str(file), *flags])
    return _compare_runs(f"{file.stem}: whole check / {RELEASE}", _check(file, "whole", *flags), before, max_ratio)


def boot(_: Path) -> Iterator[Row]:
    """The median of three alternating pairs."""
    pairs = [(_boot_processor_seconds([sys.executable]), _boot_processor_seconds(_released_python())) for _ in range(3)]
    now, before = map(statistics.median, zip(*pairs, strict=True))
    yield at_most(f"processor time of a boot / {RELEASE}", now, before, 1.05)


def plain(folder: Path) -> Iterator[Row]:
    return (_compare_with_release(folder / name, 0.8) for name in PLAIN_MANIFESTS)


def charts(folder: Path) -> Iterator[Row]:
    return (_compare_with_release(folder / name, 0.8, f"--namespace={namespace_for(folder / name)}") for name in CHARTS)


def real(_: Path) -> Iterator[Row]:
    sys.path.append("tests")
    images = import_module("installs.images")
    yield _compare_with_release(_MANIFESTS / "opa.yaml", 0.8, f"--image={images.opa()}")
    yield _compare_with_release(_MANIFESTS / "kopf.yaml", 0.8, f"--image={images.kopf()}", "--namespace=operators")


def platform(folder: Path) -> Iterator[Row]:
    """Compare four releases in one check with the slowest of them alone."""
    files = [(folder / name).absolute() for name in _PLATFORM_RELEASES]
    settings = OUT / "platform.toml"
    settings.write_text(
        "".join(
            f'[[release]]\nname = "{file.stem}"\nmanifests = "{file}"\nnamespace = "{namespace_for(file)}"\n'
            for file in files
        )
    )
    together = timed("platform", [*HOOKRACE, "check", f"--config={settings}", "--verbose"])
    alone = [_check(file, "whole", f"--namespace={namespace_for(file)}") for file in files]
    yield _compare_runs("four releases / slowest alone", together, max(alone, key=lambda run: run.seconds), 2)


def situations(folder: Path) -> Iterator[Row]:
    """Compare a whole check with its slowest situation alone.

    A situation that runs alone also waits for the first start, so several candidates are timed.
    """
    for file in (folder / name for name in (METALLB, K8TZ)):
        longest = sorted(_check(file).result.variants, key=lambda outcome: outcome.seconds)[-3:]
        names = {"rollout", *(str(outcome.params["situation"]) for outcome in longest)}
        slowest = max((_check(file, name, f"--only={name}") for name in names), key=lambda outcome: outcome.seconds)
        yield _compare_runs(f"{file.stem}: all / slowest alone", _check(file), slowest, 1.5)


def proofs(folder: Path) -> Iterator[Row]:
    for file in (folder / name for name in (METALLB, K8TZ)):
        yield _compare_runs(f"{file.stem}: proofs / none", _check(file, "proofs", "--prove-fixes"), _check(file), 2.1)


def tenfold(folder: Path) -> Iterator[Row]:
    """Each copy has its own namespace, API group and names."""
    text, file = (folder / METALLB).read_text(), OUT / "metallb-ten-times.yaml"
    file.write_text("\n---\n".join(text.replace("metallb", f"metallb{number}") for number in range(10)))
    ten = _check(file)
    yield _compare_runs("ten MetalLBs / one", ten, _check(folder / METALLB), 3.5)
    yield "its memory < 300 MB", f"{ten.megabytes:.0f} MB", ten.megabytes < 300


def findings(folder: Path) -> Iterator[Row]:
    chart = folder / K8TZ
    runs = [_check(chart), *(_check(chart, f"idle-{number}") for number in range(4))]
    with busy_core():
        runs += [_check(chart, f"busy-{number}") for number in range(5)]
    differing = sum(_keys(run) != _keys(runs[0]) for run in runs)
    broken = sum(run.status > 1 for run in runs)
    figures = f"{differing} differ, {broken} did not finish; {', '.join(f'{run.seconds:.0f}' for run in runs)} s"
    yield "10 checks, 5 with a busy core: same findings", figures, not (differing or broken)


def _keys(run: Run) -> set[tuple[str, str]]:
    return {(finding.key, finding.severity) for finding in run.result.findings}


MEASURES = {
    measure.__name__: measure
    for measure in (boot, plain, charts, real, platform, situations, proofs, tenfold, findings)
}
