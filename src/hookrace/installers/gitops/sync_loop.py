"""Until the lab has moved."""

from hookrace.installers.steps import POLL_SECONDS
from hookrace.installers.webhook_servers import STANDSTILL_SECONDS

__all__ = ["POLL_SECONDS", "STANDSTILL_SECONDS"]
