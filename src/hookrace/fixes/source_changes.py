"""Makes each patch in the source that its object came from: a value, a template, a file or a kustomization."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_
from pathlib import Path

import yaml

from hookrace.core.errors import InputError, Interrupted, own_fault
from hookrace.core.kube import Object, ObjectRef, describe, dig
from hookrace.fixes import diffs, helm_certificates, helm_templates, helm_values
from hookrace.fixes.chart_trials import Chart
from hookrace.fixes.helm_templates import TemplateEditor, code_in
from hookrace.fixes.object_diff import Place, carried_over
from hookrace.fixes.other_releases import OtherUsers
from hookrace.fixes.source_copy import NoChange, SourceCopy, UnsafeChange, sources_of
from hookrace.fixes.source_units import Goal, Part
from hookrace.fixes.template_conditions import require_the_same_change_when_switched
from hookrace.fixes.yaml_editor import Editor, block
from hookrace.install.files import Files
from hookrace.installers import render_commands
from hookrace.installers.helm.quoted_values import default_values_of
from hookrace.installers.releases import Input
from hookrace.machine import cache, scratch
from hookrace.manifests.manifest import Document
from hookrace.manifests.reading.sources import STDIN
from hookrace.manifests.strategic_merge import combined, merged
from hookrace.privacy import texts_in

_LONGEST_PLACEHOLDER = 64  # characters; a certificate or a key has more
_NO_VALUE = "no value of the chart makes only this change, and "


@dataclass
class Change:
    """What became of one finding's fix."""

    files: list[str] = field(default_factory=list)  # that the diff changes for it
    helm_set: list[str] = field(default_factory=list)  # its values
    needs_the_flag: bool = False  # no file could take them
    why_none: str = ""

    def in_words(self) -> str:
        if self.why_none:
            return f"fixes.diff has no change for it: {self.why_none}."
        flags = shlex.join(word for each in self.helm_set for word in ("--helm-set", each))
        changed = f"fixes.diff changes {' and '.join(dict.fromkeys(self.files))}. " if self.files else ""
        if self.needs_the_flag:
            return f"{changed}No values file of yours can take this, so add: {flags}"
        return f"{changed}Its values, as flags: {flags}" if flags else changed.strip()


