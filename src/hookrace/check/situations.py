"""The situations that a user's install is put through, one after the other on one cluster."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress

from hookrace.check import probing
from hookrace.check.installation import READY_SECONDS, Installation, workload_of
from hookrace.check.probing import Prober
from hookrace.cluster.api import Refused
from hookrace.errors import InputError, MachineError
from hookrace.kube import CONFIGURATION_KINDS, Object, describe, dig, name_of
from hookrace.lab import enforcer, traffic
from hookrace.lab.lab import Lab, rig_of
from hookrace.lab.rig import DeadlineMissed
from hookrace.subject.adapt import Install
from hookrace.subject.images import RealImage
from hookrace.subject.manifest import Document
from hookrace.subject.reading.kinds import INITIAL_NAMESPACES
from hookrace.waiting import poll

# In the order in which they run: those that leave the install changed come last.
SITUATIONS = ("cold-start", "rollout", "rotation", "outage", "enforcer", "uninstall")
INSTALL = "install"  # takes the place of cold-start when that is not asked for
STARTUP_DELAY = 5
CERTIFICATE_LAG = 3
ROTATION_SECONDS = 5
_UNINSTALL_SECONDS = 45
# The kubelet syncs a pod once more, a second after it is ready. That would refresh its Secret by luck.
_LAST_SYNC_SECONDS = 3


class Situations:
    def __init__(self, install: Install, prober: Prober, images: Sequence[RealImage]) -> None:
        self.install, self.prober, self._images = install, prober, images
        self.notes: list[str] = []
        self.bad_input: InputError | None = None
        self._working = False

    def run(self, lab: Lab, situation: str) -> None:
        installs = situation in (INSTALL, "cold-start")
        if not installs and not self._working:
            self._skip(lab, situation, "the webhook was not working when its turn came")
            return
        self._working = False
        for image in self._images if installs else ():
            rig_of(lab).cluster.load_image(image.archive)
        site = Installation(lab, self.install, self.notes)
        left: list[Document] = []
        steps: dict[str, Callable[[Installation], None]] = {
            "rollout": self._rollout,
            "rotation": self._rotation,
            "outage": self._outage,
            "enforcer": self._enforcer,
            "uninstall": self._uninstall,
        }
        try:
            if installs:
                left = self._write_the_file(site, slowly=situation == "cold-start")
            else:
                steps[situation](site)
            if situation == "uninstall":
                return
            site.wait_for_servers()
        except DeadlineMissed:
            blocked = any(
                each.data["result"] in ("refused", "denied") and not each.data["dry_run"]
                for each in lab.events("admission")
            )
            if situation == "uninstall" or not (blocked and site.rescue(left)):
                return
        except InputError as error:
            self.bad_input = error
            return
        if installs:
            self._finish_install(site, left)
        self._wait_until_answering(site)
        self._working = True

    def _skip(self, lab: Lab, situation: str, why: str) -> None:
        rig_of(lab).record("skipped", why)
        self.notes.append(f"{situation} was not run: {why}.")

    def _write_the_file(self, site: Installation, *, slowly: bool) -> list[Document]:
        site.lab.delay_certificates(CERTIFICATE_LAG if slowly else 0)
        site.prepare([*self.install.prerequisites, *self.prober.plan.setup])
        left = site.in_file_order()
        for probe in self.prober.plan.probes if slowly else ():
            if probe.audience != "own" and (probe.operation, probe.subresource) == ("CREATE", ""):
                probing.send_and_record(site.rig, probe)
        return left

    def _finish_install(self, site: Installation, left: list[Document]) -> None:
        creates = [each for each in self.prober.plan.probes if (each.operation, each.subresource) == ("CREATE", "")]
        with suppress(MachineError):  # one that never answers is no deadline missed: the coverage says why
            poll(lambda: self.prober.all_answer(site.rig, creates), "the webhooks to answer", 20, interval=0.5)
        site.lab.set_deadline(READY_SECONDS, from_now=True)
        for document in left:
            if not site.write(document):
                self.notes.append(f"{document.file}:{document.line}: {describe(document.obj)} could not be installed.")
        self.prober.exercise(site.rig)

    def _wait_until_answering(self, site: Installation) -> None:
        site.lab.set_deadline(READY_SECONDS, from_now=True)
        probes = self.prober.steady_probes()
        site.lab.wait_until(lambda: self.prober.all_answer(site.rig, probes), "the webhooks to answer", poll=0.5)

    def _under_steady_requests(self, site: Installation, situation: str, disturb: Callable[[], None]) -> None:
        if not (probes := self.prober.steady_probes()):
            self._skip(site.lab, situation, "no probe reaches a webhook")
            return
        turns, sent = itertools.cycle(probes), []

        def send() -> None:
            probe = next(turns)
            sent.append(probe.aimed_at)
            probing.send(site.rig.api, probe)

        try:
            with traffic.steady(site.rig, send, per_second=20):
                disturb()
        finally:
            calls = {
                each.name: sum(not set(keys).isdisjoint(each.webhooks) for keys in sent)
                for each in self.install.backends
            }
            site.rig.record(
                "calls-sent",
                ", ".join(f"{count} requests were for {name}" for name, count in calls.items()),
                calls=calls,
            )

    def _rollout(self, site: Installation) -> None:
        def restart() -> None:
            uids = {dig(pod, "metadata", "uid") for pod in site.server_pods()}
            site.lab.set_deadline(READY_SECONDS, from_now=True)
            for backend in self.install.backends:
                site.lab.restart(workload_of(backend))
                if dig(site.lab.get(workload_of(backend)), "spec", "updateStrategy", "type") == "OnDelete":
                    site.lab.delete(*site.pods_of(backend))
            site.lab.wait_until(
                lambda: not uids & {dig(pod, "metadata", "uid") for pod in site.server_pods()}, "the old pods to go"
            )
            site.wait_for_servers()

        self._under_steady_requests(site, "rollout", restart)

    def _rotation(self, site: Installation) -> None:
        def rotate() -> None:
            site.lab.renew_certificates(new_ca=True)
            site.lab.observe(ROTATION_SECONDS)

        if not any(each.secret_name for each in self.install.backends):
            self._skip(site.lab, "rotation", "the image makes its own certificate")
            return
        site.lab.observe(_LAST_SYNC_SECONDS)
        self._under_steady_requests(site, "rotation", rotate)
        try:
            site.lab.renew_certificates(keep_old_ca=True)  # ends the gap without waiting for the kubelet
        except Refused:
            site.rescue([])
            site.lab.renew_certificates(keep_old_ca=True)

    def _outage(self, site: Installation) -> None:
        site.lab.set_deadline(READY_SECONDS, from_now=True)
        site.switch(on=False)
        # A pod's object is no guide: with no grace period it goes first, and its own webhook can keep it for ever.
        site.lab.wait_until(
            lambda: all(dig(pod, "metadata", "deletionTimestamp") for pod in site.server_pods()), "the pods to be told"
        )
        site.lab.wait_until(lambda: self.prober.none_answers(site.rig), "the webhook to stop answering", poll=0.25)
        for probe in self.prober.usable:
            probing.send_and_record(site.rig, probe)
        site.lab.set_deadline(10, from_now=True)
        site.switch(on=True)

    def _enforcer(self, site: Installation) -> None:
        site.lab.start_enforcer()
        recorder = site.rig.recorder
        site.lab.wait_until(
            lambda: all(map(enforcer.is_satisfied, recorder.every(*CONFIGURATION_KINDS))), "the enforcer"
        )
        for document in site.configurations:
            try:
                site.rig.api.apply(document.obj, force=False)
            except Refused as refusal:
                if refusal.code != 409 or "namespaceSelector" not in refusal.message:
                    continue
                text = f"applying {describe(document.obj)} again fails: {refusal.message}"
                site.rig.record(
                    "reapply-refused", text, "configuration", describe(document.obj), bad=True, error=refusal.message
                )

    def _uninstall(self, site: Installation) -> None:
        self.prober.remove_subjects(site.rig)
        site.lab.set_deadline(READY_SECONDS, from_now=True)
        documents = [each for each in self.install.documents if not _is_initial_namespace(each.obj)]
        servers = {describe(workload_of(each)): each for each in self.install.backends}
        for document in documents:
            obj = document.obj
            try:
                site.rig.api.delete(obj)
            except Refused as refusal:
                if refusal.by_webhook:
                    text = f"deleting {describe(obj)} is refused: {refusal.message}"
                    site.rig.record("delete-refused", text, subject=describe(obj), bad=True, error=refusal.message)
                continue
            # As at install, these are seen through, so that milliseconds decide nothing.
            if obj["kind"] in CONFIGURATION_KINDS:
                site.lab.wait_until_gone(obj)
            elif describe(obj) in servers:
                site.wait_until_stopped(servers[describe(obj)])
        site.lab.set_deadline(_UNINSTALL_SECONDS, from_now=True)
        try:
            site.lab.wait_until(
                lambda: not next(site.remaining(documents), None), "everything in the file to go", poll=0.5
            )
        finally:
            for document in site.remaining(documents):
                where: Object = {"file": document.file, "line": document.line}
                site.rig.record(
                    "left-behind",
                    f"{describe(document.obj)} is still there",
                    subject=describe(document.obj),
                    bad=True,
                    **where,
                )


def _is_initial_namespace(obj: Object) -> bool:
    return obj["kind"] == "Namespace" and name_of(obj) in INITIAL_NAMESPACES
