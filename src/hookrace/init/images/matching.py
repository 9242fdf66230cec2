"""Chooses the build of a server's image. A wrong build would test another program, so a doubt means no build."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from hookrace.core.errors import InputError
from hookrace.init.images.builds import Build, KoBuild, MakeBuild
from hookrace.init.images.docker_builds import find_docker_builds
from hookrace.init.images.image_names import is_placeholder, owner_of, short_name
from hookrace.init.images.ko_builds import build_of_import_path, find_ko_builds
from hookrace.init.images.repository_files import RepositoryFiles, folder_of, folders_above
from hookrace.install.plan.image_matching import KO_PREFIX
from hookrace.manifests.git import repository

# How well the name of an image fits a build.
_UNRELATED, _NAMED_AFTER_THE_PROJECT, _NAMED_AFTER_THE_BUILD, _TAGGED_BY_A_MAKEFILE = range(4)
# Many projects have an image of such a name, so the name alone does not show that the image is this project's.
_COMMON_NAME = re.compile(r"((admission|controller|manager|operator|server|webhook|injector|app|main)s?-?)+")


class NoBuild(Exception):
    """The message says why an image's build is not known."""


@dataclass(frozen=True)
class ServerImage:
    """The image of a webhook server, with what the manifests reveal about it."""

    name: str
    program: str  # the first word of the container's command, or ""
    manifests_path: str  # from the repository's root
    is_only_server: bool


class BuildFinder:
    def __init__(self, files: RepositoryFiles) -> None:
        self._files = files

    def build_of(self, image: ServerImage) -> Build:
        """Return the one build that fits the image best. Raise NoBuild if there is none, or if it cannot run."""
        if image.name.startswith(KO_PREFIX):
            if ko_build := build_of_import_path(self._files, image.name.removeprefix(KO_PREFIX)):
                return ko_build
            raise NoBuild("the repository has no Go module")
        if not self._builds:
            raise NoBuild("the repository has no Dockerfile, and does not use ko")
        ranked = [(rank, build) for build in self._builds if (rank := self._rank(build, image))]
        if not ranked:
            raise NoBuild(f"its name and its command do not fit {_listed(self._builds)}")
        best_rank = max(rank for rank, _ in ranked)
        best = [build for rank, build in ranked if rank == best_rank]
        if len(best) > 1:
            raise NoBuild(f"several builds fit it equally well: {_listed(best)}")
        if best[0].problem:
            raise NoBuild(best[0].problem)
        return best[0]

    @cached_property
    def _builds(self) -> list[Build]:
        return [*find_docker_builds(self._files), *find_ko_builds(self._files)]

    @cached_property
    def _repository_paths(self) -> list[str]:
        """The name of the repository's folder, and the URLs of its remotes."""
        paths = [self._files.root.name]
        with suppress(InputError):
            paths += [url.rstrip("/").removesuffix(".git") for url in repository.remotes_of(self._files.root)]
        return paths

    def _rank(self, build: Build, image: ServerImage) -> tuple[int, ...] | None:
        """Return None unless something shows that the build makes this image."""
        program = posixpath.basename(image.program)
        has_program = program in build.programs
        if isinstance(build, KoBuild):
            if image.program and not (has_program and folder_of(image.program) in (".", "/ko-app")):
                return None
        elif image.program.startswith("/") and folder_of(image.program) == "/" and not has_program:
            return None  # No base image has a program directly in its root folder.
        fit = self._fit_of_name(build, image.name)
        # kubebuilder puts the Dockerfile and the manifests into one project folder.
        home = build.folder if isinstance(build, KoBuild) else folder_of(build.source)
        is_above_manifests = home in (image.manifests_path, *folders_above(image.manifests_path))
        is_implied = image.is_only_server and is_above_manifests and (has_program or is_placeholder(image.name))
        if fit == _UNRELATED and not is_implied:
            return None
        nearness = len(home) if is_above_manifests else 0
        preferences = build.is_main_build, isinstance(build, MakeBuild), not isinstance(build, KoBuild)
        return fit, has_program, nearness, *preferences

    def _fit_of_name(self, build: Build, image: str) -> int:
        module = re.sub(r"/v\d+$", "", self._files.go_modules.get(build.folder, ""))
        project_paths = [re.split("[/:]", path.lower()) for path in (module, *self._repository_paths) if path]
        projects, name, owner = {parts[-1] for parts in project_paths}, short_name(image), owner_of(image)
        if _COMMON_NAME.fullmatch(name) and owner and not any(owner in parts for parts in project_paths):
            return _UNRELATED
        if name in build.tagged_as:
            return _TAGGED_BY_A_MAKEFILE
        if name in {*build.labels, *(f"{project}-{label}" for project in projects for label in build.labels)}:
            return _NAMED_AFTER_THE_BUILD
        if name in projects and build.is_main_build:
            is_at_the_top = isinstance(build, KoBuild) or folder_of(build.source) == "."
            return _NAMED_AFTER_THE_BUILD if is_at_the_top else _NAMED_AFTER_THE_PROJECT
        return _UNRELATED


def _listed(builds: Sequence[Build]) -> str:
    sources = list(dict.fromkeys(build.description for build in builds))
    return ", ".join(sources[:3]) + (f" and {len(sources) - 3} more" if len(sources) > 3 else "")
