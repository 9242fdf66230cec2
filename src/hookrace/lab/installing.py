"""From what a scenario asks to install, to the installer's steps and a handle."""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from hookrace import events
from hookrace.cluster import dns
from hookrace.definition.ordering import FILE_ORDER, ORDERINGS, Ordering, Phase, split
from hookrace.errors import InputError
from hookrace.kube import CONFIGURATION_KINDS, Object, ObjectRef, dig, name_of, namespace_of, reference
from hookrace.lab import as_written, installer
from hookrace.lab.installed import TIMEOUT, Installed, Successors
from hookrace.lab.parts import Parts
from hookrace.lab.placed import Placed
from hookrace.lab.workload import WorkloadWriter
from hookrace.subject import toy
from hookrace.subject.adapt.pods import SERVING_KINDS, is_workload
from hookrace.subject.files import Files
from hookrace.subject.installable import Installable, manifest_of, servers_in
from hookrace.subject.manifest import copy_of
from hookrace.subject.probes import build_probes
from hookrace.subject.probes.namespaces import PLAIN
from hookrace.subject.reading.arranging import fill_namespaces
from hookrace.subject.sharing import Renaming
from hookrace.subject.subject import Subject, as_an_upgrade, files_of, installable_of, overrides_of, under_its_own_names

_ALL_AT_ONCE = [Phase("*", "none", "without the webhooks")]
_CONFIGURATIONS = [Phase("*", "none", "admission")]


