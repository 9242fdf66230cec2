"""The git generator, which yields parameters for each matching folder or file of a repository."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from hookrace.core.errors import InputError
from hookrace.core.kube import Object
from hookrace.installers.argocd.application_sets.specs import GitGenerator, PathPattern
from hookrace.installers.argocd.application_sets.templates import TemplateEngine
from hookrace.installers.gitops.source_repository import SourceRepository
from hookrace.installers.helm.values import merge_values
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES, InputAllowance
from hookrace.manifests.reading.parsing import parse


def git_parameters(generator: GitGenerator, repository: SourceRepository, engine: TemplateEngine) -> list[Object]:
    patterns = generator.directories or generator.files
    fixed_parts = [re.split(r"[*?\[]", pattern.path)[0].rpartition("/")[0] for pattern in patterns]
    root = repository.root_of(generator.repo_url, generator.revision, fixed_parts)
    folders, files = [], []
    for parent, subfolders, names in own_output.walk(root):
        relative = PurePosixPath(parent.relative_to(root))
        folders += [relative / name for name in subfolders]
        files += [relative / name for name in names]
    if generator.directories:
        matches = [folder for folder in sorted(folders) if _is_selected(folder, patterns, is_folder=True)]
        return [_path_parameters(folder, "", generator.path_param_prefix, engine) for folder in matches]
    return [
        merge_values(
            engine.as_parameters(content), _path_parameters(file.parent, file.name, generator.path_param_prefix, engine)
        )
        for file in sorted(files)
        if _is_selected(file, patterns, is_folder=False)
        for content in _entries_in(root / file)
    ]


def _is_selected(path: PurePosixPath, patterns: list[PathPattern], *, is_folder: bool) -> bool:
    """An exclusion wins. In a pattern for files, as in `git ls-files`, `*` also matches slashes."""
    matching = [
        pattern
        for pattern in patterns
        if fnmatchcase(str(path), pattern.path) and (not is_folder or len(path.parts) == pattern.path.count("/") + 1)
    ]
    return bool(matching) and not any(pattern.exclude for pattern in matching)


def _entries_in(file: Path) -> Iterator[Object]:
    """Yield a file's mapping, or each mapping of its list."""
    with file.open(encoding="utf-8-sig", errors="replace") as opened:
        content = next((parsed.value for parsed in parse(opened.read(MAX_BYTES), str(file), InputAllowance())), None)
    for entry in content if isinstance(content, list) else [content or {}]:
        if not isinstance(entry, dict):
            raise InputError(f"{file} is neither a mapping nor a list of mappings. Correct the file, or the pattern.")
        yield entry


def _path_parameters(folder: PurePosixPath, file_name: str, prefix: str, engine: TemplateEngine) -> Object:
    names = {"basename": folder.name, "basenameNormalized": normalized(folder.name)}
    if file_name:
        names |= {"filename": file_name, "filenameNormalized": normalized(file_name)}
    if engine.uses_go:
        parameters = {"path": {"path": str(folder), "segments": list(folder.parts), **names}}
        return {prefix: parameters} if prefix else parameters
    path = f"{prefix}.path" if prefix else "path"
    segments = {f"{path}[{index}]": segment for index, segment in enumerate(folder.parts)}
    return {path: str(folder), **segments, **{f"{path}.{key}": name for key, name in names.items()}}


def normalized(name: str) -> str:
    """Return the name with only the characters that an object's name may have."""
    return re.sub(r"[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")
