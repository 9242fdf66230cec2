"""Finds the data folders that are at the top level of a source checkout, and under `_bundled` in the wheel."""

from pathlib import Path


def bundled(name: str) -> Path:
    """Return the path of the data folder with this name, such as `fixtures`."""
    package = Path(__file__).parents[1]
    installed = package / "_bundled" / name
    return installed if installed.is_dir() else package.parents[1] / name