class Installing:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._state = parts, parts.state
        self._placed: dict[Subject, Placed] = {}
        self._taken_on: set[Files] = set()

    def objects(self, objects: Sequence[Object], ordering: Ordering) -> Installed:
        """A scenario's own objects go in as they are, and a refused one holds up the rest."""
        writer, waits = self._parts.writer, self._parts.waits
        installed = Installed(self._parts, lambda: Placed(self._parts, self._as_given(objects)))
        kinds = {each["kind"] for each in objects} & set(CONFIGURATION_KINDS)
        webhooks = [each for obj in objects if obj["kind"] in kinds for each in dig(obj, "webhooks", default=[])]
        homes = {
            self._state.webhook_namespace,
            *(dig(each, "clientConfig", "service", "namespace") for each in webhooks),
        }

        def is_beside_a_server(obj: Object) -> bool:
            return (namespace_of(obj) or self._state.namespace) in homes

        steps = installer.Steps(
            write=writer.apply,
            wait_ready=waits.ready,
            is_server=lambda obj: obj["kind"] in SERVING_KINDS and is_beside_a_server(obj),
            wait_for_proof=waits.mutating,
        )
        if kinds == {"ValidatingWebhookConfiguration"}:  # it leaves no mark, so the call counters must tell
            steps = replace(steps, wait_for_proof=partial(installed.wait_until_answering, None))
        # An ordering that ends by confirming the webhook does so for the sake of the workloads.
        follows_the_gate = bool(kinds) and ordering[-1].gate in ("in-force", "mutating")
        later = [each for each in objects if follows_the_gate and is_workload(each) and not is_beside_a_server(each)]
        installer.install(self._parts, [each for each in objects if each not in later], ordering, steps)
        if later:
            installer.install(self._parts, later, [Phase("*", "ready", "workloads")], steps)
        return installed

    def subject(self, subject: Subject, ordering: Ordering | None) -> Installed:
        if files_of(subject) is None:
            installed = self.objects(self._toy(subject).objects, ordering or ORDERINGS["verified"])
            if ordering is None:
                installed.wait_until_answering()
            return installed
        placed = self._place(subject)
        installed = Installed(
            self._parts, lambda: placed, Successors(partial(self._repaired, subject), self._upgraded, self._forget)
        )
        if any(each.mounts_early for each in placed.install.servers):
            self._state.control(placed.servers.prompt_early_mounts)
        if ordering is None:
            self._without_races(placed)
            installed.wait_until_answering()
        elif ordering[0] is FILE_ORDER:
            as_written.install(self._parts, placed, TIMEOUT + placed.servers.allowance(replacing=False))
        else:
            installer.install(self._parts, _written_in(ordering, placed), ordering, placed.steps)
        return installed

    def workload(self, subject: Subject, behaviour: str, *, until_admitted: bool) -> None:
        if files_of(subject) is not None:
            workload = WorkloadWriter(self._parts, self._place(subject).install)
            workload.start()
            if until_admitted:
                workload.wait_for_pods(of_those_written=True)
            return
        recorder = self._state.recorder
        seen, pods = len(recorder.observed), 2 if behaviour == "creates-pods" else 1
        for obj in toy.workload(self._state.placeholders, behaviour, behaviour, labelled=True):
            self._parts.writer.apply(obj)

        def admitted() -> bool:
            return sum(each.lane == "workload" for each in recorder.of(events.PodCreated, seen)) >= pods

        if until_admitted:
            self._state.wait(admitted, "the workload's pods to be admitted", "write")

    def _toy(self, subject: Subject) -> toy.ToyWebhook:
        overrides = overrides_of(subject)
        return toy.webhook(
            self._state.placeholders,
            failure_policy=overrides.failure_policy or "Fail",
            startup_delay=overrides.startup_delay or 0,
            readiness=overrides.readiness or "tls",
        )

    def _upgraded(self, subject: Subject, earlier: Placed) -> Placed:
        """Ready to be applied over the earlier release."""
        state = self._state
        upgrade = as_an_upgrade(subject, state.cluster.record.kubeconfig if state.exclusive else None)
        self._forget()
        placed = self._place(upgrade, keep={each.ref for each in earlier.install.documents})
        if any(each.mounts_early for each in placed.install.servers):
            state.control(placed.servers.prompt_early_mounts)
        return placed

    def _forget(self) -> None:
        self._placed.clear()
        self._taken_on.clear()
        self._parts.issuer.forget_definitions()

    def _repaired(self, subject: Subject) -> Placed:
        """Over the install as written."""
        broken, placed = self._place(subject).install, self._place(subject.with_overrides(repair=True))
        keys = {key for each in broken.contradictions if each.id == "wrong-certificate" for key in each.callers}
        stale = [(server, pod) for server, pod in placed.servers.pods if keys.intersection(server.webhooks)]
        placed.documents.write_prerequisites()

        def restart_once_issued() -> None:
            """A running pod would see its new certificate only at the kubelet's next sync."""
            for server, pod in stale:
                secret = reference("v1", "Secret", server.secret_name, server.namespace)
                issued = partial(self._parts.issuer.has_issued, secret)
                self._state.wait(issued, f"a new certificate for {server.name}", "certificate", timeout=TIMEOUT)
                self._parts.writer.delete(pod, TIMEOUT)
            placed.servers.wait_until_replaced([pod for _, pod in stale], TIMEOUT)

        self._without_races(placed, restart_once_issued)
        return placed

    def _without_races(self, placed: Placed, meanwhile: Callable[[], None] = lambda: None) -> None:
        """The webhooks come into force only once their servers are up."""
        steps = placed.steps
        rewritten = [each.obj for each in placed.install.shipped if each.origin.live]  # their servers finish these
        configurations = [each for each in placed.install.configurations if each not in rewritten]
        first = [each.obj for each in placed.install.shipped if each.obj["kind"] not in CONFIGURATION_KINDS] + rewritten
        if any(each.real for each in placed.install.servers):  # it may not be ready until it has filled in caBundle
            first += [
                each | {"webhooks": [hook | {"rules": []} for hook in each.get("webhooks", [])]}
                for each in configurations
            ]
        installer.install(self._parts, first, _ALL_AT_ONCE, steps)
        meanwhile()
        placed.servers.wait_until_up(TIMEOUT + placed.servers.allowance(replacing=False))
        installer.install(self._parts, configurations, _CONFIGURATIONS, steps)

    def _place(self, subject: Subject, keep: Collection[ObjectRef] = ()) -> Placed:
        """Give it names that are free on this cluster, its images, and all that it needs and is not under test."""
        files, state = files_of(subject), self._state
        assert files
        if subject not in self._placed:
            install = installable_of(under_its_own_names(subject) if state.exclusive else subject)
            if not state.exclusive and files.why_not_shared:
                raise InputError(f"{subject.name} needs a scenario with exclusive=True: {files.why_not_shared}.")
            if not state.exclusive:
                state.renamings.append(renaming := Renaming(install, state.prefix))
                install = renaming.installable(install)
            self._placed[subject] = Placed(self._parts, install)
        if files not in self._taken_on:
            self._taken_on.add(files)
            with state.busy(timed=True):
                self._take_on(self._placed[subject], keep)
        return self._placed[subject]

    def _take_on(self, placed: Placed, keep: Collection[ObjectRef]) -> None:
        state, install = self._state, placed.install
        for image in install.images:
            with image.archive() as archive:
                state.cluster.load_image(archive, image.name if image.pulled_as else "")
        if install.images:
            dns.start(state.cluster)
        self._parts.issuer.is_displaced = install.brings_issuer
        lanes = state.recorder.namespaces
        for write in install.workload.writes:
            lanes.setdefault(namespace_of(write.obj) or state.namespace, "workload")
        written = [*install.prerequisites, *(each.obj for each in install.documents)]
        for obj in written if state.exclusive else install.objects:
            lanes.setdefault(
                name_of(obj) if obj["kind"] == "Namespace" else namespace_of(obj) or state.namespace, "install"
            )
        state.observer.attach(state.recorder)
        self._parts.waits.not_awaited |= {ObjectRef.of(each) for each in written if not placed.servers.includes(each)}
        self._parts.waits.not_awaited |= {ObjectRef.of(each.obj) for each in install.probes.probes}
        placed.documents.write_prerequisites(keep)

    def _as_given(self, objects: Sequence[Object]) -> Installable:
        copies, namespace = [copy_of(each) for each in objects], self._state.namespace
        fill_namespaces(copies, namespace)
        manifest = manifest_of(copies)
        plan = build_probes(manifest)
        for obj in [form for each in plan.probes for form in (each.obj, *each.alternatives)]:
            if namespace_of(obj) == PLAIN:
                obj["metadata"]["namespace"] = namespace
        ours = [each for each in plan.probes if namespace_of(each.obj) in ("", *self._state.recorder.namespaces)]
        return Installable(
            manifest.documents, manifest.webhooks, servers_in(manifest), replace(plan, probes=ours), from_files=False
        )


def _written_in(ordering: Ordering, placed: Placed) -> list[Object]:
    """What a server registers is left to it, unless the ordering has it there before the server, as a restore does."""
    install = placed.install
    phases = [members for _, members in split(ordering, [each.obj for each in install.documents])]
    before = itertools.takewhile(lambda members: not any(map(placed.servers.includes, members)), phases)
    early = {ObjectRef.of(each) for members in before for each in members}
    live = {
        each.configuration.ref: each.configuration.obj for each in install.webhooks if each.configuration.origin.live
    }
    restored = {ref: obj for ref, obj in live.items() if ref in early}
    return [restored.get(each.ref, each.obj) for each in install.documents if each.is_shipped or each.ref in restored]
