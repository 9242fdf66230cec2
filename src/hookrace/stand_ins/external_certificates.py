"""Provides the certificates that the input leaves to something else, and makes the few edits that cannot be avoided."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import partial

from hookrace.core.kube import Object, ObjectRef, dig, name_of, namespace_of, reference
from hookrace.driver.state import LabState
from hookrace.install.plan.model import BundleToFill, SecretToFill, Work
from hookrace.stand_ins.ca_store import Lags, Memory
from hookrace.stand_ins.schedule import Schedule

MANAGER = "hookrace-outside"


class Outside:
    def __init__(self, state: LabState, memory: Memory, lags: Lags) -> None:
        self._state, self._memory, self._lags = state, memory, lags
        self._schedule = Schedule(state, memory.due)
        self.work = Work()

    def reconcile(self) -> float | None:
        latest, after, lags = self._state.recorder.latest, self._schedule.after, self._lags
        for each in self.work.secrets:
            secret, home = latest(each.secret), latest(reference("v1", "Namespace", namespace_of(each.secret)))
            is_filled = data_for(each, self._memory).items() <= dig(secret, "data", default={}).items()
            if not is_filled and (cue := secret or (None if each.shipped else home)):
                after(lags.certificate, cue, name_of(each.secret), partial(self._fill, each), lags.may_issue())
        for ref in dict.fromkeys(ObjectRef.of(each.owner) for each in self.work.bundles):
            bundles = self._bundles_of(ref)
            if (owner := latest(bundles[0].owner)) and all(cas := tuple(map(self._ca_for, bundles))):
                is_first = owner["metadata"].get("generation") == 1 and not any(each.redirect for each in bundles)
                after(lags.injection if is_first else 0, owner, cas, partial(self._edit, bundles))
        return self._schedule.seconds_to_next

    def has_yet_to_edit(self, configuration: Object) -> bool:
        bundles = self._bundles_of(ObjectRef.of(configuration))
        return bool(bundles) and not self._schedule.is_done(configuration, tuple(map(self._ca_for, bundles)))

    def _bundles_of(self, ref: ObjectRef) -> list[BundleToFill]:
        return [each for each in self.work.bundles if ObjectRef.of(each.owner) == ref]

    def _ca_for(self, bundle: BundleToFill) -> str:
        if not bundle.from_secret:
            return self._memory.ca
        files = dig(self._state.recorder.latest(bundle.from_secret), "data", default={})
        ranked = sorted(
            (each for each in files if "key" not in each.lower()), key=lambda each: "ca" not in each.lower()
        )
        return next((files[each] for each in ranked if files[each]), "")

    def _fill(self, wanted: SecretToFill, _cue: Object) -> None:
        secret = wanted.secret | {"data": data_for(wanted, self._memory)}
        written = self._state.api.apply(secret, manager=MANAGER).obj
        if wanted.shipped:
            self._let_go_of(written)

    def _edit(self, bundles: list[BundleToFill], owner: Object) -> None:
        api = self._state.api
        before = api.get(owner)
        obj = deepcopy(before)
        for bundle in bundles:
            for client in _clients_of(obj, bundle.webhooks):
                if not bundle.keeps_its_ca:
                    client["caBundle"] = self._ca_for(bundle)
                if (service := bundle.redirect) and "url" in client:
                    address = dig(api.get(service), "spec", "clusterIP")
                    client["url"] = f"https://{address}/"  # its own path may hold a token
                elif service:
                    client["service"] |= {"name": name_of(service), "namespace": namespace_of(service), "port": 443}
        if obj != before:
            self._let_go_of(api.update(obj, manager=MANAGER).obj)

    def _let_go_of(self, obj: Object) -> None:
        """A real cluster has no such writer, so the install's next server-side apply must meet no conflict with it."""
        others = [each for each in obj["metadata"]["managedFields"] if each["manager"] != MANAGER]
        self._state.api.patch(obj, {"metadata": {"managedFields": others or [{}]}})


def data_for(wanted: SecretToFill, memory: Memory) -> dict[str, str]:
    files = memory.files_for(wanted.dns_names)
    return files | {alias: files[name] for alias, name in wanted.keys.items()}


def _clients_of(obj: Object, webhooks: Sequence[str]) -> Iterator[Object]:
    yield from (each["clientConfig"] for each in obj.get("webhooks", []) if each["name"] in webhooks)
    if client := dig(obj, "spec", "conversion", "webhook", "clientConfig"):
        yield client
    if obj["kind"] == "APIService":
        yield obj["spec"]
