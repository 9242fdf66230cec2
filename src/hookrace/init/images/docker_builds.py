"""Lists the images that the repository's Dockerfiles build, with the arguments that its Makefiles pass."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from hookrace.init.discover import is_shipped_name
from hookrace.init.images.builds import DockerBuild, MakeBuild
from hookrace.init.images.dockerfile import AUTOMATIC_ARGUMENT, Dockerfile
from hookrace.init.images.image_names import short_name
from hookrace.init.images.makefile import UNKNOWN, BuildCommand, build_commands
from hookrace.init.images.repository_files import RepositoryFiles, folder_of, folders_above, join

_DOCKERFILE = re.compile(r"(?i)(?:(?P<before>.+)[._-])?(?:docker|container)file(?:[._-](?P<after>.+))?")
_NO_DOCKERFILE = re.compile(r"\.(dockerignore|md|txt|go|py|sh|in|tmpl|tpl|j2|template|ya?ml|json)$")
_MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
_TRIAL_IMAGE = "registry.invalid/trial:trial"


def find_docker_builds(files: RepositoryFiles) -> list[DockerBuild]:
    """Return each distinct combination of a Dockerfile, a context, a target and arguments."""
    builds: list[DockerBuild] = []
    for build in _builds_of_makefiles(files):
        same = next((other for other in builds if _identity(other) == _identity(build)), None)
        if same is None:
            builds.append(build)
        else:
            kept = build if isinstance(build, MakeBuild) else same
            builds[builds.index(same)] = replace(kept, tagged_as=same.tagged_as | build.tagged_as)
    in_makefiles = {build.source for build in builds}
    for path in sorted(files.paths - in_makefiles):
        name = posixpath.basename(path)
        if _DOCKERFILE.fullmatch(name) and not _NO_DOCKERFILE.search(name) and _is_shipped(path):
            for target in _targets_with_different_programs(files.read(path)) or [""]:
                builds += _describe(files, path, _guess_context(files, path), target, {})
    return builds


def _targets_with_different_programs(text: str) -> list[str]:
    """If one Dockerfile builds several programs, its last stage is no more likely to be the server than another."""
    last_program = posixpath.basename(Dockerfile(text).entrypoint)
    target_by_program = {}
    for name in Dockerfile(text).stage_names:
        if is_shipped_name(name) and (program := posixpath.basename(Dockerfile(text, name).entrypoint)):
            target_by_program[program] = name
    others = [name for program, name in target_by_program.items() if program != last_program]
    return [*others, ""] if others else []


def _is_shipped(path: str) -> bool:
    *folders, name = path.split("/")
    return all(map(is_shipped_name, [*folders, name])) and not any(folder.startswith(".") for folder in folders)


def _identity(build: DockerBuild) -> object:
    return build.source, build.folder, build.target, build.arguments


def _builds_of_makefiles(files: RepositoryFiles) -> list[DockerBuild]:
    """A Makefile for tests counts only for a shipped Dockerfile that no other Makefile builds."""
    main_builds: list[DockerBuild] = []
    test_builds: list[DockerBuild] = []
    for path in sorted(files.paths):
        if posixpath.basename(path) in _MAKEFILES:
            (main_builds if _is_shipped(path) else test_builds).extend(_builds_of_makefile(files, path))
    covered = {build.source for build in main_builds}
    return [
        *main_builds,
        *(build for build in test_builds if build.source not in covered and _is_shipped(build.source)),
    ]


def _builds_of_makefile(files: RepositoryFiles, makefile: str) -> Iterator[DockerBuild]:
    with_image = build_commands(files, makefile, {"IMG": _TRIAL_IMAGE})
    can_use_make = any(_builds_just_the_given_image(command, folder_of(makefile)) for command in with_image)
    for command in build_commands(files, makefile):
        target = "".join(command.values_of("--target")[-1:])
        if UNKNOWN in target or not files.is_folder(command.context):
            continue
        for build in _describe(files, command.dockerfile, command.context, target, command.build_arguments):
            names = frozenset(short_name(tag) for tag in command.values_of("--tag"))
            build = replace(build, tagged_as=names)
            if command.values_of("--build-context"):
                build = replace(build, problem=f"{build.source} needs a second build context")
            if can_use_make and command.make_target == "docker-build":
                # make computes the arguments that cannot be read here.
                passed = {value.partition("=")[0]: "*" for value in command.values_of("--build-arg")}
                dockerfile = Dockerfile(files.read(build.source), target, passed | command.build_arguments)
                problem = _problem(files, build.source, dockerfile, command.context)
                build = MakeBuild(**vars(replace(build, problem=problem)), makefile_folder=command.folder)
            yield build


def _builds_just_the_given_image(command: BuildCommand, makefile_folder: str) -> bool:
    """Return True if `make docker-build IMG=NAME` puts NAME into Docker, and neither tests nor pushes anything."""
    return (
        (command.make_target, command.engine, command.folder) == ("docker-build", "docker", makefile_folder)
        and command.is_whole_recipe
        and _TRIAL_IMAGE in command.values_of("--tag")
        and not any(command.values_of(flag) for flag in ("--push", "--output", "--builder", "--secret", "--ssh"))
        and all(platform in ("linux/amd64", f"linux/{UNKNOWN}") for platform in command.values_of("--platform"))
    )


def _describe(
    files: RepositoryFiles, path: str, context: str, target: str, arguments: Mapping[str, str]
) -> Iterator[DockerBuild]:
    """Yield the build, unless the file is no Dockerfile or lacks the target."""
    defaults = Dockerfile(files.read(path)).defaults
    arguments = {
        name: value
        for name, value in arguments.items()
        if defaults.get(name, value) != value and not AUTOMATIC_ARGUMENT.fullmatch(name)
    }
    dockerfile = Dockerfile(files.read(path), target, arguments)
    if not dockerfile.is_valid:
        return
    name = _DOCKERFILE.fullmatch(posixpath.basename(path))
    variant = (name["before"] or name["after"] or "") if name else posixpath.basename(path)
    labels = {variant or posixpath.basename(folder_of(path)), target, posixpath.basename(dockerfile.entrypoint)}
    yield DockerBuild(
        folder=context,
        source=path,
        target=target,
        arguments=arguments,
        labels=frozenset(label.lower() for label in labels - {"", "."}),
        programs=frozenset(dockerfile.file_names),
        is_main_build=not variant,
        problem=_problem(files, path, dockerfile, context),
    )


def _guess_context(files: RepositoryFiles, path: str) -> str:
    """Return the nearest folder above the Dockerfile that has what the Dockerfile copies."""
    dockerfile, folders = Dockerfile(files.read(path)), folders_above(path)
    if any(re.search(r"\bgo (build|mod|install)\b", command) for command in dockerfile.commands):
        # `COPY . .` fits every folder, but Go needs its module.
        folders.sort(key=lambda folder: folder not in files.go_modules)
    return min(folders, key=lambda folder: len(_missing_sources(files, dockerfile, folder)))


def _missing_sources(files: RepositoryFiles, dockerfile: Dockerfile, context: str) -> list[str]:
    missing = []
    for sources in dockerfile.sources:
        absent = [source for source in sources if not files.has(join(context, source.lstrip("/")))]
        # A wildcard may match nothing, as in `COPY go.mod go.sum* ./`.
        missing += absent if absent == sources else [source for source in absent if not re.search(r"[*?\[]", source)]
    return missing


def _problem(files: RepositoryFiles, path: str, dockerfile: Dockerfile, context: str) -> str:
    if arguments := dockerfile.missing_arguments:
        return f"{path} needs a value for the argument {arguments[0]}"
    if missing := _missing_sources(files, dockerfile, context):
        return f"{path} copies {missing[0]}, which is not in the repository and must be built beforehand"
    if any(re.search(r"--mount=\S*(type=ssh|required(=true)?(,|\s))", command) for command in dockerfile.commands):
        return f"{path} needs a secret"
    program = posixpath.basename(dockerfile.entrypoint)
    copied_folders = [
        source for sources in dockerfile.sources for source in sources if files.is_folder(join(context, source))
    ]
    is_own_program = "/" in dockerfile.entrypoint and not dockerfile.entrypoint.startswith(("/bin/", "/usr/bin/"))
    if (
        copied_folders
        and is_own_program
        and not dockerfile.commands
        and program not in map(posixpath.basename, files.paths)
    ):
        return f"{path} starts {program}, which is not in the repository and must be built beforehand"
    return ""
