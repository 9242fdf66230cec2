"""Finds a repository's charts and kustomizations that have webhooks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.install.reader import read_any_manifests
from hookrace.installers import render_commands
from hookrace.installers.kustomize.origins import Kustomization
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import MAX_BYTES

_A_WEBHOOK = re.compile(rb"""^[ \t"-]*(kind\b.*WebhookConfiguration|strategy: *["']?Webhook)""", re.M)
_COMPONENT, _BUNDLE = (re.compile(rb"^kind: *%b\b" % each, re.M) for each in (b"Component", b"ClusterServiceVersion"))
_OF_OTHERS = ("node_modules", "vendor", "testdata")


@dataclass(frozen=True)
class Found:
    path: Path
    obstacle: str = ""  # why it cannot be checked as it is


def installs_in(top: Path) -> list[Found]:
    folders = sorted(_folders(top))
    charts = [each for each in folders if render_commands.is_chart(each) and _may_have_one(each)]
    built = {each: Kustomization(each).files for each in folders if not render_commands.is_chart(each)}
    built = {each: files for each, files in built.items() if _is_an_install(files)}
    bases = {file.resolve().parent for each, files in built.items() for file in files if _is_a_base(file, each)}
    return [_tried(each) for each in sorted([*charts, *(each for each in built if each.resolve() not in bases)])]


def _folders(top: Path) -> Iterator[Path]:
    for folder, folders, _ in own_output.walk(top):
        others = (*_OF_OTHERS, "charts", "templates") if render_commands.is_chart(folder) else _OF_OTHERS
        folders[:] = [each for each in folders if each not in others and not (folder / each / "pyvenv.cfg").exists()]
        yield from [folder] if render_commands.needs_rendering(folder) else []


def _may_have_one(chart: Path) -> bool:
    walked = (each for name in ("templates", "crds", "charts") for each in own_output.walk(chart / name))
    files = [folder / each for folder, _, names in walked for each in names]
    has_archives = any(map(render_commands.needs_rendering, files))
    return _mention(_A_WEBHOOK, files) or (has_archives and not _tried(chart).obstacle)


def _is_an_install(files: list[Path]) -> bool:
    """Not so a component, or what a bundle for OLM is made from."""
    return _mention(_A_WEBHOOK, files) and not _mention(_BUNDLE, files) and not _mention(_COMPONENT, files[:1])


def _is_a_base(file: Path, of: Path) -> bool:
    return file.resolve().parent != of.resolve() and file == render_commands.defining_file(file.parent)


def _mention(pattern: re.Pattern[bytes], files: list[Path]) -> bool:
    return any(
        pattern.search(each.read_bytes()) for each in files if each.is_file() and each.stat().st_size < MAX_BYTES
    )


def _tried(path: Path) -> Found:
    try:
        manifest = read_any_manifests([str(path)])
    except InputError:
        return Found(path, "It cannot be read as it is. `hookrace check` on its path says what it needs.")
    return Found(
        path, "" if manifest.every_webhook else "It has no webhook as it is. Give the values that switch one on."
    )
