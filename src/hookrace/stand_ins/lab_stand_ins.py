"""Starts the stand-ins of one lab, and tells them which install they serve."""

from collections.abc import Callable, Iterable

from hookrace.core import events
from hookrace.core.kube import Object, ObjectRef, dig, name_of, namespace_of
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.install.model import Install
from hookrace.install.plan import Plan
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import aks_enforcer
from hookrace.stand_ins.cert_manager.controller import CertManager
from hookrace.stand_ins.cert_manager.stand_in_crds import remove_stand_in_crds
from hookrace.stand_ins.cluster_memory import StandInMemory
from hookrace.stand_ins.external_certificates import ExternalCertProvider
from hookrace.stand_ins.finalizers import FinalizerRemover
from hookrace.stand_ins.load_balancers import assign_load_balancer_addresses
from hookrace.stand_ins.node_labels import label_nodes
from hookrace.stand_ins.pod_swapping.instructions import swap_instructions
from hookrace.stand_ins.pod_swapping.pod_webhook import PodWebhook
from hookrace.stand_ins.schedule import Delays

_CLOUD_REACTION_SECONDS = 0.5


class StandIns:
    """The lab's single entry point to its stand-ins. Nothing runs until `start` is called."""

    def __init__(
        self,
        connection: Connection,
        scope: LabScope,
        recorder: Recorder,
        waiter: Waiter,
        background: BackgroundTasks,
        memory: StandInMemory,
    ) -> None:
        self._connection = connection
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self._background = background
        self._memory = memory
        self._delays = Delays()
        self._cert_manager = CertManager(connection.api, recorder, memory, self._delays)
        self._external_certificates = ExternalCertProvider(connection.api, recorder, memory, self._delays)
        self._finalizers = FinalizerRemover(connection)
        self._pod_webhook = PodWebhook(connection, scope, waiter)
        self._plan: Plan | None = None

    def start(self) -> None:
        """Start the stand-in for cert-manager. The other stand-ins start with the first install."""
        self._background.start_controller(self._cert_manager.reconcile)

    def start_enforcer(self) -> aks_enforcer.Enforcer:
        """Start the stand-in for AKS's admissions enforcer."""
        enforcer = aks_enforcer.Enforcer(self._recorder)
        editor = aks_enforcer.SelectorEditor(self._connection.api, self._recorder)
        self._recorder.add(events.Action(text="the stand-in for AKS's admissions enforcer starts"))
        self._background.start_controller(editor.reconcile, pause=aks_enforcer.REACTION_SECONDS)
        return enforcer

    def delete_objects_conflicting_with(self, install: Install) -> None:
        """Delete stand-in objects that would conflict with the install. Call this before writing any of its objects."""
        if self._scope.has_cluster_to_itself:
            remove_stand_in_crds(self._connection.unrecorded_api, self._waiter, install)

    def configure_for(self, install: Install) -> None:
        """Configure all stand-ins for this install. Call this after creating `plan.supplies`, and before any pod."""
        if self._plan is None:
            self._background.start_controller(self._external_certificates.reconcile)
            self._background.start_controller(self._reconcile_cloud, pause=_CLOUD_REACTION_SECONDS)
        self._plan = install.plan
        self._cert_manager.use_plan(install.plan)
        self._external_certificates.set_writes(install.plan.writes_by_hookrace)
        self._finalizers.configure_for(install)
        cluster = self._connection.cluster
        label_nodes(self._connection.unrecorded_api, cluster.record.nodes, install)
        addresses = self._supplied_service_addresses(install.plan)
        self._pod_webhook.send_instructions(
            swap_instructions(install, self._memory.ca, self._delays, addresses, has_workers=bool(cluster.workers))
        )

    def exempt_from_stand_ins(self, objects: Iterable[Object]) -> None:
        """Do not replace the containers of these workloads, which a scenario defines, with stand-ins."""
        self._pod_webhook.exempt(objects)

    def hold_new_pods(self, workloads: Iterable[Object]) -> None:
        """Keep the new pods of these workloads from starting, and no longer those of any other workload."""
        self._pod_webhook.hold_new_pods(workloads)

    def delay_certificates(self, seconds: float, until: Callable[[], bool] = lambda: True) -> None:
        """Delay each certificate by `seconds`, and issue none before `until` returns True."""
        self._delays.certificate_seconds, self._delays.may_issue = seconds, until

    def delay_injection(self, seconds: float) -> None:
        """Delay each caBundle injection by `seconds`."""
        self._delays.injection_seconds = seconds

    @property
    def certificate_delay(self) -> float:
        return self._delays.certificate_seconds

    @property
    def injection_delay(self) -> float:
        return self._delays.injection_seconds

    def renew_certificates(
        self, *, new_ca: bool, keep_old_ca: bool, seconds: float | None, only_leaf_certificates: bool = False
    ) -> None:
        """Reissue the Certificates, valid for `seconds` if that is given. See CertificateIssuer.renew."""
        self._cert_manager.renew(
            new_ca=new_ca, keep_old_ca=keep_old_ca, seconds=seconds, only_leaf_certificates=only_leaf_certificates
        )

    def renew_supplied_certificate(self, secret: Object) -> None:
        """Renew a certificate that hookrace supplies in place of something outside the install."""
        self._external_certificates.renew(secret)

    def has_injected_everywhere(self) -> bool:
        """Return True once every object that requests a CA from cert-manager has the latest CA."""
        return self._cert_manager.has_injected_everywhere()

    def is_ca_bundle_pending(self, configuration: Object) -> bool:
        """Return True while a stand-in still has to fill the caBundle of this live webhook configuration."""
        return (
            self._awaits_injection_by_stand_in_pod(configuration)
            or self._external_certificates.is_pending(configuration)
            or self._cert_manager.is_injection_pending(configuration)
        )

    def _awaits_injection_by_stand_in_pod(self, configuration: Object) -> bool:
        """Return True if the stand-in for one of the install's programs has yet to inject its CA."""
        if self._plan is None:
            return False
        names: set[str] = set()
        for certificate_writes in [
            stand_in.certificate_writes for stand_in in self._plan.stand_ins if stand_in.certificate_writes
        ]:
            for bundle in certificate_writes.bundles:
                if ObjectRef.of(bundle.holder) == ObjectRef.of(configuration):
                    names.update(bundle.webhook_names)
        webhooks = [webhook for webhook in configuration.get("webhooks", []) if webhook["name"] in names]
        return any(webhook["clientConfig"].get("caBundle") != self._memory.ca.bundle for webhook in webhooks)

    def _reconcile_cloud(self) -> None:
        assign_load_balancer_addresses(self._connection.unrecorded_api, self._recorder)
        self._finalizers.reconcile()

    def _supplied_service_addresses(self, plan: Plan) -> dict[str, str]:
        """Return the cluster IP of each Service that hookrace supplies, keyed by the Service's DNS name."""
        addresses = {}
        for obj in plan.prerequisite_objects:
            if obj["kind"] == "Service":
                host = f"{name_of(obj)}.{namespace_of(obj)}.svc"
                addresses[host] = dig(self._connection.api.get(obj), "spec", "clusterIP")
        return addresses
