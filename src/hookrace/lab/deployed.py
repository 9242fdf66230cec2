"""One install on a cluster: its releases with their tools, its servers, and the probes for its webhooks."""

import itertools
import time
from collections.abc import Callable, Collection, Sequence

from hookrace.cluster import dns
from hookrace.core import events
from hookrace.core.call_errors import ANSWERED, classify
from hookrace.core.kube import (
    CONFIGURATION_KINDS,
    Object,
    ObjectRef,
    describe,
    dig,
    has_condition,
    name_of,
    namespace_of,
)
from hookrace.install.installable import Installable
from hookrace.install.plan import Server
from hookrace.installers.apply_status import Ledger
from hookrace.installers.batches import Batch
from hookrace.installers.direct.direct_installer import Direct
from hookrace.installers.gitops.sync_loop import POLL_SECONDS, STANDSTILL_SECONDS
from hookrace.installers.installer import Context, Tool
from hookrace.installers.registry import tool_for
from hookrace.lab import crash_loops
from hookrace.lab.jobs import Jobs
from hookrace.lab.parts import Parts
from hookrace.lab.port_scanner import Watching
from hookrace.lab.prober import Prober
from hookrace.lab.registration import Registration
from hookrace.lab.servers import Servers
from hookrace.manifests import pem
from hookrace.manifests.kinds import kind_of_crd
from hookrace.manifests.manifest import Document, ToolName, Webhook

_RUNNING_SECONDS = 90
_PROGRESS = (events.PodCreated, events.ContainerStarted, events.PodReady, events.CertificateIssued, events.CaInjected)


