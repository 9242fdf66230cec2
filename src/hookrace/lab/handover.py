"""What a lab passes on to the next lab on the same cluster."""

from dataclasses import dataclass

from hookrace.core.kube import Object, ObjectRef
from hookrace.install.model import Install
from hookrace.install.probes import Probe
from hookrace.lab.deploying.deployed_version import KnownFailures
from hookrace.stand_ins import StandInMemory


@dataclass(frozen=True)
class Handover:
    """Describes a running, healthy install, so that the next lab can reuse it without installing it again."""

    lab_id: str  # the next lab reuses this ID, and so the same namespaces and labels
    stand_in_memory: StandInMemory
    loaded_images: frozenset[str]
    install: Install  # as it was loaded from the user's files
    known_failures: KnownFailures
    rejected_documents: frozenset[ObjectRef]
    probe_objects: tuple[Object, ...]  # objects created as targets of UPDATE and DELETE test requests
    confirmed_probes: tuple[Probe, ...]  # the test requests that are known to reach a webhook
    end_of_registration: float  # the time until which the servers may still register webhooks
