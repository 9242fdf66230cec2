"""The layout of an operator bundle on disk."""

from pathlib import Path

from hookrace.core.kube import dig
from hookrace.manifests.reading.limits import MAX_BYTES, InputAllowance
from hookrace.manifests.reading.parsing import parse

BUNDLE_MANIFESTS_FOLDER = "manifests"


def is_bundle_folder(folder: Path) -> bool:
    """Return True if the folder has an operator bundle's metadata."""
    return (folder / "metadata/annotations.yaml").is_file()


def bundle_folder_of(file: str) -> Path | None:
    """Return the bundle that has this file among its manifests, if there is such a bundle."""
    folder = Path(file).absolute().parent
    return folder.parent if folder.name == BUNDLE_MANIFESTS_FOLDER and is_bundle_folder(folder.parent) else None


def declares_dependencies(bundle_folder: Path) -> bool:
    """Return True if the bundle's metadata asks OLM to install other operators first."""
    file = bundle_folder / "metadata/dependencies.yaml"
    if not file.is_file():
        return False
    with file.open(errors="replace") as stream:
        documents = parse(stream.read(MAX_BYTES), str(file), InputAllowance())
    return any(dig(document.value, "dependencies") for document in documents)
