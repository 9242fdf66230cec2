"""Applies an Application's `source.kustomize` to a copy of the folder's kustomization, as `kustomize edit` would."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hookrace.core.kube import Object
from hookrace.installers import render_commands
from hookrace.installers.helm.quoted_values import values_in_files
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.kustomize.build_options import BuiltFolder, FolderBuilder, private_values_in_edits
from hookrace.installers.kustomize.chart_entries import ChartEntry
from hookrace.installers.kustomize.chart_inflation import ChartInflation
from hookrace.installers.kustomize.linked_copy import linked_copy, read_kustomization, write_kustomization
from hookrace.installers.kustomize.origins import Kustomization, kustomization_file_in
from hookrace.machine import scratch
from hookrace.privacy import PrivateValues, texts_in

# These fields of `source.kustomize` mean the same in a kustomization.yaml.
_SAME_FIELDS = ("namePrefix", "nameSuffix", "namespace", "replicas", "patches", "components", "commonAnnotations")


@dataclass(frozen=True)
class EditedKustomization(FolderBuilder):
    """Builds a kustomization after merging fields into its kustomization.yaml."""

    edits: Object = field(repr=False)
    helm: HelmOptions | None = None  # set if kustomize renders charts
    chart_values: PrivateValues = field(default_factory=PrivateValues, repr=False, compare=False)

    @property
    def private_values(self) -> PrivateValues:
        return (
            private_values_in_edits(self.edits.get("patches"), self.edits.get("commonAnnotations")) | self.chart_values
        )

    def build(self, kustomization: Kustomization) -> BuiltFolder:
        with scratch.folder() as copies, scratch.folder() as workspace:
            copy = linked_copy(kustomization.folder, copies)
            file = kustomization_file_in(copy)
            assert file is not None
            content = read_kustomization(file, kustomization.folder)
            for key, edit in self.edits.items():
                content[key] = _merged(content.get(key), edit)
            write_kustomization(file, content)
            # The copy consists of links, which kustomize follows only with this flag.
            flags = ["--load-restrictor=LoadRestrictionsNone"]
            if self.helm:
                flags += ChartInflation(self.helm, copies, workspace).prepare(kustomization.folder)
            manifests = render_commands.kustomize(kustomization, copy, *flags, private=self.private_values)
        return BuiltFolder(
            manifests, ["kustomize runs with --enable-helm, which argocd-cm must allow."] if self.helm else []
        )


def kustomization_with_charts(
    edits: Object, charts: Sequence[ChartEntry], options: Object, helm: HelmOptions
) -> EditedKustomization:
    """Return the builder for a kustomization that has `helmCharts`. `options` is `source.kustomize`."""
    helm = replace(
        helm,
        rendered_kubernetes_version=str(options.get("kubeVersion") or ""),
        api_versions=tuple(texts_in(options.get("apiVersions"), keys=False)),
    )
    inline_values = PrivateValues.of_data([chart.fields.get("valuesInline") for chart in charts])
    files = [file for chart in charts for file in chart.values_files]
    return EditedKustomization(edits, helm, inline_values | values_in_files(files))


def edits_of(options: Object, folder: Path) -> Object:
    """Return the fields that Argo CD merges into the folder's kustomization.yaml."""
    edits = {name: options[name] for name in _SAME_FIELDS if options.get(name)}
    if isinstance(options.get("images"), list):
        edits["images"] = [_kustomize_image(str(image)) for image in options["images"]]
    if options.get("commonLabels") and options.get("labelWithoutSelector"):
        edits["labels"] = [
            {"pairs": options["commonLabels"], "includeTemplates": bool(options.get("labelIncludeTemplates"))}
        ]
    elif options.get("commonLabels"):
        edits["commonLabels"] = options["commonLabels"]
    if options.get("ignoreMissingComponents") and isinstance(edits.get("components"), list):
        edits["components"] = [path for path in edits["components"] if (folder / str(path)).is_dir()]
    return edits


def _kustomize_image(override: str) -> Object:
    """Turn `[OLD=]NEW[:TAG][@DIGEST]` into an entry of a kustomization's `images`."""
    old_name, _, new_image = override.rpartition("=")
    new_name, _, digest = new_image.partition("@")
    tag = ""
    if ":" in new_name.rpartition("/")[2]:  # A colon before a slash belongs to the registry's port.
        new_name, _, tag = new_name.rpartition(":")
    entry = {"name": old_name or new_name, "newName": new_name, "newTag": tag, "digest": digest}
    return {key: value for key, value in entry.items() if value}


def _merged(existing: object, edit: object) -> object:
    """Join two mappings or two lists. For other types, the edit replaces the existing value."""
    if isinstance(existing, dict) and isinstance(edit, dict):
        return existing | edit
    if isinstance(existing, list) and isinstance(edit, list):
        return [*existing, *edit]
    return edit
