"""What a GitOps controller does to a folder before it applies anything."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, dig
from hookrace.installers.kustomize.origins import KUSTOMIZATIONS
from hookrace.privacy import PrivateValues, texts_in

_VARIABLE = re.compile(r"(\$?)\$\{([A-Za-z_]\w*)(?::?[=-]([^}]*))?\}")
DOCUMENT_START = re.compile(r"^(?=---)", re.MULTILINE)
_OPTS_OUT = re.compile(r"kustomize\.toolkit\.fluxcd\.io/substitute\W+disabled")


@dataclass(frozen=True)
class Build:
    recursive: bool = True
    include: str = ""
    exclude: str = ""
    edits: Object = field(default_factory=dict, repr=False)  # of its kustomization
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    without: frozenset[Path] = frozenset()  # the sources of other releases
    declares_releases: bool = False  # the objects that do so are read as those, and are not installed

    @property
    def private_values(self) -> PrivateValues:
        """A patch holds any field of an object. Which object it targets, and the other edits, are names."""
        values = {key: self.edits.get(key) for key in ("patches", "commonAnnotations")}
        patches = values["patches"] if isinstance(values["patches"], list) else []
        targets = texts_in([dig(patch, "target") for patch in patches], keys=False)
        return PrivateValues.of_data([values, list(self.variables.values())], public=targets)

    def takes(self, member: Path, top: Path) -> bool:
        name, real = member.relative_to(top).as_posix(), member.resolve()
        if self.without.intersection((real, *real.parents)) or (not self.recursive and "/" in name):
            return False
        return member == top or (_matches(name, self.include or "*") and not _matches(name, self.exclude))

    def substituted(self, text: str) -> str:
        """As Flux's postBuild does: a variable that is not set is empty."""

        def value(found: re.Match[str]) -> str:
            return found[0][1:] if found[1] else self.variables.get(found[2]) or found[3] or ""

        documents = DOCUMENT_START.split(text) if self.variables else []
        return "".join(each if _OPTS_OUT.search(each) else _VARIABLE.sub(value, each) for each in documents) or text

    def edited_copy(self, folder: Path, members: Sequence[Path], scratch: Path) -> Path:
        """Of links, with its own kustomization. The folders above are there too, as that may reach beyond its own."""
        real, copy = Path(folder.resolve().anchor), scratch
        for name in (*folder.resolve().parts[1:], None):
            if os.access(real, os.R_OK):
                for each in real.iterdir():
                    if each.name != name and (name or each.name not in KUSTOMIZATIONS):
                        (copy / each.name).symlink_to(each)
            if name:
                real, copy = real / name, copy / name
                copy.mkdir()
        generated = {"resources": [each.relative_to(folder).as_posix() for each in members]}
        own = next((folder / each for each in KUSTOMIZATIONS if (folder / each).is_file()), None)
        (copy / KUSTOMIZATIONS[0]).write_text(yaml.safe_dump(self._edited(_read(own) if own else generated)))
        return copy

    def _edited(self, kustomization: Object) -> Object:
        for key, new in self.edits.items():
            old = dig(kustomization, key, default=type(new)())
            if type(old) is type(new) and not isinstance(new, str):
                new = old | new if isinstance(new, dict) else [*old, *new]
            kustomization[key] = new
        return kustomization


def _read(file: Path) -> Object:
    try:
        return dict(yaml.safe_load(file.read_bytes()) or {})
    except (yaml.YAMLError, ValueError, TypeError):
        raise InputError(f"{file}: this is no kustomization. Run `kustomize build` on its folder to see why.") from None


def _matches(name: str, pattern: str) -> bool:
    """A star crosses slashes, and `{a,b}` is either."""
    if found := re.search(r"\{([^{}]*)\}", pattern):
        return any(_matches(name, pattern.replace(found[0], each, 1)) for each in found[1].split(","))
    return fnmatchcase(name, pattern)
