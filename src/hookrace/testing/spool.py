"""A folder through which pytest's processes, one or many, hand each other results."""

import os
from pathlib import Path

from hookrace.core.result import Outcome, Result
from hookrace.machine.cache import digest


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.leader = folder / "leader"  # locked by the process that runs the variants
        self.stop = folder / "stop"  # made by an xdist controller that got SIGTERM

    def put_outcome(self, outcome: Outcome) -> None:
        self._write(f"outcome-{digest(outcome.id)}.json", outcome.model_dump_json())

    def outcome(self, variant_id: str) -> Outcome | None:
        path = self.folder / f"outcome-{digest(variant_id)}.json"
        return Outcome.model_validate_json(path.read_bytes()) if path.exists() else None

    def put_result(self, name: str, result: Result) -> None:
        self._write(f"result-{name}.json", result.model_dump_json())

    def result(self, name: str) -> Result | None:
        path = self.folder / f"result-{name}.json"
        return Result.model_validate_json(path.read_bytes()) if path.exists() else None

    def outcomes(self) -> list[Outcome]:
        return [Outcome.model_validate_json(path.read_bytes()) for path in self.folder.glob("outcome-*.json")]

    def checks(self) -> list[Result]:
        return [
            Result.model_validate_json(path.read_bytes()) for path in sorted(self.folder.glob("result-check-*.json"))
        ]

    def _write(self, name: str, text: str) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        draft = self.folder / f"draft-{os.urandom(8).hex()}"
        draft.write_bytes(text.encode())
        draft.rename(self.folder / name)
