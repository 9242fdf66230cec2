"""Has the stand-in for cert-manager renew an install's Certificates, as their Issuers would."""

from hookrace.core import events
from hookrace.driver.waiter import Waiter
from hookrace.lab.deploying.ca_bundle_wait import CaBundleWait
from hookrace.lab.probing.webhook_status import WebhookStatus
from hookrace.lab.servers.startup_failures import StartupFailures
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import StandIns


class IssuerStandInRenewal:
    """Renews certificates. A certificate gets a new CA only if it comes from a SelfSigned Issuer."""

    def __init__(
        self,
        recorder: Recorder,
        waiter: Waiter,
        stand_ins: StandIns,
        ca_bundles: CaBundleWait,
        status: WebhookStatus,
        failures: StartupFailures,
    ) -> None:
        self._recorder = recorder
        self._waiter = waiter
        self._stand_ins = stand_ins
        self._ca_bundles = ca_bundles
        self._status = status
        self._failures = failures

    def run(self, timeout: float, *, keep_old_ca: bool) -> None:
        """Renew the certificates.

        With `keep_old_ca`, each caBundle keeps the old CA next to the new CA, and this method returns only after the
        new caBundles have taken effect.
        """
        if not keep_old_ca:
            self._recorder.add(
                events.BundlesReplaced(
                    lane="certificate", text="each caBundle is replaced, and does not keep the old CA"
                )
            )
        self._stand_ins.renew_certificates(
            new_ca=True, keep_old_ca=keep_old_ca, seconds=None, only_leaf_certificates=True
        )
        if keep_old_ca:
            # Updating a large CRD takes seconds. On a real cluster, the kubelet would not refresh a mounted Secret that
            # soon, so wait for all caBundles before the caller forces a refresh.
            self._waiter.holds_within(timeout, self._stand_ins.has_injected_everywhere)
            self._ca_bundles.wait_until_in_force(
                self._status.working_configurations(), timeout, self._failures.find_abort_reason
            )
