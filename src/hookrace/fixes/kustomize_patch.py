"""Writes patches as one file that a kustomization can list, for objects whose source the user cannot change."""

from collections.abc import Sequence

import yaml

from hookrace.core.kube import Object
from hookrace.manifests.strategic_merge import combine_patches


def as_kustomize_patch(patches: Sequence[Object]) -> str:
    return str(yaml.safe_dump_all(combine_patches(patches), sort_keys=False, explicit_start=True))
