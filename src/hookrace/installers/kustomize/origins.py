"""Finds the file behind each object that kustomize built. Its output does not say."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.core.kube import dig, name_of
from hookrace.manifests.reading.limits import MAX_BYTES, Budget
from hookrace.manifests.reading.parsed import Parsed
from hookrace.manifests.reading.parsing import parse
from hookrace.privacy import texts_in

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_LISTS_OF_PARTS = ("resources", "bases", "components")


class Kustomization:
    def __init__(self, folder: Path, members: Sequence[Path] = ()) -> None:
        """A folder that has no kustomization is given one of its `members`."""
        self.files: list[Path] = []  # all that it names, patches and generators' input included
        self._objects: dict[str, list[tuple[Path, Parsed]]] = {}  # by kind
        self._visit(folder)
        for each in members:
            self._take(Path(), str(each), is_part=True)

    def locate(self, kind: str, name: str, webhooks: Sequence[str]) -> tuple[str, list[int]] | None:
        """The file, and the lines there of the object and of each webhook. None if it was generated."""
        # A prefix or a suffix may have been added to its name.
        found = [each for each in self._objects.get(kind, []) if name_of(each[1].value) in name]
        if not found:
            return None
        file, parsed = max(found, key=lambda each: len(name_of(each[1].value)))
        lines = {str(dig(each.value, "name")): each.line for each in parsed.part("webhooks").children()}
        return str(file), [parsed.line, *(lines.get(each, parsed.line) for each in webhooks)]

    def _visit(self, folder: Path) -> None:
        file = next((folder / each for each in KUSTOMIZATIONS if (folder / each).is_file()), None)
        if file is None or file in self.files:
            return
        self.files.append(file)
        for settings in _documents(file):
            parts = {each for key in _LISTS_OF_PARTS for each in texts_in(dig(settings.value, key), keys=False)}
            for text in texts_in(settings.value, keys=False):
                with suppress(OSError, ValueError):  # most of its texts are no paths
                    self._take(folder, text, is_part=text in parts)

    def _take(self, folder: Path, text: str, *, is_part: bool) -> None:
        path = (folder / (text if is_part else text.rpartition("=")[2])).resolve()
        if path.is_relative_to(here := Path.cwd().resolve()):
            path = path.relative_to(here)
        if is_part and path.is_dir():
            self._visit(path)
        elif path.is_file():
            self.files.append(path)
            if is_part:
                for each in _documents(path):
                    self._objects.setdefault(str(dig(each.value, "kind")), []).append((path, each))


def _documents(file: Path) -> Iterator[Parsed]:
    with suppress(OSError, InputError), file.open(encoding="utf-8-sig", errors="replace") as opened:
        yield from parse(opened.read(MAX_BYTES), str(file), Budget())  # kustomize says what is wrong with it
