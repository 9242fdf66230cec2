"""The install under test."""

import os
import shlex
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from hookrace.definition.ordering import AS_WRITTEN
from hookrace.definition.parameters import NEEDS, Need
from hookrace.errors import InputError
from hookrace.kube import Object
from hookrace.subject import images as real_images
from hookrace.subject.adapt import Overrides, match_images, substitute
from hookrace.subject.installable import Installable
from hookrace.subject.manifest import Manifest
from hookrace.subject.probes import build_probes
from hookrace.subject.probes.namespaces import PLAIN
from hookrace.subject.reading import read_any_manifests, read_manifests
from hookrace.subject.sharing import why_not_shared
from hookrace.subject.workload import Workload, plan_workload

PathLike = str | os.PathLike[str]


class Files:
    """A user's files, read once for all the variants, with the arguments that named them."""

    def __init__(
        self,
        paths: Sequence[str],
        namespace: str,
        images: Sequence[str],
        workload: str | None,
        probes: Sequence[str],
        then: Sequence[str],
    ) -> None:
        self.paths, self.namespace = paths, namespace
        self.flags = [word for each in then for word in ("--then", each)]
        self.flags += [word for each in probes for word in ("--probe", each)]
        self.flags += [word for each in images for word in ("--image", each)]
        if workload is not None:
            self.flags += ["--workload", workload]
        if namespace != "default":
            self.flags += ["--namespace", namespace]

        self.name = shlex.join([*paths, *self.flags])

        self.manifest = manifest = read_manifests(paths, namespace, then=then)
        given = read_any_manifests([] if workload is None else [workload], PLAIN)
        extra = read_any_manifests(probes, namespace)
        self._given, self.notes = given.documents, [*manifest.notes, *given.notes, *extra.notes]
        if workload is not None and not self._given:
            raise InputError(f"--workload {workload} holds no Kubernetes object. Give a file with your Deployment.")
        self._images = [real_images.find(each) for each in images]
        with_workload = Manifest([*manifest.documents, *self._given], manifest.webhooks)
        self._real = match_images(with_workload, [each.name for each in self._images]) if images else {}
        self._probes = build_probes(manifest, extra.documents, [each.obj for each in self._given])
        self.as_written = self._adapt(Overrides(), None)
        self.notes += self.as_written.notes
        self._adapted = {Overrides(): self.as_written}

    def installable(self, overrides: Overrides) -> Installable:
        if overrides not in self._adapted:
            self._adapted[overrides] = self._adapt(overrides, self.as_written.workload)
        return self._adapted[overrides]

    @cached_property
    def why_not_shared(self) -> str | None:
        return why_not_shared(self.as_written)

    def _adapt(self, overrides: Overrides, workload: Workload | None) -> Installable:
        adapted = substitute(self.manifest, self._real, overrides)
        prerequisites = [*adapted.prerequisites, *self._probes.setup]
        present = [*prerequisites, *(each.obj for each in adapted.documents)]
        return Installable(
            documents=adapted.documents,
            webhooks=self.manifest.webhooks,
            servers=adapted.servers,
            probes=self._probes,
            prerequisites=prerequisites,
            workload=workload or plan_workload(self.manifest, present, self._probes, self._given, self._real),
            images=self._images,
            substitutions=adapted.substitutions,
            notes=adapted.notes,
            contradictions=adapted.contradictions,
        )


@dataclass(frozen=True)
class Subject:
    """The install under test. `Subject()` is the toy webhook, and `Subject.read(...)` is your own."""

    _files: Files | None = None
    _overrides: Overrides = field(default_factory=Overrides)

    @classmethod
    def read(
        cls,
        *paths: PathLike,
        namespace: str = "default",
        images: Sequence[PathLike] = (),
        workload: PathLike | None = None,
        probes: Sequence[PathLike] = (),
        then: Sequence[PathLike] = (),
    ) -> Self:
        """Read files, folders, a kustomization or a chart, as `hookrace check` does. They are never written to."""
        if not paths:
            raise InputError("an install needs at least one path: a file, a folder, a kustomization or a chart.")
        given = None if workload is None else os.fspath(workload)
        return cls(Files(as_strings(paths), namespace, as_strings(images), given, as_strings(probes), as_strings(then)))

    def __repr__(self) -> str:
        return f"Subject({self.name or 'the toy'})"

    @property
    def name(self) -> str:
        """Its paths. Empty for the toy."""
        return " ".join(self._files.paths) if self._files else ""

    @property
    def documents(self) -> list[Object]:
        """Copies of its objects as written, in file order. The toy has none until a lab makes them."""
        return [deepcopy(each.obj) for each in self._files.manifest.documents] if self._files else []

    @property
    def substitutions(self) -> list[str]:
        """Each change that lets it run on a sealed cluster, with the reason."""
        return list(installable_of(self).substitutions) if self._files else []

    def with_overrides(
        self,
        *,
        failure_policy: str | None = None,
        startup_delay: float | None = None,
        readiness: str | None = None,
        repair: bool | None = None,
    ) -> Self:
        """The same install with every webhook's policy replaced, or its servers this slow. `readiness` is the toy's.

        Where the input contradicts itself, `repair` mends all of that or none. By default only what a real server
        might survive is mended.
        """
        if failure_policy not in (None, AS_WRITTEN, "Fail", "Ignore"):
            raise InputError(f"failure_policy cannot be {failure_policy!r}. Accepted: Fail, Ignore, {AS_WRITTEN}.")
        overrides = self._overrides
        if failure_policy is not None:
            overrides = replace(overrides, failure_policy=None if failure_policy == AS_WRITTEN else failure_policy)
        if startup_delay is not None:
            overrides = replace(overrides, startup_delay=startup_delay)
        if readiness is not None:
            overrides = replace(overrides, readiness=readiness)
        if repair is not None:
            overrides = replace(overrides, repair=repair)
        return replace(self, _overrides=overrides)

    def lacks(self, need: Need) -> str | None:
        """Why this install does not have something that a parameter or a scenario needs, or None if it has."""
        if need not in NEEDS:
            raise InputError(f"there is no need called {need!r}. Accepted: {', '.join(NEEDS)}.")
        if self._files is None:
            return None
        servers = self._files.as_written.servers
        sources = {each.certificate_source for each in servers}
        if need == "toy":
            return "it sets how the toy behaves"
        if need == "readiness-probe":
            return None if all(each.has_readiness_probe for each in servers) else "the server has no readiness probe"
        if need == "evictable-server":
            evictable = any(each.kind != "DaemonSet" and not each.added for each in servers)
            return None if evictable else "a drain evicts none of the input's servers"
        if need == "renewal":
            return None if "cert-manager" in sources else "no Certificate of the input renews the server's certificate"
        if need == "self-signed":
            return None if any(each.self_signed for each in servers) else "a renewal keeps the CA"
        if sources == {"own"}:
            return "the image makes its own certificate"
        if need == "issuer" and sources and sources <= {"own", "static"}:
            return "the certificate is in the files, so nothing issues it"
        return None


def as_strings(given: PathLike | Sequence[PathLike]) -> list[str]:
    """One path is taken for a list of one, and not for a list of letters."""
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]


def files_of(subject: Subject) -> Files | None:
    return subject._files


def overrides_of(subject: Subject) -> Overrides:
    return subject._overrides


def installable_of(subject: Subject) -> Installable:
    if subject._files is None:
        raise InputError("this needs an install of your own, and the toy is none. Use Subject.read(PATH).")
    return subject._files.installable(subject._overrides)
