"""Writes a result and its reports into the output folder, and reads a result back."""

import json
import math
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import ValidationError

from hookrace.core.errors import InputError, MachineError
from hookrace.core.result import DIFF, KUSTOMIZE_PATCH, REPORTS, RESULT_FILE, SCHEMA_VERSION, WRITTEN_FILES_LIST, Result
from hookrace.machine import locks
from hookrace.report import html, junit, markdown, sarif
from hookrace.report.file_names import is_safe_name, variant_file_path
from hookrace.report.text import printable

_STAGING_FOLDER = ".hookrace-staging"


def ensure_writable(out: Path) -> None:
    """Raise InputError if `save` could not write to this folder, so that this is known before a long run."""
    try:
        if out.exists() and not out.is_dir():
            raise InputError(f"--out {out} is not a folder")
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=out, buffering=0) as scratch:
            scratch.write(b"hookrace")
        for name in (RESULT_FILE, *REPORTS):
            if (out / name).is_dir():
                raise InputError(f"--out {out}: {name} is a folder, and must be a file")
        variants = out / "variants"
        if variants.is_symlink() or (variants.exists() and not variants.is_dir()):
            raise InputError(f"--out {out}: variants is a file or a link, and must be a folder")
    except OSError as error:
        raise InputError(f"cannot write to --out {out}: {error.strerror or error}") from error


def load(path: Path) -> Result:
    """Read a result.json, or the one in a folder."""
    try:
        if path.is_dir():
            path = path / RESULT_FILE
        raw = json.loads(path.read_bytes(), parse_float=_parse_finite_number, parse_constant=_parse_finite_number)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    version = raw.get("schema_version") if isinstance(raw, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is not a hookrace result: it has no valid schema_version")
    if version > SCHEMA_VERSION:
        raise InputError(f"{path} has schema_version {version}; this hookrace reads {SCHEMA_VERSION}. Upgrade it.")
    try:
        return Result.model_validate(raw)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()[:3]]
        raise InputError(f"{path} is not a valid result: {printable('; '.join(problems))}") from error


def save(result: Result, out: Path) -> None:
    """Write all files to a staging folder and then move them into `out`, so that a failure keeps the earlier result."""
    staging = out / _STAGING_FOLDER
    try:
        out.mkdir(parents=True, exist_ok=True)
        with locks.on_folder(out):
            shutil.rmtree(staging, ignore_errors=True)  # left by a killed run
            try:
                staging.mkdir()
                optional_files = _write_all_files(result, staging)
                _move_into_place(staging, out, optional_files)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise MachineError(
            f"cannot write the report to {out}: {error.strerror or error}. Any earlier result there is unchanged."
        ) from error


def _parse_finite_number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


def _write_all_files(result: Result, folder: Path) -> list[str]:
    """Return the names of the files that not every result has: the fixes, and the files of the variants."""
    optional_files = {}
    for outcome in result.variants:
        for name, text in outcome.files.items():
            optional_files[variant_file_path(outcome, name)] = text
    if result.check and result.check.diff:
        optional_files[DIFF] = result.check.diff
    if result.check and result.check.kustomize_patch:
        optional_files[KUSTOMIZE_PATCH] = result.check.kustomize_patch
    for name, text in optional_files.items():
        _write(folder / name, [text])
    _write(folder / WRITTEN_FILES_LIST, (name + "\n" for name in optional_files))
    _write(folder / "report.html", html.render(result))
    _write(folder / "junit.xml", [junit.render(result)])
    _write(folder / "summary.md", [markdown.render(result)])
    _write(folder / "findings.sarif", [sarif.render(result)])
    _write(folder / RESULT_FILE, _render_json(result), sync=True)
    return list(optional_files)


def _render_json(result: Result) -> Iterator[str]:
    """Yield result.json with one variant to a line, so that only one variant is held as text at a time."""
    without_variants = json.dumps(result.model_dump(mode="json", exclude={"variants"}))
    yield without_variants.removesuffix("}") + ', "variants": ['
    for index, outcome in enumerate(result.variants):
        yield ",\n" if index else "\n"
        yield json.dumps(outcome.model_dump(mode="json"))
    yield "\n]}\n"


def _write(path: Path, chunks: Iterable[str], *, sync: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(chunks)
        if sync:
            file.flush()
            os.fsync(file.fileno())


def _move_into_place(staging: Path, out: Path, optional_files: list[str]) -> None:
    """Replace the earlier result's files with the staged ones. If any step fails, undo them all."""
    old_files, new_files = _earlier_optional_files(out), [*optional_files, WRITTEN_FILES_LIST, *REPORTS]
    for name in (*new_files, RESULT_FILE):
        if _is_below_a_symlink(out, name) or (out / name).is_dir():
            raise OSError(f"a link or a folder is in the way of {name}")
    with ExitStack() as undo:
        for index, name in enumerate([*old_files, *new_files]):
            if os.path.lexists(out / name):
                backup = (out / name).replace(staging / f"old-{index}")
                undo.callback(backup.replace, out / name)
        for name in new_files:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(out / name)
            undo.callback((out / name).unlink)
        # result.json goes last and in one step. Even a kill leaves a whole one, from which the rest can be rendered.
        (staging / RESULT_FILE).replace(out / RESULT_FILE)
        undo.pop_all()
    old_folders = {folder for name in old_files for folder in Path(name).parents[:-1]}
    for folder in sorted(old_folders, reverse=True):
        with suppress(OSError):  # the folder is not empty
            (out / folder).rmdir()


def _earlier_optional_files(out: Path) -> list[str]:
    """Return the files that the earlier result listed as its own, and that may therefore be deleted."""
    try:
        names = (out / WRITTEN_FILES_LIST).read_text(encoding="utf-8", errors="replace").splitlines()
    except FileNotFoundError:
        return []
    return [name for name in names if _is_own_file(out, name)]


def _is_own_file(out: Path, name: str) -> bool:
    """Return True if `save` could have written this file. Someone may have edited the list to point elsewhere."""
    parts = name.split("/")
    is_variant_file = len(parts) == 3 and parts[0] == "variants" and all(map(is_safe_name, parts))
    if not is_variant_file and name not in (DIFF, KUSTOMIZE_PATCH):
        return False
    return not _is_below_a_symlink(out, name) and (out / name).is_file()


def _is_below_a_symlink(out: Path, name: str) -> bool:
    return any((out / folder).is_symlink() for folder in Path(name).parents[:-1])
