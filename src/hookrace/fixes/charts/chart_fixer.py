"""Makes a patch in a chart."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from hookrace.fixes.charts.certificate_lookup import CA_KEY, WORDS_IN_LOOKUP, edits_that_add_a_lookup
from hookrace.fixes.charts.chart_values import ChartValues
from hookrace.fixes.charts.other_users import OtherUsers
from hookrace.fixes.charts.set_flags import Assignments, as_set_flags
from hookrace.fixes.charts.template_conditions import require_same_effect_under_other_values
from hookrace.fixes.charts.template_editor import WORDS_IN_CONDITIONS, TemplateEditor
from hookrace.fixes.charts.template_syntax import keys_and_identifiers
from hookrace.fixes.charts.value_search import find_values
from hookrace.fixes.charts.values_files import DefaultsCheck, write_values
from hookrace.fixes.fix_errors import CannotChangeSource, UnsafeChange
from hookrace.fixes.object_diff import repeat_change
from hookrace.fixes.render_target import RenderTarget
from hookrace.fixes.source_change import SourceChange
from hookrace.fixes.source_files import display_path
from hookrace.installers import render_commands
from hookrace.manifests.manifest import Document
from hookrace.privacy import texts_in

_NO_VALUE_AND = "no value of the chart makes only this change, and "


class ChartFixer:
    """Brings one chart to its target, and notes in `change` what that took."""

    def __init__(
        self,
        target: RenderTarget,
        change: SourceChange,
        literal_namespaces: Collection[str] = (),
        other_releases_namespaces: Collection[str] = (),
    ) -> None:
        self._target = target
        self._chart = target.unit
        self._sources = target.unit.sources
        self._change = change
        self._literal_namespaces = literal_namespaces
        self._other_releases_namespaces = other_releases_namespaces

    def apply_patch(self, documents: Sequence[Document]) -> None:
        """Set a value if that is right for all users. Otherwise edit the template, or at last this user's values."""
        values = self._read_values()
        templates = [self._sources.path_in_copy(Path(document.file)) for document in documents]
        assignments = find_values(self._target, values, templates)
        unsets_a_value = None in assignments.values()
        if unsets_a_value and self._target.wrong_fields(as_set_flags(assignments)):
            # The template would get the replacing field, and a user who still sets that value would get both.
            assignments = {}
        try:
            self._set_values(assignments, partial(self._checking_new_defaults, values, assignments))
        except UnsafeChange:
            try:
                self._edit_templates(documents)
            except CannotChangeSource:
                self._set_values(assignments, defaults_check=None)
        self._edit_templates(documents)  # for whatever no value could do

    def keep_certificate_across_upgrades(self, configuration: Document) -> None:
        """Switch on the chart's own `lookup` of its Secret if it has one, and otherwise add one."""
        random_fields = self._chart.random_output.fields
        if not any(path[0] == configuration.ref and path[-1] == "caBundle" for path in random_fields):
            raise CannotChangeSource("the chart does not make a new CA at each render")
        switches = list(self._read_values().switches_of_a_secret_lookup())
        for switch in switches:
            if not _changes_more_than_the_ca(self._target, [f"{switch}=true"]):
                self._set_values({tuple(switch.split(".")): True}, nullcontext)
                return
        if switches:
            raise CannotChangeSource(f"switching on {switches[0]} changes more than the certificate")
        self._add_lookup(configuration)

    def _add_lookup(self, configuration: Document) -> None:
        file = Path(configuration.file)
        template = self._read_template(configuration)
        other_install = RenderTarget(self._chart.under_another_name, [])
        self._sources.diff_writer.declare_public([WORDS_IN_LOOKUP])
        edits = edits_that_add_a_lookup(template)
        self._sources.edit(file, edits)
        if _changes_more_than_the_ca(self._target) or _changes_more_than_the_ca(other_install):
            raise CannotChangeSource(f"a `lookup` in {display_path(file)} would change more than the certificate")
        require_same_effect_under_other_values(self._chart, file, template, edits)
        self._change.files.append(display_path(file))

    def _set_values(self, assignments: Assignments, defaults_check: DefaultsCheck | None) -> None:
        if not assignments:
            return
        diff_writer = self._sources.diff_writer
        set_flags = as_set_flags(assignments)
        diff_writer.declare_public([*self._read_values().by_name, *(flag.partition("=")[0] for flag in set_flags)])
        values_file = write_values(self._target, assignments, defaults_check)
        flags_are_public = all(diff_writer.is_public(flag) for flag in set_flags)
        if values_file:
            self._change.files.append(display_path(values_file))
        elif flags_are_public:
            self._change.needs_helm_set = True
        else:
            raise CannotChangeSource(
                "only --helm-set could give the value, and that would show one that may be private"
            )
        if flags_are_public:
            self._change.helm_set += set_flags

    @contextmanager
    def _checking_new_defaults(self, values: ChartValues, assignments: Assignments) -> Iterator[None]:
        """values.yaml cannot follow a name or a port that the chart computes, or ask for the cluster's version."""
        other_users = self._other_users()
        with other_users.checking_change_to(self._target.current):
            yield
        # A value that replaces a scalar default is taken to be where the chart gets that name or port from.
        new_values = [
            value
            for keys, value in assignments.items()
            if not isinstance(values.by_name.get(".".join(keys)), str | int)
        ]
        computed_values = [value.rendered for value in other_users.computed_values_in_patch()]
        if set(texts_in(new_values, keys=False)) & set(texts_in(computed_values, keys=False)):
            raise UnsafeChange("the value would not follow what the chart computes")

    def _edit_templates(self, documents: Sequence[Document]) -> None:
        with self._sources.undone_on_failure():
            files = [self._edit_template(document) for document in self._target.documents_still_wrong(documents)]
        self._change.files += files

    def _edit_template(self, document: Document) -> str:
        file, ref = Path(document.file), document.ref
        other_users = self._other_users()
        template = self._read_template(document)
        # New values may have made a part of the change already.
        current = self._target.render_objects()[ref]
        wanted = repeat_change(self._target.current[ref], self._target.wanted[ref], current)
        wanted, expressions = other_users.with_placeholders(ref, current, wanted)
        new_words = keys_and_identifiers(" ".join(expressions.values()))
        self._sources.diff_writer.declare_public([WORDS_IN_CONDITIONS, *new_words])
        proposals = TemplateEditor(template, expressions, other_users.versions_to_check).propose_edits(current, wanted)
        check_conditions = partial(require_same_effect_under_other_values, self._chart, file, template)
        try:
            with other_users.checking_change_to({ref: current}):
                expected_wrong_fields = self._target.wrong_fields_outside(ref)
                self._target.apply_first_that_works(file, proposals, expected_wrong_fields, check_conditions)
        except UnsafeChange:
            raise
        except CannotChangeSource:
            message = f"{_NO_VALUE_AND}{display_path(file)} computes the field or takes it from a helper"
            raise CannotChangeSource(message) from None
        return display_path(file)

    def _read_template(self, document: Document) -> str:
        if document.file.endswith(render_commands.RENDERED):
            raise CannotChangeSource(f"{_NO_VALUE_AND}the template is inside an archive")
        try:
            template = self._sources.text_of(Path(document.file))
        except CannotChangeSource as error:
            raise CannotChangeSource(f"{_NO_VALUE_AND}{error}") from None
        self._sources.diff_writer.declare_public(keys_and_identifiers(template))
        return template

    def _read_values(self) -> ChartValues:
        return ChartValues(self._chart.path_to_render, self._chart.release_in_copy.helm)

    def _other_users(self) -> OtherUsers:
        return OtherUsers(self._target, self._literal_namespaces, self._other_releases_namespaces)


def _changes_more_than_the_ca(target: RenderTarget, set_flags: Sequence[str] = ()) -> bool:
    return any(path[-1] != CA_KEY for path in target.wrong_fields(set_flags))