class Changes:
    """One diff for several installs, which may share their sources."""

    def __init__(self, installs: Sequence[Files], folders: ExitStack) -> None:
        self._releases = [each for files in installs for each in files.releases]
        self._folders, self.base = folders, _base_of(self._releases)
        charts = {document.origin.chart for files in installs for document in files.shipped.documents}
        private = [*(files.private_values for files in installs), *map(default_values_of, filter(None, charts))]
        self._writer = diffs.DiffWriter(self.base, reduce(or_, private))
        self._copy = SourceCopy(folders.enter_context(scratch.folder()), self.base, self._writer.diff_of)
        self._parts: dict[tuple[Files, str, Path], Part] = {}
        self._documents = {files: {one.ref: one for one in files.shipped.documents} for files in installs}
        self._made: dict[Files, list[Object]] = {each: [] for each in installs}

    def patch(
        self,
        files: Files,
        patches: Sequence[Object],
        public: Sequence[str] = (),
        fixed_namespaces: Collection[str] = (),
    ) -> Change:
        """All of them, or none. `public` is what the report says of them anyway.

        `fixed_namespaces` are meant as they are written, even if the release is installed in one of them.
        """
        documents = self._documents[files]
        self._writer.allow(public)

        def make(change: Change) -> None:
            by_part: dict[Part, dict[ObjectRef, Object]] = {}
            for each in combined(patches):
                by_part.setdefault(self._part_of(files, documents[ObjectRef.of(each)]), {})[ObjectRef.of(each)] = each
            for part, own in by_part.items():
                goal = Goal(part, own)
                self._writer.allow(text for obj in goal.present.values() for text in _harmless_texts_in(obj))
                goal.wanted = {
                    ref: carried_over(documents[ref].obj, merged(documents[ref].obj, own[ref]), each)
                    for ref, each in goal.present.items()
                }
                if part.is_a_chart:
                    foreign = {release.namespace for release in files.releases} - {part.release.namespace}
                    others = partial(OtherUsers, goal, fixed_namespaces, foreign)
                    self._change_the_chart(goal, [documents[ref] for ref in own], others, change)
                else:
                    self._change_the_files(
                        goal, [documents[ref] for ref in own], [*self._made[files], *patches], change
                    )

        change = self._attempt(make)
        self._made[files] += [] if change.why_none else patches
        return change

    def keep_the_certificate(self, files: Files, configuration: Document) -> Change:
        return self._attempt(partial(self._keep_the_certificate, files, configuration))

    @property
    def diff(self) -> str:
        return self._copy.diff

    def applied(self, files: Files, patches: Sequence[Object]) -> Files:
        """Read from a new copy, to which git has applied the diff. `patches` are then laid over its objects."""
        copy = SourceCopy(self._folders.enter_context(scratch.folder()), self.base, self._writer.diff_of)
        if diff := self.diff:
            for each in self._releases:
                copy.of(each)
            copy.apply(diff)

        def moved(release: Input) -> Input:
            sets = [one for key, each in self._parts.items() if key[:2] == (files, release.name) for one in each.sets]
            release = copy.of(release) if diff else release
            return replace(release, helm=replace(release.helm, sets=(*release.helm.sets, *sets)))

        return files.read_again(moved).with_patches(patches)

    def _attempt(self, make: Callable[[Change], None]) -> Change:
        sets = {each: each.sets for each in self._parts.values()}
        try:
            with self._copy.undone_on_failure():
                make(change := Change())
                return change
        except Interrupted:
            raise
        except Exception as why:  # a source that is past understanding must not cost the check its findings
            for each in self._parts.values():
                each.sets = sets.get(each, ())
            return Change(why_none=str(why) if isinstance(why, NoChange) else f"hookrace failed: {own_fault(why)}")

    def _part_of(self, files: Files, document: Document) -> Part:
        origin = document.origin
        if not document.is_in_the_files:
            raise NoChange(f"OLM or a server makes {describe(document.obj)}")
        if document.file == STDIN:
            raise NoChange("the input was piped in")
        key = (
            files,
            origin.release,
            origin.chart or Path(origin.built_by.removesuffix(render_commands.RENDERED) or document.file),
        )
        if key not in self._parts:
            release = next(each for each in files.releases if each.name == origin.release)
            try:
                self._parts[key] = Part(key[2], release, self._copy)
            except (InputError, OSError) as error:
                raise NoChange(f"the source cannot be copied: {error}") from None
        return self._parts[key]

    def _change_the_files(
        self, goal: Goal, documents: Sequence[Document], patches: Sequence[Object], change: Change
    ) -> None:
        for document in _not_yet_as_wanted(goal, documents):
            try:
                if document.origin.built_by and _is_only_for_the_overlay(goal, document):
                    raise NoChange
                change.files.append(self._edit_the_file(goal, document))
            except NoChange:
                if not document.origin.built_by:
                    raise
                (patch,) = combined([each for each in patches if ObjectRef.of(each) == document.ref])
                change.files.append(self._add_a_patch(goal, document.ref, patch))

    def _change_the_chart(
        self, goal: Goal, documents: Sequence[Document], others: Callable[[], OtherUsers], change: Change
    ) -> None:
        """By a value if that is right for all users. Otherwise by the template, or at last by this user's values."""

        def edit_the_templates() -> list[str]:
            with self._copy.undone_on_failure():
                return [self._edit_the_template(goal, one, others()) for one in _not_yet_as_wanted(goal, documents)]

        chart = self._chart(goal.part)
        chosen = helm_values.values_for(goal, chart, [self._copy.place(Path(each.file)) for each in documents])
        if None in chosen.values() and goal.missed(helm_values.as_sets(chosen)):
            chosen = {}  # a user who sets that value would get both its field and the one that takes its place
        try:
            self._set(goal, chosen, change, partial(_as_a_default, goal, chart, chosen, others()))
        except UnsafeChange:
            try:
                change.files += edit_the_templates()
            except NoChange:
                self._set(goal, chosen, change, None)
        change.files += edit_the_templates()

    def _chart(self, part: Part) -> Chart:
        return Chart(part.place, part.release.namespace, part.in_the_copy.helm)

    def _set(
        self, goal: Goal, chosen: helm_values.Values, change: Change, for_all_users: helm_values.Check | None
    ) -> None:
        if not chosen:
            return
        sets = helm_values.as_sets(chosen)
        self._writer.allow([*self._chart(goal.part).values, *(each.partition("=")[0] for each in sets)])
        file = helm_values.write(goal, chosen, for_all_users)
        is_public = all(map(self._writer.is_public, sets))
        if not file and not is_public:
            raise NoChange("only --helm-set could give the value, and that would show one that may be private")
        change.files += [_shown(file)] if file else []
        change.helm_set += sets if is_public else []
        change.needs_the_flag |= not file

    def _edit_the_file(self, goal: Goal, document: Document) -> str:
        file, ref = Path(document.file), document.ref
        editor = Editor(self._text_of(goal.part, document), is_built=bool(document.origin.built_by))
        try:
            goal.edit(file, editor.ways_to_change(goal.present[ref], goal.wanted[ref]), _missed_elsewhere(goal, ref))
        except UnsafeChange:
            raise
        except NoChange:
            raise NoChange(f"{_shown(file)} has that field in an alias, which something else shares") from None
        return _shown(file)

    def _edit_the_template(self, goal: Goal, document: Document, others: OtherUsers) -> str:
        file, ref = Path(document.file), document.ref
        text, present = self._text_of(goal.part, document), goal.now()[ref]
        wanted = carried_over(goal.present[ref], goal.wanted[ref], present)
        wanted, expressions = others.with_placeholders(ref, present, wanted)
        self._writer.allow([helm_templates.OWN_WORDS, *code_in(" ".join(expressions.values()))])
        ways = TemplateEditor(text, expressions, others.guards).ways_to_change(present, wanted)
        when_switched = partial(require_the_same_change_when_switched, goal.part, file, text)
        try:
            with others.checking({ref: present}):
                goal.edit(file, ways, _missed_elsewhere(goal, ref), when_switched)
        except UnsafeChange:
            raise
        except NoChange:
            raise NoChange(f"{_NO_VALUE}{_shown(file)} computes the field or takes it from a helper") from None
        return _shown(file)

    def _text_of(self, part: Part, document: Document) -> str:
        lead = _NO_VALUE if part.is_a_chart else ""
        if document.file.endswith(render_commands.RENDERED):
            raise NoChange(f"{lead}the template is inside an archive")
        try:
            text = self._copy.text(Path(document.file))
        except NoChange as why:
            raise NoChange(f"{lead}{why}") from None
        self._writer.allow(code_in(text) if part.is_a_chart else [])
        return text

    def _add_a_patch(self, goal: Goal, ref: ObjectRef, patch: Object) -> str:
        """A kustomization applies its patches before it renames, so the target is the name as it is then."""
        file = render_commands.defining_file(goal.part.path) or goal.part.path
        text = self._copy.text(file)
        before = yaml.load(text, yaml.CSafeLoader)
        name = ref.name.removeprefix(before.get("namePrefix") or "").removesuffix(before.get("nameSuffix") or "")
        patch = patch | {"metadata": {k: v for k, v in patch["metadata"].items() if k != "namespace"} | {"name": name}}
        entry = {"target": {"kind": ref.kind, "name": name}, "patch": block(patch)}
        paths = [*texts_in([before.get(key) for key in ("resources", "bases", "components")], keys=False)]
        paths += [dig(earlier, "path", default="") for earlier in before.get("patches") or []]
        paths = [path for path in paths if not re.search("[:@?]", path)]  # a URL may hold a token
        self._writer.allow(["patches", "path", *entry, *before, *paths])
        after = before | {"patches": [*(before.get("patches") or []), entry]}
        try:
            goal.edit(file, Editor(text).ways_to_change_the_whole(before, after), _missed_elsewhere(goal, ref))
        except UnsafeChange:
            raise
        except NoChange:
            raise NoChange(f"neither its own file nor a patch in {_shown(file)} can make only this change") from None
        return _shown(file)

    def _keep_the_certificate(self, files: Files, configuration: Document, change: Change) -> None:
        part, file = self._part_of(files, configuration), Path(configuration.file)
        goal = Goal(part, [configuration.ref])
        if not any(each[0] == configuration.ref and each[-1] == "caBundle" for each in part.random[0]):
            raise NoChange("the chart does not make a new CA at each render")
        switches = list(self._chart(part).switches_of_a_lookup())
        for name in switches:
            if not _beyond_the_ca(goal, [f"{name}=true"]):
                return self._set(goal, {tuple(name.split(".")): True}, change, nullcontext)
        if switches:  # the advice names it, so a `lookup` of hookrace's own would be another fix
            raise NoChange(f"switching on {switches[0]} changes more than the certificate")
        text, renamed = self._text_of(part, configuration), Goal(part.renamed, [])
        self._writer.allow([helm_certificates.OWN_WORDS])
        self._copy.edit(file, edits := helm_certificates.keeping_the_certificate(text))
        if _beyond_the_ca(goal) or _beyond_the_ca(renamed):
            raise NoChange(f"a `lookup` in {_shown(file)} would change more than the certificate")
        require_the_same_change_when_switched(part, file, text, edits)
        change.files.append(_shown(file))
        return None


