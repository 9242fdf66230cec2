"""Saved results that a change must not alter unnoticed. Set UPDATE_PINS=1 to save them again, and review the diff."""

import json
import os
from pathlib import Path

FOLDER = Path(__file__).with_name("pins")


def pin_of(findings, exit_status=None):
    """Without an exit status, the one that the default --fail-on gives."""
    if exit_status is None:
        exit_status = int(any(finding.fails("error") for finding in findings))
    lines = sorted(f"{finding.severity} {finding.id} {finding.key}" for finding in findings)
    return {"exit": exit_status, "findings": lines}


class Pins:
    def __init__(self, name):
        self._file = FOLDER / f"{name}.json"

    def assert_same(self, name, pin):
        saved = json.loads(self._file.read_text()) if self._file.exists() else {}
        if os.environ.get("UPDATE_PINS"):
            self._file.write_text(json.dumps(saved | {name: pin}, indent=1, sort_keys=True) + "\n")
            return
        assert name in saved, f"{self._file.name} has no pin for {name}. Run this test with UPDATE_PINS=1."
        assert pin == saved[name], f"{name}: got {pin}, and {self._file.name} has {saved[name]}"
