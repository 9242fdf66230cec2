"""Runs `check` on many small installs in one batch, since each mostly waits."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from hookrace import Subject
from hookrace.check import choose, variants_of
from hookrace.cluster.settings import Settings
from hookrace.outcome.coverage import coverage
from hookrace.outcome.findings import findings
from hookrace.report import store
from hookrace.result import SEVERITIES
from hookrace.run.session import Session

HERE = Path(__file__).parent
LATER = "\n--- # then\n"


@dataclass(frozen=True)
class Install:
    """A file below this folder, with (old, new) edits. What follows LATER is given with --then."""

    path: str
    edits: tuple = ()
    options: dict = field(default_factory=dict)

    def edited(self, *edits):
        return replace(self, edits=self.edits + edits)

    def read(self, folder):
        if not self.edits:
            return Subject.read(HERE / self.path, **self.options)
        text = (HERE / self.path).read_text()
        for old, new in self.edits:
            assert old in text, f"{self.path} has no {old!r}"
            text = text.replace(old, new) if old else text + new
        folder.mkdir(parents=True)
        parts = [folder / f"part-{at}.yaml" for at in range(text.count(LATER) + 1)]
        for path, part in zip(parts, text.split(LATER), strict=True):
            path.write_text(part)
        return Subject.read(parts[0], then=parts[1:], **self.options)


@dataclass(frozen=True)
class Run:
    install: Install
    only: str
    shared: bool = True  # even where `check` would boot a cluster for the situation


@dataclass
class Checked:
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


def check_together(runs, folder, out=None):
    subjects, planned = {}, {}
    for at, (name, run) in enumerate(runs.items()):
        subjects[name] = run.install.read(folder / str(at))
        planned[name] = [
            replace(
                each, tag=name, scenario=replace(each.scenario, exclusive=each.scenario.exclusive and not run.shared)
            )
            for each in variants_of(subjects[name], choose([run.only] if run.only else []))
        ]
    with Session(Settings()) as session:
        result = session.run(lambda run_batch: run_batch([each for batch in planned.values() for each in batch]))
    by_id, checked = {each.id: each for each in result.variants}, {}
    for name, variants in planned.items():
        outcomes = [by_id[each.id] for each in variants]
        found = findings(outcomes, subjects[name], on_aks="enforcer" in runs[name].only)
        checked[name] = Checked(found, outcomes, coverage(outcomes, subjects[name]))
        result.findings += found
    if out:
        store.save(result, out)
    assert [(each.id, each.cause.summary) for each in result.variants if each.verdict == "error"] == []
    return checked
