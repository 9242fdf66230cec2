"""The working parts behind one Lab."""

from hookrace.cluster.api import Refused
from hookrace.driver.state import LabState
from hookrace.driver.waits import Waits
from hookrace.install import toy
from hookrace.lab.reused_cluster import Site
from hookrace.stand_ins.controllers import Cast


class Parts:
    def __init__(self, state: LabState, site: Site) -> None:
        self.state, self.site, self.writer, self.cast = state, site, state.writer, Cast(state, site.memory)
        self.waits = Waits(state, self.cast.have_yet_to_fill)

    def mutating(self, timeout: float | None = None) -> None:
        injection = self.state.recorder.injection
        pod = toy.pod(self.state.placeholders, "probe", injection.selector)

        def mutated() -> bool:
            try:
                return injection.is_in(self.state.uncounted_api.create(pod, dry_run=True).obj)
            except Refused:
                return False

        self.state.wait(mutated, "a dry-run pod to come back mutated", "answer", timeout=timeout, poll=0.5)
