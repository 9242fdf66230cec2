"""One file, kustomization or chart of a release. It is read again after each change, to see that nothing else moved."""

import copy
import io
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, ObjectRef
from hookrace.fixes.edited_text import Edit
from hookrace.fixes.object_diff import Place, differences
from hookrace.fixes.source_copy import NoChange, SourceCopy, UnsafeChange
from hookrace.fixes.yaml_editor import documents_in
from hookrace.install.reader import read_any_manifests
from hookrace.installers import render_commands
from hookrace.installers.releases import Input
from hookrace.manifests.reading.limits import Budget
from hookrace.manifests.reading.sources import decode, gather

_OTHER_NAME, _OTHER_NAMESPACE = "another", "elsewhere"


class Part:
    def __init__(self, path: Path, release: Input, sources: SourceCopy) -> None:
        self.path, self.release, self.copy = path, release, sources
        self.in_the_copy, self.is_a_chart = sources.of(release), render_commands.is_chart(path)
        self.is_pulled = path in release.pulled.values()
        self.sets: tuple[str, ...] = ()  # for the values that no file of the user's can hold
        self._last_render: tuple[object, list[str]] = None, []
        self._renamed: Part | None = None

    @property
    def place(self) -> Path:
        return self.path if self.is_pulled else self.copy.place(self.path)

    def render(self, sets: Sequence[str] = ()) -> list[str]:
        """Its documents, as text: parsing a large install takes far longer than rendering it."""
        key = self.copy.version, self.release.namespace, self.release.helm, self.sets, tuple(sets)
        if self._last_render[0] != key:
            self._last_render = key, self.render_again(sets)
        return self._last_render[1]

    def render_again(self, sets: Sequence[str] = ()) -> list[str]:
        """What a chart makes at random then differs."""
        helm = self.in_the_copy.helm
        release = replace(self.in_the_copy, helm=replace(helm, sets=(*helm.sets, *self.sets, *sets)))
        sources = gather(str(self.place), release, None, Budget())
        return [one for each in sources for one in documents_in(release.build.substituted(decode(each)))]

    def renders(self) -> bool:
        try:
            self.render()
        except InputError:
            return False
        return True

    def changed(self, *, name: str | None = None, namespace: str = "", kubernetes: str = "") -> "Part":
        """The same chart in the same copy, for another release name, namespace or Kubernetes version."""

        def of(release: Input) -> Input:
            helm = release.helm
            helm = replace(helm, release=name or helm.release, kubernetes=kubernetes or helm.kubernetes)
            return replace(release, namespace=namespace or release.namespace, helm=helm)

        part = copy.copy(self)
        vars(part).pop("random", None)
        part.release, part.in_the_copy = of(self.release), of(self.in_the_copy)
        return part

    @property
    def renamed(self) -> "Part":
        """Under another release name and namespace, or as much of that as the chart allows."""
        if self._renamed is None:
            ways = ((_OTHER_NAME, _OTHER_NAMESPACE), (_OTHER_NAME, ""), (None, _OTHER_NAMESPACE))
            parts = (self.changed(name=name, namespace=namespace) for name, namespace in ways)
            self._renamed = next((part for part in parts if part.renders()), self)
        self._renamed.sets = self.sets
        return self._renamed

    def objects_in(self, documents: Collection[str]) -> dict[ObjectRef, Object]:
        text = io.BytesIO("\n---\n".join(documents).encode())
        return {each.ref: each.obj for each in read_any_manifests(["-"], self.release.namespace, text).documents}

    def what_differs(self, before: Sequence[str], after: Sequence[str]) -> tuple[dict[ObjectRef, Object], ...]:
        old, new = set(before), set(after)
        return self.objects_in(old - new), self.objects_in(new - old)

    @cached_property
    def random(self) -> tuple[set[Place], set[str]]:
        """What differs from one render to the next: the places, and the kinds whose names do."""
        one, other = self.what_differs(self.render(), self.render_again()) if self.is_a_chart else ({}, {})
        return differences(one, other), {each.kind for each in one.keys() ^ other.keys()}


class Goal:
    """Some objects of a part as they are to be, and all the others as they are."""

    def __init__(self, part: Part, refs: Collection[ObjectRef]) -> None:
        try:
            self.part, self._before, self._random = part, part.render(), part.random
            mentioning = {
                text: None
                for ref in refs
                for text in self._before
                if ref.name in text and re.search(rf"""kind["']?: *["']?{ref.kind}\b""", text)
            }
            found = part.objects_in(mentioning)
            self.present = {ref: found[ref] for ref in refs}
        except (InputError, KeyError):
            raise NoChange("a copy of it does not give the same objects") from None
        self.wanted: Mapping[ObjectRef, Object] = self.present

    def missed(self, sets: Sequence[str] = ()) -> set[Place]:
        """The places that are not as wanted."""
        try:
            old, new = self.part.what_differs(self._before, self.part.render(sets))
        except InputError:
            return {("it does not render",)}
        untouched = {ref: each for ref, each in self.present.items() if ref not in old}
        places, kinds = self._random
        nameless = {ref for ref in old.keys() ^ new.keys() if ref.kind in kinds}
        missed = differences({**old, **self.wanted}, untouched | new) - places
        return {each for each in missed if each[0] not in nameless}

    def edit(
        self,
        file: Path,
        ways: Iterable[list[Edit]],
        left: set[Place],
        check: Callable[[list[Edit]], None] | None = None,
    ) -> None:
        """Keep the first way after which only the places in `left` are missed, and which passes the check."""
        why = NoChange()
        for edits in ways:
            try:
                with self.part.copy.undone_on_failure():
                    self.part.copy.edit(file, edits)
                    if self.missed() != left:
                        raise NoChange
                    return check(edits) if check else None
            except NoChange as error:
                why = why if isinstance(why, UnsafeChange) else error
        raise why

    def now(self) -> dict[ObjectRef, Object]:
        return Goal(self.part, self.present.keys()).present
