"""What a lab passes on to the next lab on the same cluster."""

from dataclasses import dataclass

from hookrace.core.kube import Object, ObjectRef
from hookrace.install.model import Install
from hookrace.lab.deploying.revision import KnownFailures
from hookrace.stand_ins import StandInMemory


@dataclass(frozen=True)
class Handover:
    """An install that is up and answers, apart from its known failures. The next lab need not install it again."""

    lab_id: str  # the next lab takes over the namespaces and the labels
    stand_in_memory: StandInMemory
    loaded_images: frozenset[str]
    install: Install  # as it was loaded from the user's files
    known_failures: KnownFailures
    rejected_documents: frozenset[ObjectRef]
    probe_objects: tuple[Object, ...]  # created for probes to update or delete
