"""One lab's connection to a running cluster."""

from pathlib import Path

from hookrace.cluster.api import Api
from hookrace.cluster.settings import ClusterSettings
from hookrace.core import labels
from hookrace.machine import binaries
from hookrace.recording.observer import Observer


class Connection:
    """The ways to reach a cluster: API clients, kubectl, the audit log and the health monitor.

    The API clients differ only in their User-Agent, which tells `AuditLog` how to count each request.
    """

    def __init__(self, observer: Observer, settings: ClusterSettings, lab_id: str) -> None:
        self.cluster = observer.cluster
        self.audit_log = observer.audit_log
        self.health = observer.health
        self._settings = settings
        self._lab_id = lab_id
        # Requests from this client count towards the scenario's verdict.
        self.api = self.api_with_user_agent(labels.SCENARIO_USER_AGENT)
        # For test requests with generated objects. A webhook may deny such an object, so a denial is not a failure.
        self.probe_api = self.api_with_user_agent(labels.PROBE_USER_AGENT)
        # Requests from this client appear on the timeline, but do not affect the verdict.
        self.diagnostic_api = self.api_with_user_agent(labels.DIAGNOSTIC_USER_AGENT)
        # Requests from this client do not appear on the timeline.
        self.unrecorded_api = self.cluster.api.with_user_agent(labels.UNRECORDED_USER_AGENT)

    def api_with_user_agent(self, agent: str) -> Api:
        """Return a client whose requests the audit log attributes to this lab and to the given agent."""
        return self.cluster.api.with_user_agent(f"{agent}/{self._lab_id}")

    @property
    def kubeconfig(self) -> Path:
        return self.cluster.record.kubeconfig

    def kubectl(self) -> Path:
        """Return the path of the kubectl binary, and download it on first use."""
        return binaries.find("kubectl", self._settings.kubernetes_version, self._settings.kubectl_bin)
