"""Has the user's own tool roll an upgrade back, and sees whether the webhooks guard what they did before it."""

from hookrace.core import events
from hookrace.core.kube import dig
from hookrace.install.installable import Installable
from hookrace.lab.deployed import Deployed
from hookrace.lab.parts import Parts
from hookrace.lab.upgrading import BUNDLE_SECONDS, fail


class Rollback:
    def __init__(self, parts: Parts, install: Installable) -> None:
        """Make it before the upgrade."""
        self._parts, self._state, self._install = parts, parts.state, install
        self._before = self._policies()

    def run(self, to: Deployed, timeout: float) -> None:
        state = self._state
        state.record(events.Action(text="the upgrade is rolled back", verb="roll-back"))
        for tool in to.in_focus:
            if refused := tool.roll_back(timeout):
                fail(state, "rollback", refused)
        to.ledger.went_in(to.install.documents)
        to.servers.wait_until_up(timeout)
        to.servers.wait_until_none_is_stopping(timeout)
        to.jobs.wait_until_ended()
        self._parts.writer.touch(pod for _, pod in to.servers.pods)
        state.within(BUNDLE_SECONDS, lambda: self._before.items() <= self._policies().items())
        now = self._policies()
        for key in (key for key, policy in self._before.items() if now.get(key) not in (policy, "Fail")):
            is_gone = key not in now
            how = "is no longer registered" if is_gone else "was set to Fail, and now is set to Ignore"
            text = f"{self._install.webhook(key).name} {how}"
            state.record(events.NotRolledBack(lane="configuration", text=text, bad=True, key=key, is_gone=is_gone))
            if is_gone:
                to.prober.broken.add(key)

    def _policies(self) -> dict[str, str]:
        """Of the webhooks that are registered, by their keys."""
        install, state = self._install, self._state
        return {
            each.key: live["failurePolicy"]
            for each in install.webhooks
            for live in dig(state.recorder.latest(state.owned(each.configuration.obj)), "webhooks", default=[])
            if live["name"] == install.live_name(each)
        }
