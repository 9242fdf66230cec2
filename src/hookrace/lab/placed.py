"""An install's parts in one lab."""

from hookrace.lab.documents import Documents
from hookrace.lab.parts import Parts
from hookrace.lab.prober import Prober
from hookrace.lab.servers import Servers
from hookrace.subject.installable import Installable


class Placed:
    def __init__(self, parts: Parts, install: Installable) -> None:
        self.install = install
        self.servers, self.prober = Servers(parts, install.servers), Prober(parts, install)
        self.documents = Documents(parts, install, self.servers)
