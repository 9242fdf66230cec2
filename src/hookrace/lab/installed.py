"""The handle on something that a lab has installed."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from hookrace.cluster.api import Refused
from hookrace.core import events
from hookrace.core.errors import InputError
from hookrace.core.kube import Object, ObjectRef, describe
from hookrace.core.result import Event
from hookrace.install.files import Files
from hookrace.install.installable import manifest_of
from hookrace.install.probes.samples import samples_for
from hookrace.install.subject import Subject
from hookrace.lab import drifting, traffic
from hookrace.lab.connectivity_checks import Trials
from hookrace.lab.deployed import Deployed
from hookrace.lab.disruptions import hang
from hookrace.lab.draining import drain
from hookrace.lab.node_loss import NodeLoss
from hookrace.lab.parts import Parts
from hookrace.lab.readiness import PATIENCE_SECONDS, BringingUp
from hookrace.lab.restarting import Restart
from hookrace.lab.rolling_back import Rollback
from hookrace.lab.sample_objects import Stored
from hookrace.lab.uninstalling import Uninstall
from hookrace.lab.upgrading import Upgrade

TIMEOUT = 90
_LAST_SYNC_SECONDS = 3
# "auto" is TIMEOUT, and as much more as the manifests' own probes and grace periods allow.
Timeout = float | Literal["auto"] | None


@dataclass(frozen=True)
class Successors:
    """How what follows a user's install is put in its place."""

    upgrade: Callable[[Subject, Deployed], Deployed]
    roll_back: Callable[[Deployed], Deployed]
    forget: Callable[[Deployed], None]


