"""The object that a scenario drives."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from hookrace import labels
from hookrace.definition import ordering as orderings
from hookrace.definition.ordering import Ordering, Orderings
from hookrace.errors import InputError
from hookrace.kube import CONFIGURATION_KINDS, Object, describe, name_of
from hookrace.lab import enforcer, toys, traffic
from hookrace.lab.rig import Rig
from hookrace.lab.toys import ToyWebhook
from hookrace.lab.watching import Watching
from hookrace.machine import pod_image
from hookrace.observe.pods import Injection


class Lab(Watching):
    """Two fresh namespaces on a running cluster, and verbs to race things in them. All that happens is recorded."""

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        self.namespace, self.webhook_namespace, self.image = rig.namespace, rig.webhook_namespace, pod_image.name()
        rig.control(self._issuer.reconcile)

    def webhook(
        self,
        *,
        failure_policy: str = "Fail",
        startup_delay: float = 0,
        latency: float = 0,
        timeout: int = 10,
        readiness: str = "tls",
        replicas: int = 1,
        shutdown_delay: float = 0,
        reloads_certificate: bool = True,
        keep_alive: bool = False,
        validating: bool = False,
    ) -> ToyWebhook:
        """The objects of a toy webhook for pods in `namespace` that carry the identity label. Nothing is applied."""
        if readiness not in ("tls", "early"):
            raise InputError(f"readiness cannot be {readiness!r}. Accepted: tls, early.")
        flags = {
            "startup-delay": startup_delay,
            "latency": latency,
            "readiness": readiness,
            "shutdown-delay": shutdown_delay,
            "read-once": not reloads_certificate,
            "keep-alive": keep_alive,
        }
        entry = {"failurePolicy": failure_policy, "timeoutSeconds": timeout}
        return toys.webhook(self._rig, validating=validating, replicas=replicas, entry=entry, flags=flags)

    def workload(self, behaviour: str = "tolerant", *, name: str = "", labelled: bool = True) -> list[Object]:
        """The objects of a toy workload, its Deployment last. Nothing is applied."""
        if behaviour not in toys.WORKLOADS:
            raise InputError(f"there is no workload {behaviour!r}. Accepted: {', '.join(toys.WORKLOADS)}.")
        return toys.workload(self._rig, behaviour, name or behaviour, labelled)

    def pod(self, name: str = "pod") -> Object:
        """A bare pod that wants the webhook's mutation. Nothing is applied."""
        return toys.pod(self._rig, name)

    def install(self, objects: Sequence[Object], ordering: str | Ordering = "verified") -> None:
        """Apply objects phase by phase, passing each phase's gate before the next."""
        phases = Orderings().argument(ordering) if isinstance(ordering, str) else ordering
        self._rig.start_clock("install")
        unconfirmed: list[Object] = []
        for phase, members in orderings.split(phases, objects):
            name = phase.name or str(phase)
            self._rig.record(
                "phase-started", f"phase {name}: {', '.join(map(describe, members)) or 'nothing to write'}"
            )
            self.apply(*members)
            if phase.gate != "none":
                self.wait_ready(*members)
            unconfirmed += [each for each in members if each["kind"] in CONFIGURATION_KINDS]
            while unconfirmed and phase.gate in ("in-force", "mutating"):
                self.wait_in_force(unconfirmed.pop())
            if phase.gate == "mutating":
                self.wait_until_mutating()
            if phase.gate != "none":
                self._rig.record("gate-passed", f"phase {name} passes its gate ({phase.gate})")

    def settle(self, webhook: ToyWebhook, *, with_bundle: bool = True) -> None:
        """Wait out the moment after an install, until the API server knows the endpoints and the configuration."""
        self.wait_for_endpoints(webhook.service)
        self.wait_in_force(webhook.configuration, with_bundle=with_bundle)

    def expect_injection(self, name: str, selector: Mapping[str, str] | None = None) -> None:
        """For your own webhook: pods with these labels should get a variable, container, volume or label so named."""
        self._rig.recorder.injection = Injection(name, dict(selector or {labels.IDENTITY: "true"}))

    def delay_certificates(self, seconds: float, *, and_until: Callable[[], bool] = lambda: True) -> None:
        """Have the stand-in issuer write each Secret this long after its Certificate appears."""
        self._issuer.certificate_lag, self._issuer.may_issue = seconds, and_until

    def delay_ca_injection(self, seconds: float) -> None:
        """Have the stand-in issuer fill in each caBundle this long after it could."""
        self._issuer.injection_lag = seconds

    def renew_certificates(
        self, *, new_ca: bool = False, keep_old_ca: bool = False, valid_for: float | None = None
    ) -> None:
        """Issue every Certificate again. Bundles hold the signing CA alone, unless `keep_old_ca`."""
        self._rig.record(
            "action", f"certificates are renewed under {'a new' if new_ca else 'the same'} CA", "certificate"
        )
        self._issuer.renew(new_ca=new_ca, keep_old_ca=keep_old_ca, seconds=valid_for)

    def webhook_logs(self) -> list[str]:
        """The log of each running webhook container."""
        recorder = self._rig.recorder
        pods = [pod for pod in recorder.every("Pod") if recorder.lane_of(pod) == "webhook"]
        for pod in pods:
            self._rig.observer.keep_logs(recorder, pod)
        return [log for name, log in recorder.logs.items() if name.split("/")[0] in map(name_of, pods)]

    def steady_requests(self, per_second: float = 10) -> AbstractContextManager[None]:
        """Send dry-run pod creates for as long as the `with` block lasts. The outcome's `requests` counts them."""
        pod = self.pod("request")
        return traffic.steady(self._rig, lambda: self._rig.api.create(pod, dry_run=True), per_second)

    def start_enforcer(self) -> None:
        """Run the stand-in for AKS's admissions enforcer on this variant's webhook configurations."""
        self._rig.record("action", "the stand-in for AKS's admissions enforcer starts")
        self._rig.control(enforcer.Enforcer(self._rig).reconcile, pause=enforcer.REACTION_SECONDS)

    def declare_racy(self, why: str) -> None:
        """Say that chance decides this variant's verdict. Reports then point to --repeat for its rate."""
        self._rig.record("racy", why)


def rig_of(lab: Lab) -> Rig:
    """For hookrace's own scenarios that must reach into a node."""
    return lab._rig
