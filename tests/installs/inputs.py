"""Small installs for the tests: a file or a chart of this folder, with edits."""

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from hookrace import Subject
from hookrace.core.result import SEVERITIES

INSTALLS = Path(__file__).parent
TEMPLATE = "templates/all.yaml"
LATER = "\n--- # then\n"


@dataclass(frozen=True)
class Install:
    """A file or chart below this folder, with (old, new) edits. What follows LATER is given with --then."""

    path: str
    edits: tuple = ()
    options: dict = field(default_factory=dict)
    earlier: "Install | None" = None
    registered: "Install | None" = None

    def edited(self, *edits):
        return replace(self, edits=self.edits + edits)

    def running(self, *images):
        """`images` build an archive each."""
        return replace(self, options=self.options | {"images": lambda: [each() for each in images]})

    def given(self, **options):
        return replace(self, options=self.options | options)

    def over(self, earlier):
        return replace(self, earlier=earlier)

    def write_for_check(self, folder):
        """Write the edited files, and return the paths and the keyword arguments that name them."""
        first, *then = self.write(folder)
        arguments = {name: value() if callable(value) else value for name, value in self.options.items()}
        arguments["then"] = then
        if self.earlier:
            arguments["from_"] = self.earlier.write(folder / "earlier")
        if self.registered:
            (arguments["registered"],) = self.registered.write(folder / "registered")
        return [first], arguments

    def read(self, folder):
        paths, arguments = self.write_for_check(folder)
        return Subject.read(*paths, **arguments)

    def write(self, folder):
        source = INSTALLS / self.path
        if not self.edits:
            return [source]
        text = (source / TEMPLATE if source.is_dir() else source).read_text()
        for old, new in self.edits:
            assert old in text, f"{self.path} has no {old!r}"
            text = text.replace(old, new) if old else text + new
        folder.mkdir(parents=True, exist_ok=True)
        first, *later = text.split(LATER)
        parts = [folder / f"part-{at}.yaml" for at in range(len(later) + 1)]
        if source.is_dir():
            parts[0] = shutil.copytree(source, folder / "chart")
        (parts[0] / TEMPLATE if source.is_dir() else parts[0]).write_text(first)
        for path, part in zip(parts[1:], later, strict=True):
            path.write_text(part)
        return parts


@dataclass(frozen=True)
class Repository:
    """Texts and Installs by their paths. What is checked is `paths`, or else `releases`, which name those paths."""

    files: dict
    paths: tuple = ()
    releases: tuple = ()
    options: dict = field(default_factory=dict)

    def given(self, **options):
        return replace(self, options=self.options | options)

    def write(self, folder):
        for name, each in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(each, str):
                (folder / name).write_text(each)
            else:
                (written,) = each.write(folder / ".edited" / name)
                (shutil.copytree if written.is_dir() else shutil.copy)(written, folder / name)

    def write_for_check(self, folder):
        self.write(folder)
        return [folder / path for path in self.paths], dict(self.options)

    def read(self, folder):
        self.write(folder)
        releases = [
            replace(each, manifests=folder / each.manifests, from_=[folder / one for one in each.from_])
            for each in self.releases
        ]
        return Subject.read(*(folder / each for each in self.paths), releases=releases, **self.options)


@dataclass(frozen=True)
class Run:
    install: Install | Repository
    only: str
    prove: bool = False
    platform: str = ""
    nodes: int = 0


@dataclass
class Checked:
    """What one check found."""

    findings: list
    variants: list
    webhooks: list
    check: object = None

    def at_least(self, severity):
        return [each for each in self.findings if SEVERITIES.index(each.severity) >= SEVERITIES.index(severity)]

    def ids(self, severity="info"):
        return {each.id for each in self.at_least(severity)}

    def the(self, name):
        (found,) = [each for each in self.findings if each.id == name]
        return found
