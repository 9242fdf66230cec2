"""Applies an Application's `source.kustomize` to a copy of the folder's kustomization, as `kustomize edit` would."""

from dataclasses import dataclass, field
from pathlib import Path

import yaml

from hookrace.core.errors import InputError
from hookrace.core.kube import Object
from hookrace.installers import render_commands
from hookrace.installers.kustomize.build_options import BuiltFolder, FolderBuilder, private_values_in_edits
from hookrace.installers.kustomize.linked_copy import linked_copy
from hookrace.installers.kustomize.origins import Kustomization, kustomization_file_in
from hookrace.machine import scratch
from hookrace.privacy import PrivateValues

# These fields of `source.kustomize` mean the same in a kustomization.yaml.
_SAME_FIELDS = ("namePrefix", "nameSuffix", "namespace", "replicas", "patches", "components", "commonAnnotations")


@dataclass(frozen=True)
class EditedKustomization(FolderBuilder):
    """Builds a kustomization after merging fields into its kustomization.yaml."""

    edits: Object = field(repr=False)

    @property
    def private_values(self) -> PrivateValues:
        return private_values_in_edits(self.edits.get("patches"), self.edits.get("commonAnnotations"))

    def build(self, kustomization: Kustomization) -> BuiltFolder:
        with scratch.folder() as folder:
            copy = linked_copy(kustomization.folder, folder)
            file = kustomization_file_in(copy)
            assert file is not None
            content = _read_kustomization(file, kustomization.folder)
            for key, edit in self.edits.items():
                content[key] = _merged(content.get(key), edit)
            file.write_text(yaml.safe_dump(content))
            # The copy consists of links, which kustomize follows only with this flag.
            flag = "--load-restrictor=LoadRestrictionsNone"
            return BuiltFolder(render_commands.kustomize(kustomization, copy, flag, private=self.private_values))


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


def _read_kustomization(file: Path, folder: Path) -> Object:
    try:
        return dict(yaml.safe_load(file.read_bytes()) or {})
    except (yaml.YAMLError, ValueError, TypeError):
        raise InputError(
            f"{folder / file.name}: this is not a valid kustomization. Run `kustomize build` on its folder to see why."
        ) from None
