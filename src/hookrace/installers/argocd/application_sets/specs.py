"""The fields of an ApplicationSet's `spec` that hookrace reads."""

from typing import Any

from pydantic import Field

from hookrace.installers.gitops.declarations import SpecModel


class AnyGenerator(SpecModel):
    """The fields that several kinds of generator have."""

    template: dict[str, Any] = {}
    values: dict[str, str] = {}


class ListGenerator(AnyGenerator):
    elements: list[dict[str, Any]] = []
    elements_yaml: str = ""


class PathPattern(SpecModel):
    path: str
    exclude: bool = False


class GitGenerator(AnyGenerator):
    repo_url: str = Field(alias="repoURL")
    revision: str = ""
    directories: list[PathPattern] = []
    files: list[PathPattern] = []
    path_param_prefix: str = ""


class SelectorRequirement(SpecModel):
    key: str
    operator: str
    values: list[str] = []


class Selector(SpecModel):
    match_labels: dict[str, str] = {}
    match_expressions: list[SelectorRequirement] = []


class ClusterGenerator(AnyGenerator):
    selector: Selector = Selector()
    flat_list: bool = False


class CombiningGenerator(AnyGenerator):
    """A matrix generator or a merge generator. Its children are validated once their templates are rendered."""

    generators: list[dict[str, Any]]
    merge_keys: list[str] = []


class Generator(SpecModel):
    """One entry of `generators`."""

    list_: ListGenerator | None = Field(default=None, alias="list")
    git: GitGenerator | None = None
    clusters: ClusterGenerator | None = None
    matrix: CombiningGenerator | None = None
    merge: CombiningGenerator | None = None
    selector: Selector = Selector()

    @property
    def settings(self) -> AnyGenerator | None:
        """The field that says which kind of generator this is, or None for a kind that hookrace does not know."""
        return self.list_ or self.git or self.clusters or self.matrix or self.merge


class ApplicationSetSpec(SpecModel):
    generators: list[dict[str, Any]]
    template: dict[str, Any]
    template_patch: str = ""
    go_template: bool = False
