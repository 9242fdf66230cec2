"""The working parts behind one Lab."""

from hookrace.driver.state import LabState
from hookrace.driver.waits import Waits
from hookrace.driver.writer import Writer
from hookrace.lab.reused_cluster import Site
from hookrace.stand_ins.controllers import Cast


class Parts:
    def __init__(self, state: LabState, site: Site) -> None:
        self.state, self.site, self.writer, self.cast = state, site, Writer(state), Cast(state, site.memory)
        self.waits = Waits(state, self.cast.have_yet_to_fill)
