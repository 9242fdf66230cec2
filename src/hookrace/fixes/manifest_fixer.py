"""Applies a patch of a Kubernetes object to plain manifests or to a kustomization."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import yaml

from hookrace.core.kube import Object, ObjectRef, dig
from hookrace.fixes.fix_errors import CannotChangeSource, UnsafeChange
from hookrace.fixes.render_target import RenderTarget
from hookrace.fixes.source_files import display_path
from hookrace.fixes.text.yaml_editor import YamlEditor
from hookrace.fixes.text.yaml_nodes import as_block_yaml
from hookrace.installers import render_commands
from hookrace.manifests.manifest import Document
from hookrace.manifests.strategic_merge import combine_patches
from hookrace.privacy import texts_in


def change_manifests(target: RenderTarget, documents: Sequence[Document], patches: Sequence[Object]) -> list[str]:
    """Edit each object in the file that defines it, or else add a patch to its kustomization.

    Return the changed files.
    """
    changed_files = []
    for document in target.documents_still_wrong(documents):
        try:
            changed_files.append(_edit_own_file(target, document))
        except CannotChangeSource:
            if not document.origin.rendered_from:
                raise
            (patch,) = combine_patches([patch for patch in patches if ObjectRef.of(patch) == document.ref])
            changed_files.append(_add_patch_to_kustomization(target, document.ref, patch))
    return changed_files


def _edit_own_file(target: RenderTarget, document: Document) -> str:
    is_in_a_kustomization = bool(document.origin.rendered_from)
    if is_in_a_kustomization and _would_write_overlay_names_into_a_base(target, document):
        raise CannotChangeSource
    if not Path(document.file).is_file():
        raise CannotChangeSource("the template is inside an archive")
    file, ref = Path(document.file), document.ref
    editor = YamlEditor(target.unit.sources.text_of(file), is_build_input=is_in_a_kustomization)
    proposals = editor.propose_edits(target.current_objects[ref], target.wanted_objects[ref])
    try:
        target.apply_first_that_works(file, proposals, target.wrong_fields_outside(ref))
    except UnsafeChange:
        raise
    except CannotChangeSource:
        message = (
            f"{display_path(file)} defines the field through a YAML alias, so a change would affect other fields too"
        )
        raise CannotChangeSource(message) from None
    return display_path(file)


def _would_write_overlay_names_into_a_base(target: RenderTarget, document: Document) -> bool:
    """Return True if the edit would put this overlay's namespace, namePrefix or nameSuffix into a base.

    Such an edit is wrong, because other overlays may share the base.
    """
    folder, ref = target.unit.path, document.ref
    kustomization_file = render_commands.defining_file(folder)
    if kustomization_file is None or Path(document.file).resolve().is_relative_to(folder.resolve()):
        return False
    kustomization = yaml.load(kustomization_file.read_bytes(), yaml.CSafeLoader)
    overlay_names = [dig(kustomization, key) for key in ("namespace", "namePrefix", "nameSuffix")]
    new_texts = Counter(texts_in(target.wanted_objects[ref], keys=False)) - Counter(
        texts_in(target.current_objects[ref], keys=False)
    )
    return any(str(name) in text for name in overlay_names if name for text in new_texts)


def _add_patch_to_kustomization(target: RenderTarget, ref: ObjectRef, patch: Object) -> str:
    sources = target.unit.sources
    file = render_commands.defining_file(target.unit.path) or target.unit.path
    text = sources.text_of(file)
    before = yaml.load(text, yaml.CSafeLoader)
    # kustomize applies patches before it sets the namespace, prefix and suffix, so the patch must use the object's
    # original name.
    name = ref.name.removeprefix(before.get("namePrefix") or "").removesuffix(before.get("nameSuffix") or "")
    metadata = {key: value for key, value in patch["metadata"].items() if key != "namespace"} | {"name": name}
    entry = {"target": {"kind": ref.kind, "name": name}, "patch": as_block_yaml(patch | {"metadata": metadata})}
    after = before | {"patches": [*(before.get("patches") or []), entry]}
    sources.diff_writer.declare_public(["patches", "path", *entry, *before, *_local_paths_in(before)])
    proposals = YamlEditor(text).propose_edits_to_whole_file(before, after)
    try:
        target.apply_first_that_works(file, proposals, target.wrong_fields_outside(ref))
    except UnsafeChange:
        raise
    except CannotChangeSource:
        message = (
            f"neither an edit of the object's own file nor a patch in {display_path(file)} can make only this change"
        )
        raise CannotChangeSource(message) from None
    return display_path(file)


def _local_paths_in(kustomization: Object) -> list[str]:
    """Return the kustomization's local paths, which a diff may show.

    URLs are omitted, because they may contain tokens.
    """
    paths = list(texts_in([kustomization.get(key) for key in ("resources", "bases", "components")], keys=False))
    paths += [dig(patch, "path", default="") for patch in kustomization.get("patches") or []]
    return [path for path in paths if not re.search("[:@?]", path)]
