"""Assembles the artifact that an ArtifactGenerator describes, out of links to the files of its sources."""

import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, describe
from hookrace.installers import temporary_files
from hookrace.installers.flux.resource_specs import ArtifactGeneratorSpec, CopyOperation, CrossNamespaceReference
from hookrace.installers.gitops.declaration_errors import unsupported
from hookrace.manifests.reading import own_output

_WILDCARD = re.compile(r"[*?\[]")

RootOfSource = Callable[[CrossNamespaceReference, Sequence[str]], Path]


def generated_artifact(generators: Sequence[Object], name: str, root_of_source: RootOfSource) -> Path | None:
    """Return a folder with the artifact's files, or None if no generator makes an artifact of this name."""
    for generator in generators:
        try:
            spec = ArtifactGeneratorSpec.model_validate(generator.get("spec"))
        except ValidationError as error:
            field = ".".join(str(step) for step in ("spec", *error.errors()[0]["loc"]))
            raise InputError(f"{describe(generator)} has an invalid {field}. Correct the field.") from None
        for artifact in spec.artifacts:
            if artifact.name == name:
                folder = temporary_files.new_folder()
                for operation in artifact.copy_operations:
                    _copy(generator, spec, operation, root_of_source, folder)
                return folder
    return None


def _copy(
    generator: Object, spec: ArtifactGeneratorSpec, operation: CopyOperation, root_of_source: RootOfSource, folder: Path
) -> None:
    if operation.strategy != "Overwrite":
        raise unsupported(f"the copy strategy {operation.strategy} of an ArtifactGenerator")
    alias, _, pattern = operation.from_.removeprefix("@").partition("/")
    destination = operation.to.removeprefix("@artifact").lstrip("/")
    source = next((source for source in spec.sources if source.alias == alias), None)
    if source is None or ".." in (*pattern.split("/"), *destination.split("/")) or "\0" in pattern + destination:
        raise InputError(f"{describe(generator)} has an invalid copy from {operation.from_!r}. Correct it.")
    fixed_part = _WILDCARD.split(pattern)[0].rpartition("/")[0] if _WILDCARD.search(pattern) else pattern
    root = root_of_source(source, [fixed_part]).absolute()
    copies = list(_files_and_destinations(root, fixed_part.strip("/"), pattern, destination))
    if not copies:
        raise InputError(f"{describe(generator)} copies {operation.from_!r}, which matches no file. Check the path.")
    for file, target in copies:
        if not any(
            _matches(file, glob) or _matches(target, glob) or fnmatchcase(file.name, glob) for glob in operation.exclude
        ):
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            (folder / target).unlink(missing_ok=True)
            (folder / target).symlink_to(root / file)


def _files_and_destinations(
    root: Path, fixed_part: str, pattern: str, destination: str
) -> Iterator[tuple[PurePosixPath, PurePosixPath]]:
    """Yield each file's path in the source and in the artifact. The rules are those of `cp -r`."""
    start = PurePosixPath(fixed_part)
    if (root / start).is_file():
        is_folder = not destination or destination.endswith("/")
        yield start, PurePosixPath(destination, start.name if is_folder else "")
        return
    for parent, _, names in own_output.walk(root / start):
        for file in (PurePosixPath((parent / name).relative_to(root)) for name in names):
            if not _WILDCARD.search(pattern):
                yield file, PurePosixPath(destination, file.relative_to(start.parent))
            elif _matches(file, pattern):
                yield file, PurePosixPath(destination, file.relative_to(start) if pattern.endswith("/**") else file)


def _matches(path: PurePosixPath, glob: str) -> bool:
    """Return True if the path matches the glob, in which only `**` stands for several folders."""

    def match(parts: Sequence[str], patterns: Sequence[str]) -> bool:
        if patterns and patterns[0] == "**":
            return any(match(parts[skipped:], patterns[1:]) for skipped in range(len(parts) + 1))
        if not parts or not patterns:
            return not parts and not patterns
        return fnmatchcase(parts[0], patterns[0]) and match(parts[1:], patterns[1:])

    return match(path.parts, re.sub(r"(\*\*/)+", "**/", glob).split("/"))
