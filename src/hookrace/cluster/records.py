"""Stores a record in the cache for each cluster that hookrace created. hookrace never touches any other cluster."""

import secrets
import shutil
from pathlib import Path
from typing import BinaryIO, Self

import pydantic

from hookrace.core import progress
from hookrace.core.errors import MachineError
from hookrace.core.result import Environment
from hookrace.machine import cache, engine, locks


class ClusterRecord(pydantic.BaseModel):
    """What a later run needs to know to reuse or remove a cluster."""

    model_config = pydantic.ConfigDict(populate_by_name=True)

    name: str
    engine: str
    workers: int = 0
    # the Settings.reuse_key that the cluster was created with
    reuse_key: str = pydantic.Field(default="", alias="shape")
    kept: bool = False  # If True, the cluster keeps running after the run ends, until `hookrace down`.
    toy_image: str = ""  # the name and tag of the sample webhook image that the nodes loaded last
    environment: Environment = Environment()

    @classmethod
    def new(cls, engine: str, workers: int, reuse_key: str) -> Self:
        return cls(name=f"hookrace-{secrets.token_hex(4)}", engine=engine, workers=workers, shape=reuse_key)

    @property
    def folder(self) -> Path:
        return _clusters_folder() / self.name

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def nodes(self) -> list[str]:
        """The names that kind gives the nodes. The control plane node comes first."""
        names = [f"{self.name}-control-plane"]
        for number in range(1, self.workers + 1):
            names.append(f"{self.name}-worker" if number == 1 else f"{self.name}-worker{number}")
        return names

    def lock_as_in_use(self) -> BinaryIO:
        """Mark the cluster as in use until the returned file is closed or this process dies."""
        with cache.explained_disk_errors():
            return locks.lock(self.folder / "in-use", shared=True)

    def is_in_use(self) -> bool:
        return locks.is_held(self.folder / "in-use")

    def save(self) -> None:
        # Write and then rename, because another run may be reading the record.
        draft = self.folder / "record.draft"
        with cache.explained_disk_errors():
            draft.write_text(self.model_dump_json(by_alias=True))
            draft.rename(self.folder / "record.json")

    def remove(self) -> None:
        """Remove the cluster's containers, volumes and network, and then this record."""
        engine.named(self.engine).remove_cluster(self.name, self.nodes)
        shutil.rmtree(self.folder, ignore_errors=True)


def all_records() -> list[ClusterRecord]:
    """Return the records of all clusters, whichever run created them."""
    records = []
    for path in sorted(_clusters_folder().glob("hookrace-*/record.json")):
        try:
            records.append(ClusterRecord.model_validate_json(path.read_bytes()))
        except FileNotFoundError:
            continue  # The run that owns the cluster has just removed it.
        except (pydantic.ValidationError, OSError):
            # The record is damaged, but its folder's name still proves that hookrace created the cluster.
            records.append(ClusterRecord(name=path.parent.name, engine=engine.find().choice, workers=1))
    return records


def remove_leftovers() -> list[str]:
    """Remove the clusters of runs that were killed, and return their names."""
    removed = []
    for record in all_records():
        if record.kept or record.is_in_use():
            continue
        try:
            record.remove()
        except MachineError as error:
            progress.say(f"Could not remove the leftover cluster {record.name}: {error}")
        else:
            progress.say(f"Removed {record.name}, which a killed run left behind")
            removed.append(record.name)
    return removed


def _clusters_folder() -> Path:
    return cache.root() / "clusters"
