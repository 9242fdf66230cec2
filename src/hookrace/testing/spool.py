"""The spool: a temporary folder through which the processes of one pytest run exchange results."""

import os
from pathlib import Path

from hookrace.core import clock
from hookrace.core.result import Outcome, Result, Shard
from hookrace.machine.cache import digest


class Spool:
    """Reads and writes the files in the spool folder. Writes are atomic, so a reader never sees a partial file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.election_lock = folder / "election"  # held while a process decides whether it becomes the leader
        self.leader_lock = folder / "leader"  # held by the process that runs the variants, until they have ended
        self.stop_request = folder / "stop"  # created by an xdist controller that received SIGTERM
        self.run_was_abandoned = folder / "abandoned"  # created if pytest ended while variants were still running

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)

    def write_outcome(self, outcome: Outcome) -> None:
        self._write(f"outcome-{digest(outcome.id)}.json", outcome.model_dump_json())

    def read_outcome(self, variant_id: str) -> Outcome | None:
        path = self.folder / f"outcome-{digest(variant_id)}.json"
        return Outcome.model_validate_json(path.read_bytes()) if path.exists() else None

    def read_all_outcomes(self) -> list[Outcome]:
        return [Outcome.model_validate_json(path.read_bytes()) for path in self.folder.glob("outcome-*.json")]

    def write_run_summary(self, summary: Result) -> None:
        """Store the result of the whole run of variants, without the outcomes, which have their own files."""
        self._write("run.json", summary.model_dump_json())

    def read_run_summary(self) -> Result | None:
        path = self.folder / "run.json"
        return Result.model_validate_json(path.read_bytes()) if path.exists() else None

    def write_shard(self, shard: Shard) -> None:
        self._write("shard.json", shard.model_dump_json())

    def read_shard(self) -> Shard | None:
        path = self.folder / "shard.json"
        return Shard.model_validate_json(path.read_bytes()) if path.exists() else None

    def write_check(self, result: Result) -> None:
        """Store the result of one call of the `hookrace_check` fixture."""
        self._write(f"check-{clock.now():.6f}-{os.getpid()}.json", result.model_dump_json())

    def read_checks(self) -> list[Result]:
        """Return the results of the checks, in the order in which they ended."""
        return [Result.model_validate_json(path.read_bytes()) for path in sorted(self.folder.glob("check-*.json"))]

    def _write(self, name: str, text: str) -> None:
        self.create()
        draft = self.folder / f"draft-{os.urandom(8).hex()}"
        draft.write_bytes(text.encode())
        draft.rename(self.folder / name)
