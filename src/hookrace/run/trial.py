"""One variant on one cluster: set up a lab, drive it, and turn its timeline into an outcome."""

import shlex
import threading
import time
from contextlib import suppress

from hookrace.cluster.settings import Settings
from hookrace.definition import loading
from hookrace.definition.variants import Variant
from hookrace.errors import HookraceError, Interrupted, MachineError
from hookrace.lab import tenancy
from hookrace.lab.lab import Lab
from hookrace.lab.rig import DeadlineMissed, Rig
from hookrace.observe import dump
from hookrace.observe.observer import Observer
from hookrace.outcome.judge import judge
from hookrace.result import Outcome


class Trial:
    def __init__(self, variant: Variant, observer: Observer, run_id: str, settings: Settings) -> None:
        self.variant, self._settings = variant, settings
        self.rig = Rig(observer, run_id, exclusive=variant.scenario.exclusive)
        self._began = time.monotonic()
        self._node_logs: dict[str, str] = {}
        self._concluding = threading.Lock()
        self._outcome: Outcome | None = None

    def run(self) -> Outcome:
        try:
            self._drive()
            self.rig.closed.set()
            self.rig.observer.complete(self.rig.recorder)
            self.rig.observer.health.check_since(
                self._began, stuck=any(each.kind == "deadline-missed" for each in self.rig.recorder.notes)
            )
        except Exception as error:
            return self.conclude(error)
        return self.conclude()

    def conclude(self, failure: Exception | None = None) -> Outcome:
        """The first call decides. The runner calls it for a trial that it cannot wait for."""
        with self._concluding:
            if self._outcome is None:
                self.rig.closed.set()
                self.rig.observer.detach(self.rig.recorder)
                if failure:
                    self._record(failure)
                self._outcome = self._judge()
            return self._outcome

    def clean_up(self) -> None:
        if not self.rig.observer.health.failure:
            with suppress(MachineError):
                tenancy.move_out(self.rig)

    def _drive(self) -> None:
        self.rig.observer.attach(self.rig.recorder)
        if not self.variant.series:  # a series brings its own namespaces, and may have webhooks in force already
            tenancy.move_in(self.rig)
        lab = Lab(self.rig)
        with suppress(DeadlineMissed):
            self.variant.scenario(lab, **self.variant.arguments())
            lab.wait_for_rollouts()

    def _record(self, failure: Exception) -> None:
        text = str(failure)
        if isinstance(failure, MachineError):
            self._node_logs = self.rig.observer.health.node_logs()
        elif not isinstance(failure, Interrupted):
            kind = "" if isinstance(failure, HookraceError) else f"{type(failure).__name__}: "
            text = f"{loading.where_raised(failure, self.variant.scenario.file)}: {kind}{failure}"
        self.rig.record("harness-error", text, "cluster", bad=True, interrupted=isinstance(failure, Interrupted))

    def _judge(self) -> Outcome:
        recorder, variant = self.rig.recorder, self.variant
        redactor = dump.Redactor(recorder.secrets)
        node_logs = {name: redactor.text(log) for name, log in self._node_logs.items()}
        identity = {
            "id": variant.id,
            "scenario": variant.scenario.name,
            "params": dict(variant.params),
            "repeat": variant.repeat,
            "jittered": dict(variant.jittered),
            "rerun": variant.command or rerun_command(variant, self._settings),
            "files": dump.files(recorder, redactor) | node_logs,
            "seconds": round(time.monotonic() - self._began, 1),
        }
        return judge([redactor.event(event) for event in recorder.timeline()]).model_copy(update=identity)


def rerun_command(variant: Variant, settings: Settings) -> str:
    changed = {
        name: value for name, value in variant.values.items() if variant.scenario.parameters[name].defaults != (value,)
    }
    assignments = [word for name, value in changed.items() for word in ("--set", f"{name}={value}")]
    return shlex.join(["hookrace", "run", loading.target_of(variant.scenario), *assignments, *settings.flags()])
