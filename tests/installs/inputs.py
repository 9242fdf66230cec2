"""Small installs for the tests: a file or a chart of this folder, with edits."""

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from hookrace import Subject
from hookrace.core.result import SEVERITIES

INSTALLS = Path(__file__).parent
CHART_TEMPLATE = "templates/all.yaml"
THEN_SEPARATOR = "\n--- # then\n"


@dataclass(frozen=True)
class Install:
    """A file or a chart below this folder, with edits.

    An edit is a pair of old and new text. An empty old text appends. What follows THEN_SEPARATOR goes to --then.
    """

    path: str
    edits: tuple = ()
    options: dict = field(default_factory=dict)
    earlier: "Install | None" = None
    registered: "Install | None" = None

    def edited(self, *edits):
        return replace(self, edits=self.edits + edits)

    def with_images(self, *images):
        """Run real images. Each argument is a function that builds an image archive and returns its path."""
        return replace(self, options=self.options | {"images": lambda: [build_image() for build_image in images]})

    def with_options(self, **options):
        return replace(self, options=self.options | options)

    def upgraded_from(self, earlier):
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
        text = (source / CHART_TEMPLATE if source.is_dir() else source).read_text()
        for old, new in self.edits:
            assert old in text, f"{self.path} has no {old!r}"
            text = text.replace(old, new) if old else text + new
        folder.mkdir(parents=True, exist_ok=True)
        first, *later_parts = text.split(THEN_SEPARATOR)
        parts = [folder / f"part-{index}.yaml" for index in range(len(later_parts) + 1)]
        if source.is_dir():
            parts[0] = shutil.copytree(source, folder / "chart")
        (parts[0] / CHART_TEMPLATE if source.is_dir() else parts[0]).write_text(first)
        for path, part in zip(parts[1:], later_parts, strict=True):
            path.write_text(part)
        return parts


@dataclass(frozen=True)
class Repository:
    """Several files, each given as text or as an Install. The check reads `paths`, or else `releases`."""

    files: dict
    paths: tuple = ()
    releases: tuple = ()
    options: dict = field(default_factory=dict)

    def with_options(self, **options):
        return replace(self, options=self.options | options)

    def write(self, folder):
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                (folder / name).write_text(content)
            else:
                (written,) = content.write(folder / ".edited" / name)
                (shutil.copytree if written.is_dir() else shutil.copy)(written, folder / name)

    def write_for_check(self, folder):
        self.write(folder)
        return [folder / path for path in self.paths], dict(self.options)

    def read(self, folder):
        self.write(folder)
        releases = [
            replace(
                release, manifests=folder / release.manifests, from_=[folder / earlier for earlier in release.from_]
            )
            for release in self.releases
        ]
        return Subject.read(*(folder / path for path in self.paths), releases=releases, **self.options)


@dataclass(frozen=True)
class Run:
    """The arguments of one `hookrace check`. `only` names its situations, or is empty for all."""

    install: Install | Repository
    only: str
    prove: bool = False
    platform: str = ""
    nodes: int = 0


@dataclass
class CheckResult:
    """What one check found."""

    findings: list
    variants: list
    webhooks: list
    check: object = None

    def findings_at_least(self, severity):
        return [
            finding for finding in self.findings if SEVERITIES.index(finding.severity) >= SEVERITIES.index(severity)
        ]

    def ids(self, severity="info"):
        return {finding.id for finding in self.findings_at_least(severity)}

    def only_finding(self, finding_id):
        """Return the finding with this id, and fail unless there is exactly one."""
        (found,) = [finding for finding in self.findings if finding.id == finding_id]
        return found
