"""Lists the files from which a release is rendered, and finds the folder that the paths in a diff are relative to."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hookrace.installers import render_commands
from hookrace.installers.helm.dependencies import local_dependency_folders
from hookrace.installers.kustomize.origins import Kustomization
from hookrace.installers.reading.sources import members_of
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.machine import cache
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.text_input import SAVED_STDIN_SUFFIX


def source_files_of(release: ReleaseSpec) -> Iterator[Path]:
    """Yield the release's values files, manifests, chart files and kustomization files, including symbolic links."""
    yield from map(Path, (*release.helm.values_files, *(release.helm.replaced_defaults or ())))
    for path in (*release.paths, *release.later_parts):
        if not is_local_path(path, release):
            continue
        top, members = members_of(path, release.build)
        for member in members:
            if member != top and member.is_symlink():
                yield member
            if render_commands.is_chart(member) or member.is_file():
                for folder in (member, *local_dependency_folders(member)):
                    yield from files_below(folder)
            else:
                yield from Kustomization(member).files
        if release.build.builder:
            yield from Kustomization(top, members).files


def is_local_path(path: str, release: ReleaseSpec) -> bool:
    """Return False for standard input, for a saved copy of standard input, and for a chart from a repository."""
    return path != "-" and path not in release.pulled_charts and not path.endswith(SAVED_STDIN_SUFFIX)


def files_below(path: Path) -> Iterator[Path]:
    """Yield the path if it is a file. For a folder, yield the files below it, and the links to other folders."""
    if not path.is_dir():
        yield path
    for folder, subfolder_names, file_names in own_output.walk(path):
        yield from (folder / name for name in file_names)
        yield from (folder / name for name in subfolder_names if (folder / name).is_symlink())


def base_folder_for(releases: Sequence[ReleaseSpec]) -> Path:
    """Return the current folder or, if all the sources are outside it, their deepest common parent folder."""
    current_folder = Path.cwd().resolve()
    saved_inputs_folder = cache.saved_inputs_folder().resolve()
    folders = {file.resolve().parent for release in releases for file in source_files_of(release)}
    folders = {folder for folder in folders if not folder.is_relative_to(saved_inputs_folder)}
    if not folders or any(folder.is_relative_to(current_folder) for folder in folders):
        return current_folder
    return Path(os.path.commonpath(folders))


def repository_root(folder: Path) -> Path:
    """Return the root of the git repository that contains the folder, or else the folder itself."""
    return next((candidate for candidate in (folder, *folder.parents) if (candidate / ".git").exists()), folder)


def display_path(file: Path) -> str:
    current_folder = Path.cwd()
    return str(file.relative_to(current_folder) if file.is_relative_to(current_folder) else file)
