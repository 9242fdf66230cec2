"""Runs the generators of an ApplicationSet. Each yields sets of parameters, and each set becomes one Application."""

from collections.abc import Sequence
from dataclasses import dataclass

from hookrace.core.kube import Object, annotations_of, labels_of
from hookrace.installers.argocd.application_sets.git_generator import git_parameters, normalized
from hookrace.installers.argocd.application_sets.specs import (
    ClusterGenerator,
    CombiningGenerator,
    Generator,
    ListGenerator,
    Selector,
)
from hookrace.installers.argocd.application_sets.templates import TemplateEngine, flattened
from hookrace.installers.argocd.application_spec import OWN_CLUSTER_NAME, OWN_CLUSTER_SERVER
from hookrace.installers.gitops.declaration_errors import DeclarationError, unsupported
from hookrace.installers.gitops.declarations import ReadingContext, parse_part
from hookrace.installers.gitops.known_objects import data_of
from hookrace.installers.helm.values import merge_values
from hookrace.manifests.manifest import Document
from hookrace.manifests.reading.limits import MAX_RELEASES, InputAllowance
from hookrace.manifests.reading.parsing import parse
from hookrace.manifests.selectors import selector_matches

_SECRET_TYPE_LABEL = "argocd.argoproj.io/secret-type"


@dataclass(frozen=True)
class Generators:
    """The generators of one ApplicationSet."""

    document: Document
    context: ReadingContext
    engine: TemplateEngine

    def parse(self, written: Object) -> Generator:
        return parse_part(self.document, written, Generator, "spec.generators")

    def parameters_of(self, written: Object, outer: Object | None = None) -> list[Object]:
        """Run one generator. In a matrix, its `values` may use the `outer` parameters of the first generator."""
        generator = self.parse(written)
        if generator.settings is None:
            kind = next((key for key in written if key != "selector"), "empty")
            raise unsupported(f"the {kind} generator of an ApplicationSet")
        parameter_sets = self._generate(generator)
        if len(parameter_sets) > MAX_RELEASES:
            raise self._too_many()
        if values := generator.settings.values:
            rendered = self.engine.render(values, [merge_values(own, outer or {}) for own in parameter_sets])
            parameter_sets = [
                merge_values(own, self.engine.as_parameters({"values": own_values}))
                for own, own_values in zip(parameter_sets, rendered, strict=True)
            ]
        return [parameters for parameters in parameter_sets if _matches(generator.selector, flattened(parameters))]

    def _generate(self, generator: Generator) -> list[Object]:
        if generator.list_:
            return self._list(generator.list_)
        if generator.git:
            return git_parameters(generator.git, self.context.repository, self.engine)
        if generator.clusters:
            return self._clusters(generator.clusters)
        if generator.matrix:
            return self._matrix(generator.matrix)
        assert generator.merge is not None
        return self._merge(generator.merge)

    def _list(self, generator: ListGenerator) -> list[Object]:
        from_yaml = [parsed.value for parsed in parse(generator.elements_yaml, "elementsYaml", InputAllowance())]
        more = parse_part(self.document, {"elements": next(iter(from_yaml), [])}, ListGenerator, "elementsYaml")
        return [self.engine.as_parameters(element) for element in (*generator.elements, *more.elements)]

    def _clusters(self, generator: ClusterGenerator) -> list[Object]:
        """Return the clusters that the input has Secrets for. Argo CD's own cluster needs one only for labels."""
        if generator.flat_list:
            raise unsupported("flatList in a cluster generator")
        secrets = self.context.known.of_kind("Secret")
        clusters = [_cluster_in(secret) for secret in secrets if labels_of(secret).get(_SECRET_TYPE_LABEL) == "cluster"]
        self.context.known.has_missed |= not clusters  # A release that has not been read yet may have such Secrets.
        if generator.selector == Selector() and all(cluster["server"] != OWN_CLUSTER_SERVER for cluster in clusters):
            clusters.append(_cluster_in({"stringData": {"name": OWN_CLUSTER_NAME, "server": OWN_CLUSTER_SERVER}}))
        selected = [cluster for cluster in clusters if _matches(generator.selector, cluster["metadata"]["labels"])]
        return [self.engine.as_parameters(cluster) for cluster in selected]

    def _matrix(self, generator: CombiningGenerator) -> list[Object]:
        if len(generator.generators) != 2:
            raise DeclarationError(self.document, "has a matrix that does not have two generators. Correct it.")
        first, second = generator.generators
        outer_sets = self.parameters_of(first)
        without_values, values = _split_off_values(second)
        combined = []
        for outer, rendered in zip(outer_sets, self.engine.render(without_values, outer_sets), strict=True):
            combined += [
                merge_values(inner, outer) for inner in self.parameters_of(merge_values(rendered, values), outer)
            ]
            if len(combined) > MAX_RELEASES:
                raise self._too_many()
        return combined

    def _merge(self, generator: CombiningGenerator) -> list[Object]:
        if len(generator.generators) < 2 or not generator.merge_keys:
            raise DeclarationError(self.document, "has a merge without two generators and mergeKeys. Correct it.")
        base, *overrides = (
            self._by_key(self.parameters_of(child), generator.merge_keys) for child in generator.generators
        )
        for override in overrides:
            base = {key: merge_values(parameters, override.get(key, {})) for key, parameters in base.items()}
        return list(base.values())

    def _by_key(self, parameter_sets: Sequence[Object], keys: Sequence[str]) -> dict[tuple[str | None, ...], Object]:
        by_key = {tuple(map(flattened(parameters).get, keys)): parameters for parameters in parameter_sets}
        if len(by_key) < len(parameter_sets):
            raise DeclarationError(self.document, "has a merge whose mergeKeys are not unique. Correct the generators.")
        return by_key

    def _too_many(self) -> DeclarationError:
        return DeclarationError(self.document, f"generates more than the limit of {MAX_RELEASES} Applications.")


def _split_off_values(generator: Object) -> tuple[Object, Object]:
    """Separate a generator from its `values` and its `template`, which refer to the generator's own parameters."""
    rest, own = {}, {}
    for kind, settings in generator.items():
        rest[kind] = settings
        if isinstance(settings, dict):
            rest[kind] = {key: value for key, value in settings.items() if key not in ("values", "template")}
            own[kind] = {"values": settings["values"]} if "values" in settings else {}
    return rest, own


def _cluster_in(secret: Object) -> Object:
    try:
        data = data_of(secret)
    except ValueError:
        data = {}
    name, secret = data.get("name", ""), {"metadata": {}} | secret
    return {
        "name": name,
        "nameNormalized": normalized(name),
        "server": data.get("server", ""),
        "project": data.get("project", ""),
        "metadata": {"labels": labels_of(secret), "annotations": annotations_of(secret)},
    }


def _matches(selector: Selector, labels: dict[str, str]) -> bool:
    return selector_matches(selector.model_dump(by_alias=True), labels)
