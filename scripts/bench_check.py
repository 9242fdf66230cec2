"""The speed and repeatability of `hookrace check`, on public installs and against the last release."""

import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path

from measuring import HOOKRACE, OUT, Row, Run, at_most, busy_core, timed

from hookrace.machine import cache as user_cache

RELEASE = "1b4285e"
ITS_SITUATIONS = "cold-start,rollout,rotation,outage,hang,drain,restore,enforcer,upgrade,uninstall"
METALLB, KUBEBUILDER, K8TZ, KUEUE = "metallb.yaml", "kubebuilder-project-v4.yaml", "charts/k8tz", "charts/kueue"
PLAIN, CHARTS = ("cert-manager.yaml", METALLB, KUBEBUILDER), (K8TZ, "charts/keda", KUEUE)
INSTALLS = (*PLAIN, *CHARTS)
_MANIFESTS = Path("tests/installs/manifests")


@cache
def _released_python() -> list[str]:
    """From this repository's history, with a cache of its own that is filled first."""
    home = OUT.absolute() / RELEASE
    if not (home / "bin/hookrace").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", f"git+{Path.cwd().as_uri()}@{RELEASE}"], check=True)
    python = ["env", f"HOOKRACE_CACHE={user_cache.root()}-{RELEASE}", str(home / "bin/python")]
    _one_boot(python)
    return python


def _one_boot(python: Sequence[str]) -> float:
    return float(
        subprocess.run(
            [*python, Path(__file__).with_name("one_boot.py")], check=True, capture_output=True, text=True
        ).stdout
    )


@cache
def _check(file: Path, name: str = "all", *flags: str) -> Run:
    return timed(f"{file.stem}-{name}", [*HOOKRACE, "check", str(file), "--verbose", *flags])


def _compared(measure: str, one: Run, other: Run, times: float) -> Row:
    """A run that broke off is no quick run."""
    name, found, met = at_most(measure, one.seconds, other.seconds, times)
    found += f" (processor: {one.processor_seconds:.0f} s / {other.processor_seconds:.0f} s)"
    worst = max(one.status, other.status)
    return (name, f"{found}, exit {worst}", False) if worst > 1 else (name, found, met)


def _against_the_release(file: Path, times: float, *flags: str) -> Row:
    before = timed(f"{file.stem}-{RELEASE}", [*_released_python(), "-m", "hookrace", "check", str(file), *flags])
    now = _check(file, "ten", f"--only={ITS_SITUATIONS}", *flags)
    return _compared(f"{file.stem}: ten situations / {RELEASE}", now, before, times)


def boot(_: Path) -> Iterator[Row]:
    """The median of three alternating pairs."""
    pairs = [(_one_boot([sys.executable]), _one_boot(_released_python())) for _ in range(3)]
    now, before = map(statistics.median, zip(*pairs, strict=True))
    yield at_most(f"processor time of a boot / {RELEASE}", now, before, 0.6)


def plain(folder: Path) -> Iterator[Row]:
    return (_against_the_release(folder / each, 1.2) for each in PLAIN)


def charts(folder: Path) -> Iterator[Row]:
    return (_against_the_release(folder / each, 0.7) for each in CHARTS)


def real(_: Path) -> Iterator[Row]:
    sys.path.append("tests")
    images = import_module("installs.images")
    yield _against_the_release(_MANIFESTS / "opa.yaml", 0.5, f"--image={images.opa()}")
    yield _against_the_release(_MANIFESTS / "kopf.yaml", 0.5, f"--image={images.kopf()}", "--namespace=operators")


def situations(folder: Path) -> Iterator[Row]:
    """Alone, some also wait for the first start. So the slowest alone need not be the slowest in the whole run."""
    for file in (folder / each for each in (METALLB, K8TZ)):
        longest = sorted(_check(file).result.variants, key=lambda each: each.seconds)[-3:]
        names = {"rollout", *(str(each.params["situation"]) for each in longest)}
        slowest = max((_check(file, each, f"--only={each}") for each in names), key=lambda each: each.seconds)
        yield _compared(f"{file.stem}: all / slowest alone", _check(file), slowest, 1.5)


def proofs(folder: Path) -> Iterator[Row]:
    for file in (folder / each for each in (METALLB, K8TZ)):
        yield _compared(f"{file.stem}: proofs / none", _check(file, "proofs", "--prove-fixes"), _check(file), 2.1)


def tenfold(folder: Path) -> Iterator[Row]:
    """Each copy has its own namespace, API group and names."""
    text, file = (folder / METALLB).read_text(), OUT / "metallb-ten-times.yaml"
    file.write_text("\n---\n".join(text.replace("metallb", f"metallb{number}") for number in range(10)))
    ten = _check(file)
    yield _compared("ten MetalLBs / one", ten, _check(folder / METALLB), 3)
    yield "its memory < 300 MB", f"{ten.megabytes:.0f} MB", ten.megabytes < 300


def findings(folder: Path) -> Iterator[Row]:
    chart = folder / K8TZ
    runs = [_check(chart), *(_check(chart, f"idle-{number}") for number in range(4))]
    with busy_core():
        runs += [_check(chart, f"busy-{number}") for number in range(5)]
    differing = sum(_keys(each) != _keys(runs[0]) for each in runs)
    broken = sum(each.status > 1 for each in runs)
    found = f"{differing} differ, {broken} broke off; {', '.join(f'{each.seconds:.0f}' for each in runs)} s"
    yield "10 checks, 5 with a busy core: same findings", found, not (differing or broken)


def _keys(run: Run) -> set[tuple[str, str]]:
    return {(each.key, each.severity) for each in run.result.findings}


MEASURES = {each.__name__: each for each in (boot, plain, charts, real, situations, proofs, tenfold, findings)}
