"""A way in which the repository builds an image, and the shell command that gives that image a name in Docker."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

_KO = "github.com/google/ko@v0.18.1"


@dataclass(frozen=True, kw_only=True)
class Build(ABC):
    """Its paths count from the repository's root."""

    folder: str  # the folder that the build starts from
    source: str  # the Dockerfile, or the Go package
    labels: frozenset[str] = frozenset()  # what the repository calls this program, such as "webhook"
    tagged_as: frozenset[str] = frozenset()  # the last part of each image name that a Makefile gives the image
    programs: frozenset[str] = frozenset()  # the names of the files that the image is known to have
    is_main_build: bool = False  # True for a plain Dockerfile, as opposed to Dockerfile.ubi or another target
    problem: str = ""  # why the build cannot run in a fresh checkout, or ""

    @property
    def description(self) -> str:
        return self.source

    @abstractmethod
    def script(self, image: str) -> str: ...


@dataclass(frozen=True, kw_only=True)
class DockerBuild(Build):
    target: str = ""
    arguments: Mapping[str, str] = field(default_factory=dict)

    @property
    def description(self) -> str:
        return f"the stage {self.target} of {self.source}" if self.target else self.source

    def script(self, image: str) -> str:
        words = ["docker", "build", "--tag", image, "--file", _as_argument(self.source)]
        words += [f"--target={self.target}"] if self.target else []
        words += [f"--build-arg={name}={value}" for name, value in self.arguments.items()]
        return shlex.join([*words, _as_argument(self.folder)])


@dataclass(frozen=True, kw_only=True)
class MakeBuild(DockerBuild):
    """kubebuilder's `make docker-build IMG=...`."""

    makefile_folder: str

    @property
    def description(self) -> str:
        return f"{self.source} with `make docker-build`"

    def script(self, image: str) -> str:
        directory = [] if self.makefile_folder == "." else ["-C", _as_argument(self.makefile_folder)]
        return shlex.join(["make", *directory, "docker-build", f"IMG={image}"])


@dataclass(frozen=True, kw_only=True)
class KoBuild(Build):
    """`source` is an import path, or a path from `folder`."""

    @property
    def description(self) -> str:
        return f"{self.source} with ko"

    def script(self, image: str) -> str:
        lines = [
            f'GOBIN="$RUNNER_TEMP" go install {_KO}',
            *([] if self.folder == "." else [shlex.join(["cd", _as_argument(self.folder)])]),
            f'built=$("$RUNNER_TEMP/ko" build --local --platform=linux/amd64 -- {shlex.quote(self.source)})',
            f'docker tag "$built" {shlex.quote(image)}',
        ]
        return "\n".join(lines)


def _as_argument(path: str) -> str:
    """With the prefix, no program takes the path for a flag or for a URL."""
    return path if path == "." else f"./{path}"