class Installed:
    """What `lab.install` returns. A wait that reaches its `timeout`, in seconds, ends the variant as `stuck`."""

    def __init__(self, parts: Parts, deployed: Callable[[], Deployed], successors: Successors | None = None) -> None:
        self._parts, self._state, self._waits = parts, parts.state, parts.waits
        self._deploy, self._successors = deployed, successors
        self._is_hanging = False

    @cached_property
    def _deployed(self) -> Deployed:
        return self._deploy()

    @property
    def exercised(self) -> list[str]:
        """The webhooks that have answered a probe, by the API server's own call counters."""
        return [each.name for each in self._deployed.install.webhooks if each.key in self._deployed.prober.witnesses]

    def wait_until_answering(self, timeout: Timeout = "auto") -> None:
        """Wait until the servers are rolled out, real calls go through, and refused documents are in.

        The first time, a server of your own install that cannot work is recorded, and left out if there are others.
        """
        deployed, timeout = self._deployed, self._seconds(timeout)
        with self._state.busy(timed=True):
            if self._successors and not deployed.is_up:
                BringingUp(self._parts, deployed, timeout).run()
                return
            deployed.servers.wait_until_up(timeout)
            deployed.registration.wait(timeout)
            self._waits.in_force(*deployed.working_configurations, with_bundle=True, timeout=timeout)
            deployed.wait_until_served()
            deployed.prober.wait_until_answering(deployed.install.probes.probes, timeout, PATIENCE_SECONDS)
            self._waits.backlog.wait(timeout)

    def settle(self, *, with_bundle: bool = True) -> None:
        """Wait out the moment after an install, until the API server knows the endpoints and the configurations."""
        self._deployed.servers.wait_for_endpoints()
        self._waits.in_force(*self._deployed.install.configurations, with_bundle=with_bundle)

    def wait_out_the_last_sync(self) -> None:
        """The kubelet syncs a pod once more soon after it is Ready, which would refresh its mounts by luck."""
        self._state.sleep(_LAST_SYNC_SECONDS - self._deployed.servers.seconds_since_one_turned_ready())

    def registered(self, timeout: Timeout = "auto") -> list[Object]:
        """Wait for its real images. Returns the configurations that they wrote, and any Services they made for them."""
        with self._state.busy(timed=True):
            return self._deployed.registration.observe(self._seconds(timeout))

    def probe(self, *, own: bool = True) -> list[Event]:
        """Send each probe once, as a dry run. Without `own`, only those that speak for the system and bystanders."""
        prober = self._deployed.prober
        probes = prober.usable or [each for each in self._deployed.install.probes.probes if each.is_creation]
        if self._is_hanging:  # a conversion has no timeout to choose
            converting = {each.key for each in self._deployed.install.webhooks if each.converts}
            probes = [each for each in probes if not converting.intersection(each.aimed_at)]
        with self._state.busy(timed=True):
            sent = prober.send_and_record([each for each in probes if own or each.audience != "own"])
        return [self._state.event(each) for each in sent]

    def enforce_network_policies(self) -> None:
        """Drop the API server's packets where the input's NetworkPolicies would, and record the calls that fail."""
        with self._state.busy(timed=True):
            Trials(self._parts, self._deployed).enforce_network_policies()

    def try_gkes_firewall(self, *, closed: bool = True) -> None:
        """Drop the API server's packets where a private GKE cluster would, and record the calls that fail.

        Without `closed`, only record the ports that it would keep closed.
        """
        with self._state.busy(timed=True):
            Trials(self._parts, self._deployed).try_gkes_firewall(closed=closed)

    def renew_certificates(self, *, merged_bundles: bool = True) -> None:
        """Renew as the install's own Issuers would: only a SelfSigned one brings a new CA.

        cert-manager keeps the old CA in each caBundle. Before 1.19 it did not: that is `merged_bundles=False`.
        """
        self._state.record(events.Action(lane="certificate", text="the certificates are renewed", verb="renew"))
        if not merged_bundles:
            self._state.record(events.BundlesReplaced(lane="certificate", text="no caBundle keeps an earlier CA"))
        self._parts.cast.issuer.renew(new_ca=True, keep_old_ca=merged_bundles, seconds=None, leaves=True)
        with self._state.busy(timed=True):
            if merged_bundles:
                # A large CRD takes seconds to update. The kubelet, left to itself, would refresh no mount that soon.
                self._state.within(TIMEOUT, self._parts.cast.issuer.has_injected_everywhere)
                self._waits.in_force(*self._deployed.working_configurations, with_bundle=True, timeout=TIMEOUT)

    @contextmanager
    def hanging(self) -> Iterator[None]:
        """For as long as the `with` block lasts, the servers take calls and never answer."""
        pods = self._deployed.servers.pods
        with self._state.busy(timed=True):
            hang(self._state, pods, on=True)
        self._state.record(events.Action(text="the servers hang", verb="hang"))
        self._is_hanging = True
        yield
        self._is_hanging = False
        with self._state.busy(timed=True):
            hang(self._state, pods, on=False)
        self._state.record(events.Action(text="the servers answer again"))

    def evict(self, timeout: Timeout = "auto") -> None:
        """Evict the servers' pods, as a node drain does. It returns once each is evicted, or never could be.

        Workers are cordoned and drained one at a time.
        """
        self._state.record(events.Action(text="the servers' pods are evicted", verb="evict"))
        drain(self._state, self._deployed.servers, self._seconds(timeout, replacing=True))

    def restart(self, timeout: Timeout = "auto") -> None:
        """Roll the servers, as `kubectl rollout restart` does, and wait until only the new pods are left."""
        timeout = self._seconds(timeout, replacing=True)
        self._deployed.servers.restart(timeout)
        self._deployed.servers.wait_until_up(timeout)

    def stop(self, timeout: Timeout = "auto") -> None:
        """Scale the servers to zero. Returns only once none can answer."""
        servers, prober, focus = self._deployed.servers, self._deployed.prober, self._deployed.focus
        timeout, own = self._seconds(timeout, replacing=True), self._deployed.servers_in_focus
        text = f"the servers{f' of {focus}' if focus else ''} are stopped"
        self._state.record(events.Action(text=text, verb="stop", release=focus))
        servers.switch(own, on=False, timeout=timeout)
        servers.wait_until_told_to_stop(own, timeout)
        # A pod's object is a poor guide: with no grace period it goes first, and its own webhook can keep it for ever.
        if prober.witnesses:
            if sum(each.replicas for each in own) > 1:  # one call that fails says nothing of the other pods
                servers.let_them_exit(own)
            self._state.wait(self._none_answers, "the webhooks to stop answering", "stop", timeout=timeout, poll=0.25)
        else:
            for server in (each for each in own if not each.added):
                servers.wait_until_gone(server.workload, "stop", timeout)

    def start(self, timeout: float | None = 10) -> None:
        """Scale the servers back. `wait_until_answering` waits for them."""
        self._deployed.servers.switch(self._deployed.servers_in_focus, on=True, timeout=timeout)

    @contextmanager
    def stopped(self, timeout: Timeout = "auto") -> Iterator[None]:
        """`stop` before the `with` block, and `start` after it."""
        self.stop(timeout)
        yield
        self.start()

    @contextmanager
    def steady_requests(self, per_second: float = 20) -> Iterator[None]:
        """Send probes to every exercised webhook for as long as the `with` block lasts."""
        prober = self._deployed.prober
        if not prober.witnesses:
            raise InputError(
                "steady_requests needs a webhook that has answered. See wait_until_answering and exercised."
            )
        with traffic.of_probes(self._state, self._deployed, prober.fewest(), per_second):
            yield

    def apply_configurations_again(self) -> None:
        """By server-side apply, without force. A conflict over a namespaceSelector goes on the timeline.

        A GitOps tool meets no conflict, so its configurations are left to `correct_drift`.
        """
        tools = {each.ref: tool for tool in self._deployed.tools[::-1] for each in tool.configurations}
        for obj in self._deployed.install.configurations:
            tool = tools.get(ObjectRef.of(obj), self._deployed.direct)
            if not tool.meets_conflicts:
                continue
            mine = self._parts.writer.as_given(obj) if self._successors else self._parts.writer.prepare(obj)
            try:
                self._state.api.apply(mine, manager=tool.field_manager, force=False)
            except Refused as refusal:
                if names := re.findall(r'\[name="([^"]+)"\]\.namespaceSelector', refusal.message):
                    text = f"applying {describe(mine)} again fails: {refusal.message}"
                    self._state.record(
                        events.ReapplyRefused(
                            lane="configuration",
                            text=text,
                            bad=True,
                            error=refusal.message,
                            webhooks=names,
                            **events.about(mine),
                        )
                    )

    def correct_drift(self) -> None:
        """Have a tool that corrects drift do so a few times, under steady requests, and see who writes it back."""
        with self._state.busy(timed=True):
            drifting.correct(self._state, self._deployed, TIMEOUT)

    def restart_cluster(self, timeout: Timeout = "auto") -> None:
        """Every pod is gone and the control plane starts again, as when nodes are replaced. Needs `exclusive`.

        It returns once Kubernetes' own parts are back. `wait_until_answering` waits for the servers.
        """
        with self._state.busy(timed=True):
            Restart(self._state, self._deployed).run(self._seconds(timeout) or TIMEOUT)

    def lose_a_node(self, timeout: Timeout = "auto") -> None:
        """Kill a worker that runs the servers, under steady requests. It returns once Kubernetes has marked it as lost.

        The servers are not waited for after that. It needs two `workers`.
        """
        with self._state.busy(timed=True):
            NodeLoss(self._parts, self._deployed).run(self._seconds(timeout, replacing=True) or TIMEOUT)

    def upgrade(self, to: Subject, timeout: float | Literal["auto"] = "auto") -> None:
        """Store custom objects, and upgrade by Helm or `kubectl apply` under steady requests. Then write them again.

        From then on, this is the handle on the new release.
        """
        stored = Stored(self._parts)
        with self._state.busy(timed=True):
            stored.store(self._files_of(to).samples(to.focus), with_finalizers=False)
            self._upgrade_to(to, timeout).run()
            self.wait_until_answering(timeout)
            stored.try_again()

    def upgrade_halfway_and_roll_back(self, to: Subject, timeout: float | Literal["auto"] = "auto") -> None:
        """Stop an upgrade before its post-upgrade hooks, roll it back, and wait until the earlier release answers."""
        with self._state.busy(timed=True):
            old, rollback = self._deployed, Rollback(self._parts, self._deployed.install)
            self._upgrade_to(to, timeout).run_halfway()
            assert self._successors
            self._deployed = self._successors.roll_back(old)
            rollback.run(self._deployed, self._seconds(timeout, replacing=True) or TIMEOUT)
            self.wait_until_answering(timeout)

    def _files_of(self, to: Subject) -> Files:
        if not self._successors or not to.files:
            raise InputError("an upgrade needs installs of your own. Use Subject.read(PATH, from_=OLD).")
        return to.files

    def _upgrade_to(self, to: Subject, timeout: float | Literal["auto"]) -> Upgrade:
        old, files = self._deployed, self._files_of(to)
        assert self._successors
        try:
            self._deployed = self._successors.upgrade(to, old)
        except InputError as error:  # it rendered for an install
            self._state.record(events.Action(text="the upgrade begins", verb="upgrade", release=to.focus))
            self._state.record(
                events.ReleaseFailed(
                    text=f"the upgrade fails: {error}", bad=True, verb="upgrade", error=str(error), file=files.paths[0]
                )
            )
            raise self._state.give_up("the chart does not render as an upgrade", "write", None) from None
        return Upgrade(self._parts, old, self._deployed, self._seconds(timeout, replacing=True) or TIMEOUT)

    def store_objects(self) -> None:
        """Store an object of each of its CRDs, with a finalizer that is removed once the object is being deleted."""
        install = self._deployed.install
        own = [each.obj for each in install.documents if self._deployed.focus in ("", each.origin.release)]
        manifest = replace(manifest_of(own), samples=install.samples)
        with self._state.busy(timed=True):
            Stored(self._parts).store(samples_for(manifest, manifest), with_finalizers=True)

    def uninstall(
        self, timeout: float | Literal["auto"] = "auto", *, namespaces_too: bool = False, leftovers_too: bool = False
    ) -> None:
        """Remove what Helm or `kubectl delete` would, and wait until it is gone. It can then be installed again.

        With `namespaces_too`, go on to write and list through what is left, and to delete the namespaces.
        With `leftovers_too`, delete what the tool keeps, so that an earlier release can go in.
        """
        deployed = self._deployed
        if timeout == "auto":
            graces = (
                each.conduct.grace_seconds if each.real else each.conduct.lingers for each in deployed.install.servers
            )
            timeout = TIMEOUT / 2 + max(graces, default=0)
        with self._state.busy(timed=True):
            deployed.prober.delete_what_was_created()
            (uninstall := Uninstall(self._parts, deployed, timeout)).run()
            if namespaces_too:
                uninstall.look_at_what_is_left()
            if leftovers_too:
                uninstall.delete_what_is_kept()
        if self._successors:
            self._successors.forget(deployed)

    def _none_answers(self) -> bool:
        deployed = self._deployed
        own = {key for each in deployed.servers_in_focus for key in each.webhooks}
        return deployed.prober.none_answers(
            {each.key for each in deployed.install.webhooks if each.key in own and deployed.registration.has(each)}
        )

    def _seconds(self, timeout: Timeout, *, replacing: bool = False) -> float | None:
        return TIMEOUT + self._deployed.servers.allowance(replacing=replacing) if timeout == "auto" else timeout
