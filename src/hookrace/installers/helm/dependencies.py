"""The dependencies of a chart's earlier version, which git ignores in most repositories."""

import shutil
from contextlib import suppress
from pathlib import Path

import yaml

from hookrace.core.kube import Object, dig

_LOCAL = "file://"


def supply(chart: Path, today: Path) -> str | None:
    """Fill its charts/ with what cannot have changed. Returns the name of one that is still missing."""
    for dependency in _listed(chart / "Chart.yaml"):
        name, repository = str(dependency.get("name")), str(dependency.get("repository"))
        if _copies(chart, name) or Path(name).name != name:
            continue
        if repository.startswith(_LOCAL) and not Path(source := repository.removeprefix(_LOCAL)).is_absolute():
            holds_it = chart.resolve().is_relative_to((chart / source).resolve())  # so it cannot be copied into it
            found = [chart / source] if (chart / source / "Chart.yaml").is_file() and not holds_it else []
        else:
            files = [each for each in ("Chart.yaml", "Chart.lock") if (chart / each).exists()]
            is_the_same = all(_pins(chart / each, name) == _pins(today / each, name) for each in files)
            found = _copies(today, name) if is_the_same else []
        if not found:
            return name
        (chart / "charts").mkdir(exist_ok=True)
        for each in found:
            if each.is_dir():
                shutil.copytree(each, chart / "charts" / name)
                supply(chart / "charts" / name, each)
            else:
                shutil.copy(each, chart / "charts")
    return None


def _copies(chart: Path, name: str) -> list[Path]:
    def is_it(path: Path) -> bool:
        if path.is_dir():
            return bool(dig(_read(path / "Chart.yaml"), "name") == name)
        return path.suffix == ".tgz" and path.name.removeprefix(f"{name}-").removeprefix("v")[:1].isdigit()

    return sorted(filter(is_it, chart.glob("charts/*")))


def _pins(file: Path, name: str) -> list[tuple[object, object]]:
    return [(each.get("repository"), each.get("version")) for each in _listed(file) if each.get("name") == name]


def _listed(file: Path) -> list[Object]:
    listed = dig(_read(file), "dependencies")
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _read(file: Path) -> object:
    with suppress(OSError, yaml.YAMLError):  # Helm says what is wrong with it
        return yaml.safe_load(file.read_bytes())
    return None
