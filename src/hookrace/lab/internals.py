"""`LabInternals` lets a built-in situation keep its steps in its own folder, without a new method of `Installed`."""

from dataclasses import dataclass

from hookrace.driver.connection import Connection
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.lab.deploying.deployed_version import DeployedVersion
from hookrace.recording.recorder import Recorder


@dataclass(frozen=True)
class LabInternals:
    """The objects that the methods of `Installed` are built from. They are not public API, and may change."""

    connection: Connection
    recorder: Recorder
    waiter: Waiter
    writer: Writer
    deployed_version: DeployedVersion
