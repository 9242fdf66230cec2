"""The objects that declarations require, and that no release has."""

from collections.abc import Sequence
from dataclasses import dataclass

from hookrace.core.kube import ObjectRef
from hookrace.manifests.manifest import Document


@dataclass(frozen=True)
class MissingReference:
    """A source, or a ConfigMap or a Secret with values, that a declaration names."""

    declaration: Document  # the first declaration that names the object
    wanted: ObjectRef
    field: str
    objects_of_that_kind: Sequence[ObjectRef]
