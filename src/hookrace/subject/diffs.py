"""Patches as the user can apply them: a diff for plain files, and a kustomize patch for all else."""

import difflib
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import yaml

from hookrace.errors import InputError
from hookrace.kube import Object, ObjectRef
from hookrace.subject.editing import Editor
from hookrace.subject.manifest import Document, Manifest
from hookrace.subject.patches import combined, merged
from hookrace.subject.reading import read_any_manifests

_BOM = "\ufeff"


def written_out(manifest: Manifest, patches: Sequence[Object]) -> tuple[str, str]:
    """The diff, with paths from the current folder, and the kustomize patch. No file is changed."""
    documents = {each.ref: each for each in manifest.documents}
    by_file: dict[str, list[tuple[Document, Object]]] = {}
    for patch in combined(patches):
        by_file.setdefault(documents[ObjectRef.of(patch)].file, []).append((documents[ObjectRef.of(patch)], patch))
    diffs = {file: _diff(manifest, Path(file), changes) for file, changes in by_file.items()}
    rest = [patch for file, changes in by_file.items() if not diffs[file] for _, patch in changes]
    return "".join(diffs.values()), for_kustomize(rest)


def for_kustomize(patches: Sequence[Object]) -> str:
    return str(yaml.safe_dump_all(combined(patches), sort_keys=False, explicit_start=True))


def _diff(manifest: Manifest, file: Path, changes: list[tuple[Document, Object]]) -> str:
    """Empty if the file is rendered, lies outside this folder, is not UTF-8, or shares what must change by an alias."""
    if any(document.origin.tool != "kubectl" for document, _ in changes):
        return ""
    with suppress(OSError, ValueError, LookupError, yaml.YAMLError, InputError):
        name, old = file.resolve().relative_to(Path.cwd().resolve()).as_posix(), file.read_bytes().decode()
        body = old.removeprefix(_BOM)
        editor = Editor(body, is_json=file.suffix.lower() == ".json")
        for document, patch in changes:
            editor.change(document.obj, merged(document.obj, patch))
        new = old.removesuffix(body) + editor.result()
        expected = _read(old, manifest)
        expected |= {each.ref: merged(expected[each.ref], patch) for each, patch in changes}
        if _read(new, manifest) == expected:
            secrets = [each.obj for each in manifest.of_kind("Secret")]
            diff = _unified(name, old, new, context=1 if secrets else 3)
            return "" if any(line in diff for each in secrets for line in _data_lines(each)) else diff
    return ""


def _read(text: str, like: Manifest) -> dict[ObjectRef, Object]:
    return {
        each.ref: each.obj for each in read_any_manifests(["-"], like.namespace, io.BytesIO(text.encode())).documents
    }


def _data_lines(secret: Object) -> list[str]:
    values = [*secret.get("data", {}).values(), *secret.get("stringData", {}).values()]
    return [line.strip() for each in values for line in str(each).splitlines() if line.strip()]


def _unified(name: str, old: str, new: str, context: int) -> str:
    """Without git's own header, so that git counts the paths from the current folder."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", each) for each in (old, new))
    tab = "\t" if " " in name else ""
    lines = difflib.unified_diff(before, after, f"a/{name}{tab}", f"b/{name}{tab}", n=context)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
