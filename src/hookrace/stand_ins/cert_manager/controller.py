"""Runs the stand-in's issuer and its CA injector together."""

import threading

from hookrace.cluster.api import Api
from hookrace.core.kube import Object, annotations_of
from hookrace.core.labels import INJECT_CA_FROM
from hookrace.install.plan import Plan
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins.cert_manager.ca_injector import CaInjector
from hookrace.stand_ins.cert_manager.issuer import CertificateIssuer
from hookrace.stand_ins.cluster_memory import StandInMemory
from hookrace.stand_ins.schedule import Delays, Schedule


class CertManager:
    """The stand-in for cert-manager. It does nothing while the install runs a real cert-manager."""

    def __init__(self, api: Api, recorder: Recorder, memory: StandInMemory, delays: Delays) -> None:
        self._memory = memory
        self._schedule = Schedule(recorder, memory.due_times)
        self._issuer = CertificateIssuer(api, recorder, memory, delays)
        self._injector = CaInjector(api, recorder, memory, delays)
        self._lock = threading.Lock()  # `renew` is called from the scenario's thread.

    def use_plan(self, plan: Plan) -> None:
        """Issue certificates according to this install's plan from now on."""
        self._memory.plan = plan
        self._memory.signers.update(plan.signers)

    def reconcile(self) -> float | None:
        """Perform the writes that are due, and return the seconds until the next write is due."""
        if self._uses_real_cert_manager:
            return None
        with self._lock:
            self._issuer.reconcile()
            self._injector.reconcile()
        return self._schedule.seconds_to_next

    def renew(
        self, *, new_ca: bool, keep_old_ca: bool, seconds: float | None, only_leaf_certificates: bool = False
    ) -> None:
        if not self._uses_real_cert_manager:
            with self._lock:
                self._issuer.renew(
                    new_ca=new_ca,
                    keep_old_ca=keep_old_ca,
                    seconds=seconds,
                    only_leaf_certificates=only_leaf_certificates,
                )

    def has_injected_everywhere(self) -> bool:
        """Return True once every webhook configuration, CRD and APIService that requests a CA has the latest CA."""
        return self._issuer.watch_has_caught_up() and self._injector.is_up_to_date()

    def is_injection_pending(self, configuration: Object) -> bool:
        """Return True while the stand-in, or the real cainjector, has yet to fill the configuration's caBundles."""
        if not self._uses_real_cert_manager:
            return self._injector.is_pending(configuration)
        is_filled = all(webhook["clientConfig"].get("caBundle") for webhook in configuration.get("webhooks", []))
        return bool(annotations_of(configuration).get(INJECT_CA_FROM)) and not is_filled

    @property
    def _uses_real_cert_manager(self) -> bool:
        return self._memory.plan is not None and self._memory.plan.runs_own_cert_manager
