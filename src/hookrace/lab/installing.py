"""From what a scenario asks to install, to the tool that does it and a handle."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from hookrace.core import events
from hookrace.core.errors import InputError
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, dig, namespace_of
from hookrace.core.scenario_spec.install_orderings import FILE_ORDER, ORDERINGS, Ordering, Phase
from hookrace.driver.state import OutOfTime
from hookrace.install import toy
from hookrace.install.files import Files
from hookrace.install.installable import Installable, manifest_of, servers_in
from hookrace.install.plan import Plan
from hookrace.install.probes import build_probes
from hookrace.install.probes.probe_namespaces import PLAIN
from hookrace.install.shared_cluster.renaming import Renaming
from hookrace.install.subject import Subject
from hookrace.installers.direct import phased_installer
from hookrace.installers.installer import Tool
from hookrace.lab import ordered
from hookrace.lab.connectivity_checks import Trials
from hookrace.lab.deployed import Deployed
from hookrace.lab.installed import TIMEOUT, Installed, Successors
from hookrace.lab.parts import Parts
from hookrace.lab.reused_cluster import Standing
from hookrace.lab.uninstalling import takes_others_with_it
from hookrace.lab.workload_writer import WorkloadWriter
from hookrace.manifests.kinds import kind_of_crd
from hookrace.manifests.manifest import Document, copy_of
from hookrace.manifests.pod_templates import SERVING_KINDS, is_workload
from hookrace.manifests.reading.namespacing import fill_namespaces
from hookrace.manifests.renaming import Renaming as Names

_RECOVERY_SECONDS = _FIRST_STEPS_SECONDS = 20


class Installing:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._state = parts, parts.state
        self._deployed: dict[Subject, Deployed] = {}
        self._others: Standing | None = None  # the releases that are left, once one has been removed
        self._upgraded_to: Files | None = None  # as they were before they were rendered for that
        self._is_spoilt = False  # removing a release took parts of others with it
        self._standing, parts.site.standing = parts.site.standing, None

    def objects(self, objects: Sequence[Object], ordering: Ordering) -> Installed:
        """A scenario's own objects go in as they are, and a refused one holds up the rest."""
        state, writer, waits = self._state, self._parts.writer, self._parts.waits
        self._parts.cast.pods.spare(objects)
        installed = Installed(self._parts, partial(self._as_given, objects))
        kinds = {each["kind"] for each in objects} & set(CONFIGURATION_KINDS)
        webhooks = [each for obj in objects if obj["kind"] in kinds for each in dig(obj, "webhooks", default=[])]
        homes = {state.webhook_namespace, *(dig(each, "clientConfig", "service", "namespace") for each in webhooks)}

        def is_beside_a_server(obj: Object) -> bool:
            return (namespace_of(obj) or state.namespace) in homes

        steps = phased_installer.Steps(
            write=writer.apply,
            wait_ready=waits.ready,
            is_server=lambda obj: obj["kind"] in SERVING_KINDS and is_beside_a_server(obj),
            wait_for_proof=self._parts.mutating,
        )
        if kinds == {"ValidatingWebhookConfiguration"}:  # it leaves no mark, so the call counters must tell
            steps = replace(steps, wait_for_proof=partial(installed.wait_until_answering, None))
        # An ordering that ends by confirming the webhook does so for the sake of the workloads.
        follows_the_gate = bool(kinds) and ordering[-1].gate in ("in-force", "mutating")
        later = [each for each in objects if follows_the_gate and is_workload(each) and not is_beside_a_server(each)]
        phased_installer.install(state, waits, [each for each in objects if each not in later], ordering, steps)
        if later:
            phased_installer.install(state, waits, later, [Phase("*", "ready", "workloads")], steps)
        return installed

    def subject(self, subject: Subject, ordering: Ordering | None, *, probing: bool = False) -> Installed:
        if subject.files is None:
            installed = self.objects(self._toy(subject).objects, ordering or ORDERINGS["verified"])
            if ordering is None:
                installed.wait_until_answering()
            return installed
        if subject.files.is_earlier:
            self._state.record(
                events.Action(text="the earlier release is installed", verb="earlier", release=subject.focus)
            )
        standing, others, self._standing, self._others = self._standing, self._others, None, None
        if ordering is None and standing and standing.files is subject.files:
            deployed = self._resumed(subject, standing)
        elif others:
            deployed = self._beside(subject, others)
        elif ordering is None or ordering[0] is FILE_ORDER:
            deployed = self._prepared(subject)
            deployed.ledger.is_racing = ordering is not None
            if probing:
                deployed.while_it_races = partial(self._handle(deployed).probe, own=False)
            self._by_its_tools(deployed, deployed.tools)
            deployed.while_it_races()
            deployed.while_it_races = lambda: None
        else:
            ordered.install(self._parts, deployed := self._prepared(subject), ordering)
        installed = self._handle(deployed)
        if ordering is None:
            installed.wait_until_answering()
        return installed

    def restore(self, subject: Subject) -> Installed:
        self._state.record(events.Action(text="the configurations are restored first", verb="restore"))
        if subject.files is None:
            return self.subject(subject, ORDERINGS["register-first"])
        deployed = self._prepared(subject)
        self._state.start_clock("install")
        for tool in deployed.tools:
            tool.restore_configurations(TIMEOUT)
            self._parts.waits.in_force(*(each.obj for each in tool.configurations))
        self._by_its_tools(deployed, deployed.tools, gated=False)
        return self._handle(deployed)

    def halfway(self, subject: Subject) -> Installed:
        deployed = self._prepared(subject)
        timeout = TIMEOUT + deployed.servers.allowance(replacing=False)
        deployed.ledger.is_racing = False
        self._state.start_clock("install")
        self._state.record(events.Action(text="the install will stop before its configuration is in", verb="interrupt"))
        stopped: set[str] = set()
        for tool in deployed.tools:
            if tool.batch.release.name not in stopped:
                tool.install_halfway(timeout)
            if tool.configurations:
                stopped.add(tool.batch.release.name)
        # By the time that someone gives up, the CRDs are established, and a real program has done what it does first.
        deployed.wait_until_served()
        if deployed.install.images:
            self._state.within(_FIRST_STEPS_SECONDS, deployed.servers.are_at_rest)
        return self._handle(deployed)

    def workload(self, subject: Subject, behaviour: str, *, until_admitted: bool) -> None:
        if subject.files is not None:
            workload = WorkloadWriter(self._parts, self._prepared(subject).install)
            workload.start()
            if until_admitted:
                workload.wait_for_pods(of_those_written=True)
            return
        recorder = self._state.recorder
        seen, pods = len(recorder.observed), 2 if behaviour == "creates-pods" else 1
        self._state.start_clock("write")
        for obj in toy.workload(self._state.placeholders, behaviour, behaviour, labelled=True):
            self._parts.writer.apply(obj)

        def admitted() -> bool:
            return sum(each.lane == "workload" for each in recorder.of(events.PodCreated, seen)) >= pods

        if until_admitted:
            self._state.wait(admitted, "the workload's pods to be admitted", "write")

    def hand_on(self) -> None:
        """Leave word for the next variant, if the install is as it was when it had come up."""
        if len(self._deployed) != 1 or self._is_spoilt:
            return
        ((subject, deployed),) = self._deployed.items()
        servers, prober, health = deployed.servers, deployed.prober, self._state.observer.health

        def has_recovered() -> bool:
            return (
                servers.are_at_rest() and (prober.has_just_answered or prober.all_answer()) and health.has_recovered()
            )

        if deployed.is_up and self._state.within(_RECOVERY_SECONDS, has_recovered, poll=0.3):
            self._parts.site.standing = _standing(self._upgraded_to or subject.source, deployed)

    def _by_its_tools(self, deployed: Deployed, tools: Sequence[Tool], *, gated: bool = True) -> None:
        timeout = TIMEOUT + deployed.servers.allowance(replacing=False)
        self._state.start_clock("install")
        try:
            deployed.in_stages(tools, timeout, lambda tool: tool.install(timeout), gated=gated)
        except OutOfTime:
            if deployed.servers.are_at_rest():  # so a fault in the wiring may be what holds the rest up
                Trials(self._parts, deployed).try_contradictions()
            raise
        deployed.registration.wait(timeout)

    def _forget(self, removed: Deployed) -> None:
        ((subject, _),) = [each for each in self._deployed.items() if each[1] is removed]
        self._deployed.clear()
        if removed.focus:
            self._others = _standing(subject.source, removed)
            self._is_spoilt |= takes_others_with_it(removed)

    def _beside(self, subject: Subject, others: Standing) -> Deployed:
        """One release goes in again."""
        deployed = self._prepared(subject)
        deployed.ledger.is_racing = False
        deployed.ledger.went_in(each for each in deployed.install.documents if each.origin.release != subject.focus)
        deployed.ledger.left_out |= others.left_out
        deployed.leave_out(others.down, others.broken)
        self._by_its_tools(deployed, deployed.in_focus)
        return deployed

    def _resumed(self, subject: Subject, standing: Standing) -> Deployed:
        install = subject.installable
        deployed = self._prepared(subject, _supplies_of(install), is_running=True)
        self._state.start_clock("install")
        self._state.record(events.Action(text="the install is taken over from the situation before"))
        deployed.ledger.went_in(install.documents)
        deployed.ledger.left_out |= standing.left_out
        deployed.prober.created += standing.created
        deployed.leave_out(standing.down, standing.broken)
        for each in install.documents:
            self._parts.writer.as_given(each.obj)
        return deployed

    def _handle(self, deployed: Deployed) -> Installed:
        return Installed(self._parts, lambda: deployed, Successors(self._upgraded, self._rolled_back, self._forget))

    def _toy(self, subject: Subject) -> toy.ToyWebhook:
        return toy.webhook(
            self._state.placeholders,
            failure_policy=subject.overrides.failure_policy or "Fail",
            startup_delay=subject.overrides.startup_delay or 0,
            readiness=subject.overrides.readiness or "tls",
        )

    def _upgraded(self, subject: Subject, earlier: Deployed) -> Deployed:
        """Ready to be applied over the earlier release. No placeholder takes the place of what that has."""
        state, old = self._state, earlier.install
        if state.exclusive:
            self._supply_foreign_kinds(subject.installable, earlier)
        upgrade = subject.as_an_upgrade(state.cluster.record.kubeconfig if state.exclusive else None)
        self._deployed.clear()
        deployed = self._prepared(upgrade, {each.ref for each in old.documents})
        self._upgraded_to = subject.source
        deployed.leave_out(earlier.down, earlier.prober.broken)
        return deployed

    def _supply_foreign_kinds(self, new: Installable, earlier: Deployed) -> None:
        """Helm renders an upgrade against the cluster, so other products' CRDs must be served by then."""
        present = {document.ref for document in earlier.install.documents} | _supplies_of(earlier.install)
        for crd in new.plan.supplies:
            if crd["kind"] == "CustomResourceDefinition" and ObjectRef.of(crd) not in present:
                earlier.direct.write(Document(crd, "", 0))
                kind = kind_of_crd(crd)
                self._parts.writer.wait_until_served(kind.api_version(), kind.kind)

    def _rolled_back(self, earlier: Deployed) -> Deployed:
        """With nothing yet known to answer."""
        self._deployed.clear()
        deployed = Deployed(self._parts, earlier.install, earlier.focus)
        deployed.prepare(present=_supplies_of(earlier.install))
        deployed.leave_out(earlier.down, earlier.prober.broken)
        return deployed

    def _prepared(
        self, subject: Subject, present: set[ObjectRef] | None = None, *, is_running: bool = False
    ) -> Deployed:
        """With names that are free on this cluster."""
        files, state = subject.source, self._state
        if subject not in self._deployed:
            install = subject.installable
            if not state.exclusive and files.why_not_shared:
                raise InputError(f"{subject.name} needs a scenario with exclusive=True: {files.why_not_shared}.")
            if not state.exclusive:
                state.scope.add_renaming(Names.for_objects(state.prefix, install.objects, install.webhooks))
                install = Renaming(install, state.prefix).installable(install)
            self._deployed[subject] = Deployed(self._parts, install, subject.focus)
            with state.busy(timed=True):
                self._deployed[subject].prepare(present=present or (), is_running=is_running)
        return self._deployed[subject]

    def _as_given(self, objects: Sequence[Object]) -> Deployed:
        copies, namespace = [copy_of(each) for each in objects], self._state.namespace
        fill_namespaces(copies, namespace)
        manifest = manifest_of(copies)
        plan = build_probes(manifest)
        for obj in [form for each in plan.probes for form in (each.obj, *each.alternatives)]:
            if namespace_of(obj) == PLAIN:
                obj["metadata"]["namespace"] = namespace
        ours = [each for each in plan.probes if namespace_of(each.obj) in ("", *self._state.recorder.namespaces)]
        probes = replace(plan, probes=ours, setup=[])
        deployed = Deployed(
            self._parts, Installable(manifest.documents, manifest.every_webhook, Plan(servers_in(manifest)), probes)
        )
        deployed.tools = [deployed.direct]
        return deployed


def _supplies_of(install: Installable) -> set[ObjectRef]:
    return {ObjectRef.of(each) for each in (*install.prerequisites, *install.workload.setup)}


def _standing(files: Files, deployed: Deployed) -> Standing:
    prober, left_out = deployed.prober, frozenset(deployed.ledger.left_out)
    return Standing(files, frozenset(prober.broken), frozenset(deployed.down), left_out, prober.created)
