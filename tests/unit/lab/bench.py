"""A whole lab on a simulated cluster. Its deploy tool writes through the API, and its stand-ins do nothing."""

import itertools
from dataclasses import dataclass, field, replace

import yaml
from unit.driver.rig import FakeObserver
from unit.fakes.cluster import FakeCluster
from unit.lab.simulation import Kubernetes

from hookrace import Release, Subject
from hookrace.cluster.settings import ClusterSettings
from hookrace.core import events
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.direct.installer import DirectInstaller
from hookrace.lab.lifecycle import LabLifecycle


@dataclass
class ToolScript:
    """What a test makes the deploy tool do."""

    steps: list = field(default_factory=list)  # the Progress values that an install yields once it has written
    upgrade_error: str = ""
    rolls_back: bool = True
    kept_kinds: tuple = ()
    drifts: list = field(default_factory=list)
    corrections: int = 0


class ScriptedInstaller(DirectInstaller):
    def __init__(self, batch, context, script):
        super().__init__(batch, context)
        self.script = script

    def install(self, timeout):
        yield from super().install(timeout)
        yield from self.script.steps

    def upgrade(self, earlier, timeout):
        if self.script.upgrade_error:
            return [ApplyError.parse(self.batch.documents[-1], self.script.upgrade_error)]
        for document in self.batch.documents:
            self.write(document)
        return []

    def roll_back(self, later, timeout):
        return self.upgrade([], timeout) if self.script.rolls_back else []

    def kept_reason(self, document):
        return "the tool keeps it" if document.obj["kind"] in self.script.kept_kinds else ""

    def find_drift(self):
        return self.script.drifts

    def correct_drift(self, drifts, timeout):
        self.script.corrections += 1


class IdleStandIns:
    """The simulated cluster issues the certificates, and needs no caBundle."""

    certificate_delay = injection_delay = 0

    def __init__(self, *pieces):
        pass

    def is_ca_bundle_pending(self, configuration):
        return False

    def has_injected_everywhere(self):
        return True

    def ignore(self, *arguments, **options):
        pass

    start = delete_objects_conflicting_with = configure_for = exempt_from_stand_ins = ignore
    hold_new_pods = renew_certificates = delay_certificates = delay_injection = ignore


class Bench:
    """`lab` is the first lab on the cluster. `open_next_lab` replaces it."""

    def __init__(self, folder, clock, monkeypatch, *, exclusive=True, workers=0):
        self.clock, self.tool = clock, ToolScript()
        self.cluster = FakeCluster(folder, workers=workers)
        self.server, self.engine = self.cluster.server, self.cluster.engine
        self.observer = FakeObserver(self.cluster)
        self.kubernetes = Kubernetes(self.observer, clock)
        self._folder, self._exclusive, self._serial = folder, exclusive, itertools.count()
        monkeypatch.setattr("hookrace.lab.lifecycle.StandIns", IdleStandIns)
        monkeypatch.setattr(
            "hookrace.lab.deploying.version_builder.installer_for",
            lambda batch, context: ScriptedInstaller(batch, context, self.tool),
        )
        self.lifecycle = None
        self.open_next_lab(None)

    def open_next_lab(self, inherited):
        if self.lifecycle:
            self.lifecycle.close()
        self.lifecycle = LabLifecycle(
            self.observer, ClusterSettings(), "run", has_cluster_to_itself=self._exclusive, inherited=inherited
        )
        self.recorder = self.lifecycle.recorder
        self.lab = self.lifecycle.open()

    def subject(self, objects, *, earlier=None, then=None, workload=None):
        """Return the subject that is read from files with these objects."""
        return Subject.read(
            self._file(objects),
            from_=[self._file(earlier)] if earlier else (),
            then=[self._file(then)] if then else (),
            workload=self._file(workload) if workload else None,
        )

    def subject_of_releases(self, **objects_by_name):
        """Return the subject that has one release for each argument."""
        releases = [Release(name=name, manifests=[self._file(objects)]) for name, objects in objects_by_name.items()]
        return Subject.read(releases=releases)

    def with_real_servers(self, subject):
        """Return the subject as if its servers ran their own images."""
        plan = subject.install.plan
        servers = tuple(replace(server, runs_real_image=True) for server in plan.servers)
        return subject.with_install(replace(subject.install, plan=replace(plan, servers=servers), copied_from=None))

    def events(self, model):
        return self.recorder.events(model)

    @property
    def missed_waits(self):
        """The reason and the object of each wait that has failed."""
        return [(missed.reason, missed.subject) for missed in self.events(events.DeadlineMissed)]

    def _file(self, objects):
        path = self._folder / f"objects-{next(self._serial)}.yaml"
        path.write_text(yaml.safe_dump_all(objects))
        return path
