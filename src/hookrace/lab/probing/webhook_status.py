"""What the lab has learnt about each of an install's webhooks."""

from collections.abc import Iterable, Sequence

from hookrace.core import events
from hookrace.core.kube import Object, dig
from hookrace.install.model import Install
from hookrace.install.probes import Probe
from hookrace.recording.recorder import Recorder


class WebhookStatus:
    """Tracks, by webhook key, which webhooks a test request (probe) has reached and which webhooks are broken."""

    def __init__(self, recorder: Recorder, install: Install) -> None:
        self._recorder = recorder
        self._install = install
        # Each webhook's name on the cluster, which differs from its name in the user's files on a shared cluster.
        self.names_on_cluster = {
            webhook.key: install.renaming.webhook_name_on_cluster(webhook) for webhook in install.webhooks
        }
        # The probes that reached a webhook. Their `target_webhook_keys` list only the webhooks really reached.
        self.usable_probes: list[Probe] = []
        # The `usable_probes` of the same install on this cluster, from an earlier situation or before a reinstall.
        self.confirmed_earlier: Sequence[Probe] = ()
        self.confirmed_probes: dict[str, Probe] = {}  # the first probe that reached each webhook
        self.unreached_reasons: dict[str, str] = {}  # why the first probe that was aimed at a webhook did not reach it
        self.broken_keys: set[str] = set()  # the webhooks that cannot work. Nothing waits for them

    @property
    def broken_names(self) -> set[str]:
        return {name for key, name in self.names_on_cluster.items() if key in self.broken_keys}

    def mark_broken(self, keys: Iterable[str]) -> None:
        self.broken_keys.update(keys)

    def mark_reached(self, probe: Probe) -> None:
        """Note that the probe reached each of its target webhooks."""
        self.usable_probes.append(probe)
        for key in probe.target_webhook_keys:
            if key not in self.confirmed_probes:
                self.confirmed_probes[key] = probe
                text = f'{self.names_on_cluster[key]} answered the test request "{probe.label}"'
                self._recorder.add(events.WebhookExercised(lane="webhook", text=text, key=key, label=probe.label))

    def mark_not_reached(self, probe: Probe, reason: str) -> None:
        """Record the reason for each of the probe's target webhooks that no probe has reached so far."""
        for key in probe.target_webhook_keys:
            if key not in self.confirmed_probes and key not in self.unreached_reasons:
                message = self.unreached_reasons[key] = f"{probe.label}: {reason}"
                text = f"{self.names_on_cluster[key]} was not reached by {message}"
                self._recorder.add(events.WebhookNotReached(lane="webhook", text=text, key=key, message=message))

    def covering_probes(self) -> list[Probe]:
        """Return a short list of probes that together reach every working webhook that has answered."""
        by_label = {
            probe.label: probe
            for probe in self.confirmed_probes.values()
            if self.broken_keys.isdisjoint(probe.target_webhook_keys)
        }
        return list(by_label.values())

    def working_configurations(self) -> list[Object]:
        """Return the install's webhook configurations that hold no broken webhook."""
        broken_names = self.broken_names
        return [
            configuration
            for configuration in self._install.configurations
            if broken_names.isdisjoint(webhook["name"] for webhook in dig(configuration, "webhooks", default=[]))
        ]
