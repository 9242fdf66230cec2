"""The objects through which an installer acts on a cluster."""

from dataclasses import dataclass

from hookrace.driver.connection import Connection
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.retry import RetryQueue
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.installers.apply_status import ApplyStatus
from hookrace.installers.job_failures import JobFailures
from hookrace.installers.webhook_servers import WebhookServers
from hookrace.recording.recorder import Recorder


@dataclass(frozen=True)
class InstallContext:
    """The helpers that write to and wait for the cluster, and the install's state. Shared by all its installers."""

    connection: Connection
    scope: LabScope
    recorder: Recorder
    waiter: Waiter
    writer: Writer
    object_waits: ObjectWaits
    retry_queue: RetryQueue
    apply_status: ApplyStatus
    servers: WebhookServers
    job_failures: JobFailures
