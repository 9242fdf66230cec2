"""Applies a patch of a Kubernetes object to the Helm chart that renders the object."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from hookrace.fixes.charts.certificate_lookup import CA_KEY, WORDS_IN_LOOKUP, edits_that_add_a_lookup
from hookrace.fixes.charts.chart_values import ChartValues
from hookrace.fixes.charts.other_users import OtherUsersCheck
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
from hookrace.manifests.manifest import Document
from hookrace.privacy import texts_in

_NO_SUITABLE_VALUE_PREFIX = "hookrace found no value of the chart that makes only this change, and "


class ChartFixer:
    """Edits one chart until it renders the objects that `target` wants, and records the edits in `change`."""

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
        """Apply the patch in the first way that is safe.

        The first choice is a value whose new default is correct for all users of the chart. The second is an edit of
        the template. The last is a value that is set only for this user.
        """
        values = self._read_values()
        templates = [self._sources.path_in_copy(Path(document.file)) for document in documents]
        assignments = find_values(self._target, values, templates)
        unsets_a_value = None in assignments.values()
        if unsets_a_value and self._target.wrong_fields(as_set_flags(assignments)):
            # The value cannot simply be unset. The replacement field would be added to the template, and a user who
            # still sets the old value would get both fields.
            assignments = {}
        try:
            self._set_values(assignments, partial(self._checking_new_defaults, values, assignments))
        except UnsafeChange:
            try:
                self._edit_templates(documents)
            except CannotChangeSource:
                self._set_values(assignments, defaults_check=None)
        self._edit_templates(documents)  # Make any remaining changes that no value could make.

    def keep_certificate_across_upgrades(self, configuration: Document) -> None:
        """Enable the chart's own `lookup` of its certificate Secret or, if there is none, add a `lookup`."""
        random_fields = self._chart.random_output.fields
        if not any(path[0] == configuration.ref and path[-1] == "caBundle" for path in random_fields):
            raise CannotChangeSource("the chart does not generate a new CA each time it is rendered")
        switches = list(self._read_values().switches_of_a_secret_lookup())
        for switch in switches:
            if not _changes_more_than_the_ca(self._target, [f"{switch}=true"]):
                self._set_values({tuple(switch.split(".")): True}, nullcontext)
                return
        if switches:
            raise CannotChangeSource(f"enabling {switches[0]} changes more than the certificate")
        self._add_lookup(configuration)

    def _add_lookup(self, configuration: Document) -> None:
        file = Path(configuration.file)
        template = self._read_template(configuration)
        other_install = RenderTarget(self._chart.with_other_name_and_namespace, [])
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
                "the value could be set only with --helm-set, and the flag would show a value that may be private"
            )
        if flags_are_public:
            self._change.helm_set += set_flags

    @contextmanager
    def _checking_new_defaults(self, values: ChartValues, assignments: Assignments) -> Iterator[None]:
        """Raise UnsafeChange if the `with` block writes defaults to values.yaml that are wrong for other users.

        values.yaml is static, so it cannot refer to a name or a port that the chart computes, or depend on the
        cluster's Kubernetes version.
        """
        other_users = self._other_users()
        with other_users.guarding_other_users_of(self._target.current_objects):
            yield
        # A value that replaces a scalar default is not checked, because the chart probably computes the name or port
        # from that very value.
        new_values = [
            value
            for keys, value in assignments.items()
            if not isinstance(values.by_name.get(".".join(keys)), str | int)
        ]
        computed_values = [value.rendered for value in other_users.computed_values_in_patch()]
        if set(texts_in(new_values, keys=False)) & set(texts_in(computed_values, keys=False)):
            raise UnsafeChange("the value would hard-code a name or a port that the chart computes")

    def _edit_templates(self, documents: Sequence[Document]) -> None:
        with self._sources.undone_on_failure():
            files = [self._edit_template(document) for document in self._target.documents_still_wrong(documents)]
        self._change.files += files

    def _edit_template(self, document: Document) -> str:
        file, ref = Path(document.file), document.ref
        other_users = self._other_users()
        template = self._read_template(document)
        # The values that were just set may have made a part of the change already.
        current = self._target.render_objects()[ref]
        wanted = repeat_change(self._target.current_objects[ref], self._target.wanted_objects[ref], current)
        wanted, expressions = other_users.with_placeholders(ref, current, wanted)
        new_words = keys_and_identifiers(" ".join(expressions.values()))
        self._sources.diff_writer.declare_public([WORDS_IN_CONDITIONS, *new_words])
        proposals = TemplateEditor(template, expressions, other_users.versions_to_check).propose_edits(current, wanted)
        check_conditions = partial(require_same_effect_under_other_values, self._chart, file, template)
        try:
            with other_users.guarding_other_users_of({ref: current}):
                expected_wrong_fields = self._target.wrong_fields_outside(ref)
                self._target.apply_first_that_works(file, proposals, expected_wrong_fields, check_conditions)
        except UnsafeChange:
            raise
        except CannotChangeSource:
            message = f"{_NO_SUITABLE_VALUE_PREFIX}no safe way to edit {display_path(file)}"
            raise CannotChangeSource(message) from None
        return display_path(file)

    def _read_template(self, document: Document) -> str:
        if not Path(document.file).is_file():
            raise CannotChangeSource(f"{_NO_SUITABLE_VALUE_PREFIX}the template is inside an archive")
        try:
            template = self._sources.text_of(Path(document.file))
        except CannotChangeSource as error:
            raise CannotChangeSource(f"{_NO_SUITABLE_VALUE_PREFIX}{error}") from None
        self._sources.diff_writer.declare_public(keys_and_identifiers(template))
        return template

    def _read_values(self) -> ChartValues:
        return ChartValues(self._chart.path_to_render, self._chart.release_in_copy.helm)

    def _other_users(self) -> OtherUsersCheck:
        return OtherUsersCheck(self._target, self._literal_namespaces, self._other_releases_namespaces)


def _changes_more_than_the_ca(target: RenderTarget, set_flags: Sequence[str] = ()) -> bool:
    return any(path[-1] != CA_KEY for path in target.wrong_fields(set_flags))
