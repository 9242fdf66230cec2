"""A record for each cluster that hookrace made. Nothing without a record is ever touched."""

import secrets
import shutil
from pathlib import Path
from typing import BinaryIO, Self

import pydantic

from hookrace.core import progress
from hookrace.core.errors import MachineError
from hookrace.core.result import Environment
from hookrace.machine import cache, engine, locks


class Record(pydantic.BaseModel):
    name: str
    engine: str
    workers: int = 0
    shape: str = ""
    kept: bool = False
    toy_image: str = ""  # the last one loaded
    environment: Environment = Environment()

    @classmethod
    def new(cls, engine: str, workers: int, shape: str) -> Self:
        return cls(name=f"hookrace-{secrets.token_hex(4)}", engine=engine, workers=workers, shape=shape)

    @property
    def folder(self) -> Path:
        return _root() / self.name

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def nodes(self) -> list[str]:
        workers = [f"{self.name}-worker{number if number > 1 else ''}" for number in range(1, self.workers + 1)]
        return [f"{self.name}-control-plane", *workers]

    def hold(self) -> BinaryIO:
        """Marks the cluster as in use until the returned file is closed or the process dies."""
        with cache.explained_disk_errors():
            return locks.lock(self.folder / "in-use", shared=True)

    def in_use(self) -> bool:
        return locks.is_held(self.folder / "in-use")

    def save(self) -> None:
        with cache.explained_disk_errors():
            (self.folder / "record.draft").write_text(self.model_dump_json())
            (self.folder / "record.draft").rename(self.folder / "record.json")

    def remove(self) -> None:
        engine.named(self.engine).remove_cluster(self.name, self.nodes)
        shutil.rmtree(self.folder, ignore_errors=True)


def _root() -> Path:
    return cache.root() / "clusters"


def every() -> list[Record]:
    records = []
    for path in sorted(_root().glob("hookrace-*/record.json")):
        try:
            records.append(Record.model_validate_json(path.read_bytes()))
        except FileNotFoundError:
            continue  # its run has just removed it
        except (pydantic.ValidationError, OSError):
            # The folder's name still proves that the cluster is ours.
            records.append(Record(name=path.parent.name, engine=engine.find().choice, workers=1))
    return records


def remove_leftovers() -> list[str]:
    """Remove the clusters of runs that were killed, and return their names."""
    removed = []
    for record in every():
        if not record.kept and not record.in_use():
            try:
                record.remove()
            except MachineError as error:
                progress.say(f"Could not remove the leftover cluster {record.name}: {error}")
            else:
                progress.say(f"Removed {record.name}, which a killed run left behind")
                removed.append(record.name)
    return removed