@contextmanager
def _as_a_default(goal: Goal, chart: Chart, chosen: helm_values.Values, others: OtherUsers) -> Iterator[None]:
    """A chart's values.yaml cannot follow a name or port that the chart computes, or ask for the cluster's version."""
    with others.checking(goal.present):
        yield
    added = [value for keys, value in chosen.items() if not isinstance(chart.values.get(".".join(keys)), str | int)]
    computed = [reference.rendered for reference in others.computed_values()]
    if set(texts_in(added, keys=False)) & set(texts_in(computed, keys=False)):
        raise UnsafeChange("the value would not follow what the chart computes")


def _is_only_for_the_overlay(goal: Goal, document: Document) -> bool:
    """True if the change would write the kustomization's namespace or prefix into a base, which others may share."""
    folder, ref = goal.part.path, document.ref
    file = render_commands.defining_file(folder)
    if file is None or Path(document.file).resolve().is_relative_to(folder.resolve()):
        return False
    settings = yaml.load(file.read_bytes(), yaml.CSafeLoader)
    names = [str(name) for key in ("namespace", "namePrefix", "nameSuffix") if (name := dig(settings, key))]
    new_texts = Counter(texts_in(goal.wanted[ref], keys=False)) - Counter(texts_in(goal.present[ref], keys=False))
    return any(name in text for name in names for text in new_texts)