class Deployed:
    def __init__(self, parts: Parts, install: Installable, focus: str = "") -> None:
        """`focus` is the release that is stopped, upgraded and uninstalled. Empty for all."""
        state, self._parts, self.install, self.focus = parts.state, parts, install, focus
        self.servers, self.prober = Servers(parts, install.servers, install), Prober(parts, install)
        self.while_it_races: Callable[[], object] = lambda: None
        self.registration, self.jobs = Registration(parts, install), Jobs(state, install)
        self.watching = Watching(state, install, self.servers)
        self.ledger = Ledger(install.documents, self.servers.includes, state.record)
        self._waited_for: set[ObjectRef] = set()
        self.is_up = False  # it has been brought up once
        context = Context(
            state=state,
            writer=parts.writer,
            waits=parts.waits,
            ledger=self.ledger,
            is_server=self.servers.includes,
            wait_until_stopped=lambda obj, timeout: self.servers.wait_until_gone(obj, "uninstall", timeout),
            failing_job=self.jobs.failing,
            is_at_a_standstill=self._is_at_a_standstill,
            while_it_races=self._race,
        )
        self.direct = Direct(Batch(ToolName.KUBECTL, [each for each in install.shipped if each.is_installed]), context)
        self.tools: list[Tool] = [tool_for(each, context) for each in install.batches]
        state.give_up_if_hopeless = self._give_up_if_hopeless

    def prepare(self, *, present: Collection[ObjectRef] = (), is_running: bool = False) -> None:
        """Its images, its stand-ins, and all that it needs and is not under test, but for what is `present`."""
        state, install, cast = self._parts.state, self.install, self._parts.cast
        self._load_images()
        if not present:
            cast.surroundings.make_room_for(install)
        self._watch()
        self.watching.begin()
        supplies = [
            each for each in (*install.prerequisites, *install.workload.setup) if ObjectRef.of(each) not in present
        ]
        for obj in (each for each in supplies if not self.servers.includes(each)):
            self.direct.write(Document(obj, "", 0))
        cast.follow(install)
        for obj in filter(self.servers.includes, supplies):
            self.direct.write(Document(obj, "", 0))
            state.wait(self._is_running(obj), f"{describe(obj)} to start", "ready", about=obj, timeout=_RUNNING_SECONDS)
        self._wait_until_served(supplies)
        if not is_running and any(one.mounts_early for each in install.servers for one in each.credentials):
            state.control(self.servers.prompt_early_mounts)

    def in_stages(
        self, tools: Sequence[Tool], timeout: float, deploy: Callable[[Tool], None], *, gated: bool = True
    ) -> None:
        """Each release and each `--then` part goes in once those before it answer. Without `gated`, only each part."""
        written: list[Document] = []
        for _, grouped in itertools.groupby(tools, lambda each: each.batch.stage):
            group = list(grouped)
            if any(each.obj["kind"] in CONFIGURATION_KINDS and each.stage == written[-1].stage for each in written):
                self._race()
            own = {each.batch.release.name for each in group}
            self.wait_for([each for each in written if gated or each.origin.release in own], timeout)
            for tool in group:
                deploy(tool)
                written += tool.batch.documents
            if gated:
                self._see_through(group)
        self._see_through(tools)

    @property
    def in_focus(self) -> list[Tool]:
        return [each for each in self.tools if self.focus in ("", each.batch.release.name)]

    @property
    def servers_in_focus(self) -> list[Server]:
        return [each for each in self.servers.working if self.focus in ("", each.release)]

    def leave_out(self, servers: Collection[str], webhooks: Collection[str]) -> None:
        """By their keys, those that are known not to work."""
        self.prober.broken.update(webhooks)
        for server in (each for each in self.servers.working if each.key in servers):
            self.servers.leave_out(server)

    def wait_until_served(self) -> None:
        """A busy API server takes long over new kinds, and a probe of one that it lacks would reach no webhook."""
        self._wait_until_served([each.obj for each in self.install.documents])

    @property
    def down(self) -> set[str]:
        """The keys of the servers that are known not to work."""
        return {each.key for each in self.install.servers} - {each.key for each in self.servers.working}

    @property
    def removed(self) -> list[Document]:
        """By an uninstall."""
        return [each for tool in self.in_focus for each in tool.removed]

    @property
    def why_kept(self) -> dict[ObjectRef, str]:
        """Of each document that an uninstall leaves."""
        removed = {each.ref for each in self.removed}
        reasons = {each.ref: tool.why_kept(each) for tool in self.in_focus for each in tool.batch.documents}
        return {ref: why for ref, why in reasons.items() if why and ref not in removed}

    @property
    def working_configurations(self) -> list[Object]:
        install = self.install
        broken = {install.live_name(each) for each in install.webhooks if each.key in self.prober.broken}
        return [
            each for each in install.configurations if not broken & {one["name"] for one in each.get("webhooks", [])}
        ]

    def wait_for(self, written: Sequence[Document], timeout: float) -> None:
        """As after `helm --wait`, and until the webhooks so far answer."""
        install, waits = self.install, self._parts.waits
        refs = {each.ref for each in written} - self._waited_for
        waits.backlog.wait(timeout, among=[each.obj for each in written])
        self._waited_for |= refs
        up = [each for each in self.servers.working if each.ref in self._waited_for]
        for server in (each for each in up if "missing" not in each.sources and each.ref in refs):
            self.servers.wait_until_admitted(timeout, [server])
            self.servers.wait_until_ready(server, timeout)
        doubted = (each for each in install.plan.contradictions if not each.on_paper and not each.dropped)
        served = {key for each in up for key in each.webhooks} - self.prober.broken
        served -= {key for each in doubted for key in each.callers}
        holders = {
            each.key: ObjectRef.of(self._parts.state.owned(each.configuration.obj, has_its_namespace=True))
            for each in install.webhooks
            if each.key in served
        }  # under the names that they have on a shared cluster
        called = [
            install.webhook(key)
            for key, holder in holders.items()
            if (holder in self._waited_for or install.webhook(key).configuration.origin.live)
            and (holder in refs or any(key in one.webhooks and one.ref in refs for one in up))
        ]
        self._wait_until_served([each.obj for each in written if each.ref in refs])
        self._parts.state.within(timeout, lambda: all(map(self._is_reached, called)), poll=0.5)
        waits.in_force(*(each for each in install.configurations if ObjectRef.of(each) in refs))

    def _see_through(self, tools: Sequence[Tool]) -> None:
        """Each has its own time limits."""
        with self._parts.state.busy(timed=True):
            while [each for each in tools if not each.advance()]:
                self._give_up_if_hopeless()
                self._parts.state.sleep(POLL_SECONDS)

    def _race(self) -> None:
        self.while_it_races()

    def _is_at_a_standstill(self, since: float) -> bool:
        recorder = self._parts.state.recorder
        last = max([since, *(each.t for each in recorder.observed if isinstance(each, _PROGRESS))])
        is_starting = any(
            dig(pod, "status", "phase") == "Running" and (server.real or not has_condition(pod, "Ready"))
            for server, pod in self.servers.pods
        )
        return time.time() - last > STANDSTILL_SECONDS and not is_starting

    def _is_reached(self, webhook: Webhook) -> bool:
        """Whether its calls arrive, whatever the answer. A probe may need what only a later part brings."""
        state = self._parts.state
        live = dig(state.recorder.latest(state.owned(webhook.configuration.obj)), "webhooks", default=[])
        bundles = [
            each["clientConfig"].get("caBundle") for each in live if each["name"] == self.install.live_name(webhook)
        ]
        if not self.registration.has(webhook) or not all(map(pem.certificates, bundles)):
            return False
        error = self.prober.failure_of_a_call_to(webhook.key)
        return webhook.key not in self.install.blamed_for(error) or classify(error) in ANSWERED

    def _wait_until_served(self, objects: Sequence[Object]) -> None:
        for obj in objects:
            if obj["kind"] == "CustomResourceDefinition" and (kind := kind_of_crd(obj)).versions:
                self._parts.writer.wait_until_served(kind.api_version(), kind.kind)

    def _load_images(self) -> None:
        cluster, loaded = self._parts.state.cluster, self._parts.site.images
        for image in (each for each in self.install.images if each.name not in loaded):
            with image.archive() as archive:
                cluster.load_image(archive, image.name if image.pulled_as else "")
            loaded.add(image.name)
        if self.install.images:
            dns.start(cluster)

    def _watch(self) -> None:
        state, install, waits = self._parts.state, self.install, self._parts.waits
        lanes = state.recorder.namespaces
        for write in install.workload.writes:
            lanes.setdefault(namespace_of(write.obj) or state.namespace, "workload")
        written = [*install.prerequisites, *(each.obj for each in install.documents)]
        for obj in written if state.exclusive else install.objects:
            lanes.setdefault(
                name_of(obj) if obj["kind"] == "Namespace" else namespace_of(obj) or state.namespace, "install"
            )
        state.recorder.servers |= {(each.namespace, describe(each.workload)) for each in install.servers}
        state.observer.attach(state.recorder)
        waits.not_awaited |= {ObjectRef.of(each) for each in (*written, *(one.obj for one in install.probes.probes))}
        waits.awaited |= {each.ref: each.workload for each in install.servers}

    def _is_running(self, workload: Object) -> Callable[[], bool]:
        return lambda: any(dig(pod, "status", "phase") == "Running" for pod in self._parts.waits.pods_of(workload))

    def _give_up_if_hopeless(self) -> None:
        self.watching.look_at_ports(if_due=True)
        crash_loops.give_up_on_one(self._parts.state, self.servers)
        self.servers.give_up_if_one_has_no_room()
        self.jobs.give_up_on_one()
