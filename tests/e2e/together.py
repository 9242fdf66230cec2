"""Runs `check` on many small installs in one batch, since each mostly waits."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from hookrace import Subject
from hookrace.analysis.coverage import coverage
from hookrace.checks.checked import Checked as CheckedInstall
from hookrace.checks.findings import findings
from hookrace.checks.fixing.chart_values import name_the_values
from hookrace.checks.fixing.fix_set import Fixes, keys_with_a_fix
from hookrace.checks.fixing.proof import Proof
from hookrace.checks.variants import choose, variants_of
from hookrace.cluster.settings import Settings
from hookrace.core.result import SEVERITIES, Check
from hookrace.privacy import PrivateValues
from hookrace.privacy.redaction import private_values_of, redacted, redacted_findings
from hookrace.report import store
from hookrace.runner.session import Session

HERE = Path(__file__).parent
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

    def read(self, folder):
        first, *then = self._written(folder)
        options = {name: each() if callable(each) else each for name, each in self.options.items()}
        if self.earlier:
            options["from_"] = self.earlier._written(folder / "earlier")
        if self.registered:
            (options["registered"],) = self.registered._written(folder / "registered")
        return Subject.read(first, then=then, **options)

    def _written(self, folder):
        source = HERE / self.path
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
                (written,) = each._written(folder / ".edited" / name)
                (shutil.copytree if written.is_dir() else shutil.copy)(written, folder / name)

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
    shared: bool = True  # as a renamed copy where it can be one, which saves the boot that `check` makes
    prove: bool = False
    platform: str = ""
    nodes: int = 0


@dataclass
class Checked:
    """The findings are as a user sees them. The variants are as the rules read them, and so are not redacted."""

    findings: list
    variants: list
    webhooks: list

    def at_least(self, severity):
        return [each for each in self.findings if SEVERITIES.index(each.severity) >= SEVERITIES.index(severity)]

    def ids(self, severity="info"):
        return {each.id for each in self.at_least(severity)}

    def the(self, name):
        (found,) = [each for each in self.findings if each.id == name]
        return found


def subject_of(run, folder):
    choices = choose([run.only] if run.only else [], [run.platform] if run.platform else [])
    return replace(run.install.read(folder), platforms=choices.platforms, nodes=run.nodes)


def _variants(name, run, subject):
    return [
        replace(each, tag=name, scenario=replace(each.scenario, exclusive=not run.shared))
        for each in variants_of(subject, choose([run.only] if run.only else []))
    ]


def prove(subject, outcomes, found, run, tag="fix"):
    checks, written = [CheckedInstall(subject, outcomes, found)], Check()
    with ExitStack() as folders:
        Proof(checks, run, folders, tag).of(Fixes(checks, keys_with_a_fix(checks), folders)).write_into(written)
    return written


def check_together(runs, folder, out=None):
    subjects = {name: subject_of(run, folder / str(at)) for at, (name, run) in enumerate(runs.items())}
    with Session(Settings()) as session:
        subjects = {name: session.ask(subject)[0] for name, subject in subjects.items()}
        planned = {name: _variants(name, run, subjects[name]) for name, run in runs.items()}
        result = session.run_unredacted(
            lambda run_batch: run_batch([each for batch in planned.values() for each in batch])
        )
        by_id, checked = {each.id: each for each in result.variants}, {}

        def run(_, variants):
            tried = session.run_unredacted(lambda run_batch: run_batch(variants)).variants
            result.variants += tried
            return tried

        for name, variants in planned.items():
            outcomes = [by_id[each.id] for each in variants]
            found = findings(outcomes, subjects[name])
            name_the_values(found, subjects[name])
            checked[name] = Checked(found, outcomes, coverage(outcomes, subjects[name]))
            result.findings += found
            if runs[name].prove:
                prove(subjects[name], outcomes, found, run, name)
            checked[name].findings = redacted_findings(found, private_values_of(outcomes))
    if out:
        store.save(redacted(result, PrivateValues()), out)
    assert [(each.id, each.cause.summary) for each in result.variants if each.verdict == "error"] == []
    return checked