def _harmless_texts_in(obj: Object) -> set[str]:
    """The names of its fields, and a caBundle that is too short to be more than a placeholder."""
    callers = [*obj.get("webhooks", []), dig(obj, "spec", "conversion", "webhook")]
    bundles = [dig(caller, "clientConfig", "caBundle", default="") for caller in callers]
    names = set(texts_in(obj, keys=True)) - set(texts_in(obj, keys=False))
    return names | {bundle for bundle in bundles if len(bundle) <= _LONGEST_PLACEHOLDER}


def _not_yet_as_wanted(goal: Goal, documents: Sequence[Document]) -> Iterator[Document]:
    return (document for document in documents if any(place[0] == document.ref for place in goal.missed()))


def _missed_elsewhere(goal: Goal, ref: ObjectRef) -> set[Place]:
    return {place for place in goal.missed() if place[0] != ref}


def _beyond_the_ca(goal: Goal, sets: Sequence[str] = ()) -> bool:
    return any(each[-1] != helm_certificates.CA_KEY for each in goal.missed(sets))


def _base_of(releases: Sequence[Input]) -> Path:
    """The current folder, unless all the sources are outside it."""
    here, own = Path.cwd().resolve(), cache.replays().resolve()
    folders = {each.resolve().parent for release in releases for each in sources_of(release)}
    folders = {each for each in folders if not each.is_relative_to(own)}
    if not folders or any(each.is_relative_to(here) for each in folders):
        return here
    return Path(os.path.commonpath(folders))


def _shown(file: Path) -> str:
    here = Path.cwd()
    return str(file.relative_to(here) if file.is_relative_to(here) else file)
