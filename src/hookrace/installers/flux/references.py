"""What Kustomizations and HelmReleases have in common: their references to data, and to each other."""

import re
from collections.abc import Sequence

from hookrace.core.kube import ObjectRef
from hookrace.installers.flux.resource_specs import CrossNamespaceReference, DataReference, IgnoreRuleSpec
from hookrace.installers.gitops.declaration_errors import DeclarationError, LeaveOut
from hookrace.installers.gitops.known_objects import KnownObjects, data_of
from hookrace.installers.gitops.sync_policy import IgnoreRule
from hookrace.manifests.manifest import Document

_TARGET_FIELDS = ("group", "version", "kind", "name", "namespace")


def referenced_data(
    declaration: Document, source: DataReference, known: KnownObjects, field: str
) -> dict[str, str] | None:
    """Return the decoded data of a ConfigMap or a Secret, or None if only the cluster can have that data."""
    identity = (source.kind, declaration.ref.namespace, source.name)
    obj = known.find(*identity) if source.optional else known.require(*identity, field)
    if obj is None and (not source.optional or known.is_generated(*identity)):
        known.lacks_values = True
        return None
    try:
        return data_of(obj)
    except ValueError:
        fault = f"takes values from Secret/{source.name}, whose data is not text in base64. Correct the Secret."
        raise DeclarationError(declaration, fault) from None


def dependencies(declaration: Document, depends_on: Sequence[CrossNamespaceReference]) -> list[ObjectRef]:
    """Return the objects that `dependsOn` names. They always have the same kind as the declaration."""
    own = declaration.ref
    return [ObjectRef(own.group, own.kind, entry.namespace or own.namespace, entry.name) for entry in depends_on]


def ignore_rules(declaration: Document, specs: Sequence[IgnoreRuleSpec]) -> list[IgnoreRule]:
    return [IgnoreRule(_target_patterns(declaration, spec), spec.paths) for spec in specs]


def _target_patterns(declaration: Document, spec: IgnoreRuleSpec) -> dict[str, str]:
    for field in spec.target:
        if field.endswith("Selector"):
            raise LeaveOut(f"it has an ignore rule with target.{field}, which hookrace does not support")
    patterns = {field: spec.target[field] for field in _TARGET_FIELDS if field in spec.target}
    for pattern in patterns.values():
        try:
            re.compile(pattern)
        except re.error as error:
            fault = f"has an ignore rule whose target is not a valid regular expression: {error}. Correct the target."
            raise DeclarationError(declaration, fault) from None
    return patterns
