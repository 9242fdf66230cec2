"""All the stand-ins of one variant."""

from hookrace.core.kube import Object, ObjectRef, describe, dig, name_of, namespace_of
from hookrace.driver.state import LabState
from hookrace.install.installable import Installable
from hookrace.install.plan.model import BundleToFill
from hookrace.stand_ins.ca_store import Lags, Memory
from hookrace.stand_ins.cert_manager.issuer import Issuer
from hookrace.stand_ins.cloud_controllers import Surroundings
from hookrace.stand_ins.external_certificates import Outside
from hookrace.stand_ins.pod_swapping import tasks
from hookrace.stand_ins.pod_swapping.pod_webhook import Pods

_BOUNDS = ("LimitRange", "ResourceQuota")


class Cast:
    def __init__(self, state: LabState, memory: Memory) -> None:
        self._state, self._memory, self.lags = state, memory, Lags()
        self.issuer, self._outside = Issuer(state, memory, self.lags), Outside(state, memory, self.lags)
        self.pods, self.surroundings = Pods(state), Surroundings(state)
        self._kept_by_programs: list[BundleToFill] | None = None
        state.control(self.issuer.reconcile)

    def follow(self, install: Installable) -> None:
        """Once the Services that hookrace supplies are there, and before any pod is."""
        plan, state = install.plan, self._state
        if self._kept_by_programs is None:
            state.control(self._outside.reconcile)
            state.control(self.surroundings.reconcile, pause=0.5)
        self._kept_by_programs = [one for each in plan.stand_ins if each.work for one in each.work.bundles]
        self.issuer.follow(plan)
        self._outside.work = plan.supplied
        self.surroundings.follow(install)
        addresses = {
            f"{name_of(each)}.{namespace_of(each)}.svc": dig(state.api.get(each), "spec", "clusterIP")
            for each in plan.supplies
            if each["kind"] == "Service"
        }
        bounded = [namespace_of(each) for each in install.objects if each["kind"] in _BOUNDS and _bounds_compute(each)]
        outside = [f"{each.namespace}/{describe(each.workload)}" for each in plan.servers if each.added]
        spread = {"outside": outside} if state.cluster.workers else {}
        self.pods.follow(
            tasks.for_the_node(plan, self._memory, self.lags, addresses) | {"bounded": bounded, "spread": spread}
        )

    def have_yet_to_fill(self, configuration: Object) -> bool:
        """Its caBundle."""
        ref = ObjectRef.of(configuration)
        names = {
            name for each in self._kept_by_programs or () if ObjectRef.of(each.owner) == ref for name in each.webhooks
        }
        theirs = (each for each in configuration.get("webhooks", []) if each["name"] in names)
        return (
            any(each["clientConfig"].get("caBundle") != self._memory.ca for each in theirs)
            or self._outside.has_yet_to_edit(configuration)
            or self.issuer.has_yet_to_inject(configuration)
        )


def _bounds_compute(obj: Object) -> bool:
    hard = dig(obj, "spec", "hard", default={})
    return bool(dig(obj, "spec", "limits")) or any(
        key.rpartition(".")[2] in ("cpu", "memory", "ephemeral-storage") for key in hard
    )
