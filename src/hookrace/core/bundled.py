"""Finds the folders that sit at the top of a checkout and inside the wheel."""

from pathlib import Path


def bundled(name: str) -> Path:
    """Return the path of such a folder, such as `fixtures`."""
    package = Path(__file__).parents[1]
    installed = package / "_bundled" / name
    return installed if installed.is_dir() else package.parents[1] / name
