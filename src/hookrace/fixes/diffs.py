"""Old names, until their users have moved."""

from hookrace.fixes.kustomize_patch import as_kustomize_patch

for_kustomize = as_kustomize_patch
