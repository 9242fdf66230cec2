"""Replays the timelines that real clusters gave. `make timelines` records them again."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from unit.recordings import FOLDER, RECORDINGS
from unit.samples import empty_image

from hookrace import Event


def read_subject(run, folder):
    """Read the install of a run, with the platform and the nodes that the run had."""
    platform = run.platform or ("aks" if run.only == "enforcer" else "none")
    return replace(run.install.read(folder), platforms=frozenset({platform} - {"none"}), nodes=run.nodes)


@cache
def subject_of(recording, *edits, real=False):
    """Return the install that a recording was made of. Its files are gone once it is read."""
    with tempfile.TemporaryDirectory() as folder:
        run = RECORDINGS[recording]
        install = run.install.edited(*edits) if edits else run.install
        if real or "images" in install.options:
            install = install.running(lambda: empty_image(Path(folder), "example.invalid/any:1"))
        return read_subject(replace(run, install=install), Path(folder) / "input")


def timeline_of(recording):
    return [Event.model_validate_json(line) for line in (FOLDER / f"{recording}.jsonl").read_text().splitlines()]


def without(recording, *kinds):
    """Return a recording's timeline without the events of these kinds."""
    return [event for event in timeline_of(recording) if event.kind not in kinds]
