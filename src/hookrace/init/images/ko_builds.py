"""Lists the Go programs that the repository builds into images with ko."""

import posixpath
import re
from collections.abc import Iterator

from hookrace.init.discover import is_shipped_name
from hookrace.init.images.builds import KoBuild
from hookrace.init.images.makefile import text_with_includes
from hookrace.init.images.repository_files import RepositoryFiles, folder_of, folders_above, join

_KO_SETTINGS = (".ko.yaml", ".ko.yml")
_RUNS_KO = re.compile(r"(?i)\bko[)}]? +(build|publish|resolve|apply)\b")
_MAIN_FUNCTION = re.compile(r"(?ms)^package main\b.*^func main\(\)")


def build_of_import_path(files: RepositoryFiles, import_path: str) -> KoBuild | None:
    """Return the build for the image name ko://IMPORT_PATH, or None if no Go module here can have that package."""
    own = [folder for folder, module in files.go_modules.items() if f"{import_path}/".startswith(f"{module}/")]
    folder = max(own, key=lambda folder: len(files.go_modules[folder]), default=".")  # or it is a dependency's package
    return KoBuild(folder=folder, source=import_path) if folder in files.go_modules else None


def find_ko_builds(files: RepositoryFiles) -> Iterator[KoBuild]:
    """Yield each main package of each Go module that has ko's settings, or a Makefile that runs ko."""
    for module in files.go_modules:
        has_settings = any(join(module, name) in files.paths for name in _KO_SETTINGS)
        if has_settings or _RUNS_KO.search(text_with_includes(files, join(module, "Makefile"))):
            packages = _main_packages(files, module)
            for package in packages:
                import_path = join(files.go_modules[module], posixpath.relpath(package, module))
                program = posixpath.basename(import_path)
                yield KoBuild(
                    folder=module,
                    source=import_path,
                    labels=frozenset([program.lower()]),
                    programs=frozenset([program]),
                    is_main_build=len(packages) == 1 or package == module,
                )


def _main_packages(files: RepositoryFiles, module: str) -> list[str]:
    packages = set()
    for path in files.paths:
        if not path.endswith(".go") or path.endswith("_test.go") or not all(map(is_shipped_name, path.split("/")[:-1])):
            continue
        nearest_module = next((folder for folder in folders_above(path) if folder in files.go_modules), None)
        if nearest_module == module and _MAIN_FUNCTION.search(files.read(path)):
            packages.add(folder_of(path))
    return sorted(packages)
