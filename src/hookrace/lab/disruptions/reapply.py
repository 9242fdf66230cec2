"""Applies an install's webhook configurations a second time, and records conflicts over a namespaceSelector."""

import re

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core import events
from hookrace.core.kube import Object, describe
from hookrace.driver.writer import Writer
from hookrace.install.model import Install
from hookrace.lab.deploying.installer_set import InstallerSet
from hookrace.recording.recorder import Recorder

_CONFLICTING_WEBHOOK = re.compile(r'\[name="([^"]+)"\]\.namespaceSelector')


class Reapply:
    """Uses server-side apply without force, under the field manager that first wrote each configuration."""

    def __init__(self, api: Api, recorder: Recorder, writer: Writer, install: Install) -> None:
        self._api = api
        self._recorder = recorder
        self._writer = writer
        self._install = install

    def run(self, installers: InstallerSet, *, is_users_install: bool) -> None:
        """Apply the configurations again.

        `is_users_install` is False for objects that a scenario defines. Those must be sent with the lab's labels again.
        """
        prepare = self._writer.prepare_install_object if is_users_install else self._writer.prepare_scenario_object
        for configuration in self._install.configurations:
            installer = installers.installer_of(configuration)
            if not installer.forces_conflicts:
                self._apply(prepare(configuration), installer.field_manager)

    def _apply(self, configuration: Object, manager: str) -> None:
        try:
            self._api.apply(configuration, manager=manager, force=False)
        except RequestRefused as refusal:
            if webhook_names := _CONFLICTING_WEBHOOK.findall(refusal.message):
                self._recorder.add(
                    events.ReapplyRefused(
                        lane="configuration",
                        text=f"applying {describe(configuration)} again fails: {refusal.message}",
                        bad=True,
                        error=refusal.message,
                        webhooks=webhook_names,
                        **events.about(configuration),
                    )
                )
