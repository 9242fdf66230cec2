"""The working parts behind one Lab."""

from hookrace.lab.issuer import Issuer
from hookrace.lab.state import LabState
from hookrace.lab.waits import Waits
from hookrace.lab.writer import Writer


class Parts:
    def __init__(self, state: LabState) -> None:
        self.state, self.writer, self.issuer = state, Writer(state), Issuer(state)
        self.waits = Waits(state, self.issuer)
