"""Read and write the output folder."""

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
from hookrace.core.result import DIFF, KUSTOMIZE_PATCH, LEDGER, REPORTS, RESULT_FILE, SCHEMA_VERSION, Result
from hookrace.machine import locks
from hookrace.report import html, junit, markdown, sarif
from hookrace.report.paths import file_path, is_safe
from hookrace.report.text import printable

_STAGING = ".hookrace-staging"


def ensure_writable(out: Path) -> None:
    """Fail before a long run, not after it."""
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
        raw = json.loads(path.read_bytes(), parse_float=_finite, parse_constant=_finite)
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
        problems = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()[:3])
        raise InputError(f"{path} is not a valid result: {printable(problems)}") from error


def save(result: Result, out: Path) -> None:
    """Write everything aside, then swap it in, so that a failure leaves the earlier result whole."""
    staging = out / _STAGING
    try:
        out.mkdir(parents=True, exist_ok=True)
        with locks.on_folder(out):
            shutil.rmtree(staging, ignore_errors=True)  # left by a killed run
            try:
                staging.mkdir()
                _swap(staging, out, _stage(result, staging))
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise MachineError(
            f"cannot write the report to {out}: {error.strerror or error}. Any earlier result there is unchanged."
        ) from error


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


def _stage(result: Result, staging: Path) -> list[str]:
    files = {file_path(outcome, name): text for outcome in result.variants for name, text in outcome.files.items()}
    fixes = {DIFF: result.check.diff, KUSTOMIZE_PATCH: result.check.kustomize_patch} if result.check else {}
    files |= {name: text for name, text in fixes.items() if text}
    for name, text in files.items():
        _write(staging / name, [text])
    _write(staging / LEDGER, (name + "\n" for name in files))
    _write(staging / "report.html", html.render(result))
    _write(staging / "junit.xml", [junit.render(result)])
    _write(staging / "summary.md", [markdown.render(result)])
    _write(staging / "findings.sarif", [sarif.render(result)])
    _write(staging / RESULT_FILE, _json(result), sync=True)
    return list(files)


def _json(result: Result) -> Iterator[str]:
    """A variant to a line, so that only one is held as text at a time."""
    yield json.dumps(result.model_dump(mode="json", exclude={"variants"}))[:-1] + ', "variants": ['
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


def _ours(out: Path) -> list[str]:
    """The earlier result's files, leaving out any entry that points elsewhere."""
    try:
        names = (out / LEDGER).read_text(encoding="utf-8", errors="replace").splitlines()
    except FileNotFoundError:
        return []
    return [
        name
        for name in names
        if (parts := name.split("/"))
        and (name in (DIFF, KUSTOMIZE_PATCH) or (len(parts) == 3 and parts[0] == "variants"))
        and all(map(is_safe, parts))
        and not _behind_link(out, name)
        and (out / name).is_file()
    ]


def _behind_link(out: Path, name: str) -> bool:
    return any((out / folder).is_symlink() for folder in Path(name).parents[:-1])


def _swap(staging: Path, out: Path, files: list[str]) -> None:
    earlier, fresh = _ours(out), [*files, LEDGER, *REPORTS]
    for name in (*fresh, RESULT_FILE):
        if _behind_link(out, name) or (out / name).is_dir():
            raise OSError(f"a link or a folder is in the way of {name}")
    with ExitStack() as undo:
        for index, name in enumerate([*earlier, *fresh]):
            if os.path.lexists(out / name):
                aside = (out / name).replace(staging / f"old-{index}")
                undo.callback(aside.replace, out / name)
        for name in fresh:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            undo.callback((staging / name).replace(out / name).unlink)
        # Last and in one step: even a kill leaves a whole result.json, from which the rest can be made again.
        (staging / RESULT_FILE).replace(out / RESULT_FILE)
        undo.pop_all()
    for folder in sorted({folder for name in earlier for folder in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # not empty
            (out / folder).rmdir()
