"""The files and the command line of a run, with the file names that the reference pages use."""

import shlex
import tempfile
from pathlib import Path

from installs.inputs import CHART_TEMPLATE, INSTALLS, Repository

_IMAGE_ARCHIVE = "server.tar"
_FLAG_OF_OPTION = {"images": "--image", "probes": "--probe"}


def files_of(run):
    """Return the text of each manifest file of the current version, by its path."""
    install = run.install
    if isinstance(install, Repository):
        return {
            path: content if isinstance(content, str) else _texts(content)[0] for path, content in install.files.items()
        }
    first, *later_parts = _texts(install)
    files = {_file_name(install, "install"): first}
    files |= dict(zip(_later_names(len(later_parts)), later_parts, strict=True))
    if install.registered:
        (files["registered.yaml"],) = _texts(install.registered)
    return files | {path.name: path.read_text() for path in install.options.get("probes", [])}


def earlier_files_of(run):
    """Return the text of each manifest file of the version that the run upgrades from, by its path."""
    earlier = getattr(run.install, "earlier", None)
    return {_file_name(earlier, "earlier"): _texts(earlier)[0]} if earlier else {}


def command_of(run):
    """Return the `hookrace check` command of the run."""
    install = run.install
    if isinstance(install, Repository):
        words = list(install.paths)
    else:
        words = [_argument(install, "install")]
        for name in _later_names(len(_texts(install)) - 1):
            words += ["--then", name]
        if install.earlier:
            words += ["--from", _argument(install.earlier, "earlier")]
        if install.registered:
            words += ["--registered", "registered.yaml"]
    options = install.options | {"platform": run.platform, "nodes": run.nodes, "only": run.only}
    for name, value in options.items():
        for text in _option_values(name, value):
            words += [_FLAG_OF_OPTION.get(name, "--" + name.replace("_", "-")), text]
    return shlex.join(["hookrace", "check", *words])


def _option_values(name, value):
    if name == "images":  # the value is a function that would build the image
        return [_IMAGE_ARCHIVE]
    assert not callable(value), f"the value of {name} depends on the machine"
    values = value if isinstance(value, list) else [value]
    return [item.name if isinstance(item, Path) else str(item) for item in values if item]


def _texts(install):
    """Return the text of each part of the install, after its edits."""
    with tempfile.TemporaryDirectory() as folder:
        return [(path / CHART_TEMPLATE if path.is_dir() else path).read_text() for path in install.write(Path(folder))]


def _is_chart(install):
    return (INSTALLS / install.path).is_dir()


def _argument(install, stem):
    return f"./{stem}-chart" if _is_chart(install) else f"{stem}.yaml"


def _file_name(install, stem):
    return f"{stem}-chart/{CHART_TEMPLATE}" if _is_chart(install) else f"{stem}.yaml"


def _later_names(count):
    return [f"step-{number}.yaml" for number in range(2, count + 2)]
