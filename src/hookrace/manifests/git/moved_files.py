"""Which files made up a release at a git revision, where files have moved, merged or gone since."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.core.kube import dig, name_of
from hookrace.installers import render_commands
from hookrace.manifests.git import repository
from hookrace.manifests.reading import own_output
from hookrace.manifests.reading.limits import Budget
from hookrace.manifests.reading.parsing import parse
from hookrace.manifests.reading.sources import SUFFIXES, Source, decode


class Moves:
    """Paths count from the top of the repository. `copy` is that as it was."""

    def __init__(self, revision: repository.Revision, copy: Path, given: Sequence[Path]) -> None:
        self._revision, self._top, self._copy, self._given = revision, revision.top, copy, given
        self.notes: list[str] = []

    def earlier_paths(self) -> list[Path]:
        found = list(dict.fromkeys(each for path in self._given for each in self._earlier_names(path)))
        return [*found, *self._merged_or_dropped(found)]

    def moved_from(self, path: Path) -> Path | None:
        """A folder has moved if the files that git follows into it all came from the same places in another."""
        if os.path.lexists(self._copy / path):
            return None
        renamed = self._revision.renamed.items()
        pairs = [(new.relative_to(path).parts, old.parts) for new, old in renamed if new.is_relative_to(path)]
        homes = {Path(*old[: len(old) - len(inner)]) for inner, old in pairs if old[len(old) - len(inner) :] == inner}
        old = homes.pop() if len(homes) == 1 else None
        return old if old and not (self._top / old).is_dir() else None

    def _earlier_names(self, path: Path) -> list[Path]:
        if old := self.moved_from(path):
            self.notes.append(f"{path} was {old} then.")
            return [old]
        moved_in = [
            old
            for new, old in self._revision.renamed.items()
            if new.is_relative_to(path) and not _is_among(old, self._given) and objects_in(self._copy / old)
        ]
        if render_commands.needs_rendering(self._top / path):
            moved_in = []
        self.notes += [f"{each} has moved into {path} since, and is taken as part of the release." for each in moved_in]
        if os.path.lexists(self._copy / path):
            return [*moved_in, path]
        if not moved_in:
            self.notes.append(f"{path} did not exist then.")
        return moved_in

    def _merged_or_dropped(self, found: Sequence[Path]) -> list[Path]:
        """git follows no file that was merged into another or rewritten, so the objects in it decide."""
        homes = {each.parent for each in (*self._given, *found) if (self._copy / each).is_file()}
        is_any_new = not all(os.path.lexists(self._copy / each) for each in self._given)
        gone = [
            each for each in (*self._revision.deleted, *self._revision.renamed.values()) if not _is_among(each, found)
        ]
        gone = [each for each in gone if is_any_new or each.parent in homes]
        if not gone:
            return []
        then, now, taken = _objects_under(self._copy, found), _objects_under(self._top, self._given), []
        for each in sorted(gone, key=lambda each: each.parent not in homes):
            own = {one for one in objects_in(self._copy / each) if one[0] != "Namespace"}
            # One that has the same objects as another is another flavour of the install, and no part of it.
            if own and not own & then and (own & now or self._is_all_given(each.parent)):
                taken.append(each)
                then |= own
                self.notes.append(f"{each} is gone since, and is taken as part of the release.")
            elif own and each.parent in homes:
                self.notes.append(f"{each} is gone since, and is not taken as part of the release.")
        return taken

    def _is_all_given(self, folder: Path) -> bool:
        """As by a shell's *, which then would have named that file too."""
        now = {each.relative_to(self._top) for each in (self._top / folder).glob("*") if objects_in(each)}
        return bool(now) and now.issubset(self._given)


def objects_in(file: Path) -> set[tuple[str, str]]:
    """Each one's kind and name."""
    if file.name.startswith(".") or not file.name.lower().endswith(SUFFIXES):
        return set()
    with suppress(OSError, InputError):
        documents = [each.value for each in parse(decode(Source(file.name, file.read_bytes())), file.name, Budget())]
        parts = (dig(each, "items", default=each) for each in documents)
        items = [one for each in parts for one in (each if isinstance(each, list) else [each])]
        return {(str(dig(each, "kind")), name_of(each)) for each in items if dig(each, "apiVersion")}
    return set()


def _objects_under(top: Path, paths: Sequence[Path]) -> set[tuple[str, str]]:
    inside = (folder / name for each in paths for folder, _, names in own_output.walk(top / each) for name in names)
    return {each for file in (*(top / each for each in paths), *inside) for each in objects_in(file)}


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, others))
