"""A misconfiguration is a place where the user's manifests disagree with each other, so that webhook calls fail."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from hookrace.core.kube import Object, ObjectRef
from hookrace.install.plan.client_configs import ClientConfig
from hookrace.manifests.manifest import ServiceRef


@dataclass(frozen=True)
class Fault(ABC):
    """What is wrong with `obj`. Each kind of fault is a subclass, and the rule that reports it supplies the advice."""

    name: ClassVar[str]  # Part of the key with which users accept the finding, so it must never change.
    fails_with_any_server: ClassVar[bool] = True  # True if the calls fail regardless of how the server program behaves.
    fails_only_some_calls: ClassVar[bool] = False  # True if only some of the calls fail.

    obj: Object

    @property
    @abstractmethod
    def description(self) -> str:
        """State the fault in a sentence, for the timeline and for the finding."""

    @property
    def id_suffix(self) -> str:
        """Return a value, such as a port, that distinguishes two faults of this type on the same object."""
        return ""

    @property
    def is_known_only_from_manifests(self) -> bool:
        """Return True if the fault is known only from the manifests, because the program involved does not run."""
        return False

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef.of(self.obj)

    @property
    def id(self) -> str:
        """Return an identifier that is the same in every run and every hookrace version."""
        parts = (self.name, self.ref.kind, self.ref.namespace, self.ref.name, self.id_suffix)
        return "/".join(part for part in parts if part)


@dataclass(frozen=True)
class Misconfiguration:
    """A fault, with the webhooks that it breaks and the file and line at which it is reported."""

    fault: Fault
    client_configs: Sequence[ClientConfig]
    file: str
    line: int
    blocked_service: ServiceRef | None = None  # A network plugin would drop the calls to this Service.
    masked_faults: Sequence[Fault] = ()  # Further faults that would break the calls once `fault` is corrected.

    @property
    def id(self) -> str:
        return self.fault.id

    @property
    def webhook_keys(self) -> list[str]:
        """Return the keys of the admission and conversion webhooks that the fault breaks."""
        return list(
            dict.fromkeys(
                client_config.webhook_key for client_config in self.client_configs if client_config.webhook_key
            )
        )

    @property
    def description(self) -> str:
        return self.fault.description

    @property
    def fails_with_any_server(self) -> bool:
        return self.fault.fails_with_any_server

    @property
    def fails_only_some_calls(self) -> bool:
        return self.fault.fails_only_some_calls

    @property
    def is_known_only_from_manifests(self) -> bool:
        return self.fault.is_known_only_from_manifests


def merge_equal_faults(misconfigurations: Iterable[Misconfiguration]) -> list[Misconfiguration]:
    """Return one misconfiguration for each distinct fault, with all the clientConfigs that the fault affects."""
    merged: list[Misconfiguration] = []
    positions_by_id: dict[str, list[int]] = {}
    for misconfiguration in misconfigurations:
        positions = positions_by_id.setdefault(misconfiguration.id, [])
        for position in positions:
            known = merged[position]
            if known.fault == misconfiguration.fault:
                merged[position] = replace(
                    known, client_configs=(*known.client_configs, *misconfiguration.client_configs)
                )
                break
        else:
            positions.append(len(merged))
            merged.append(misconfiguration)
    return merged
