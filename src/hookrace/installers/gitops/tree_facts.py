"""What reading a GitOps tree reveals besides its releases."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hookrace.core.kube import ObjectRef
from hookrace.manifests.manifest import Document
from hookrace.privacy import PrivateValues


@dataclass(frozen=True)
class MissingReference:
    """A source, or a ConfigMap or a Secret with values, that a declaration names and that no release has."""

    declaration: Document  # the first declaration that names the object
    wanted: ObjectRef
    field: str
    objects_of_that_kind: Sequence[ObjectRef]


@dataclass(frozen=True)
class TreeFacts:
    """The facts of one tree, or of several joined with `|`."""

    missing_references: Sequence[MissingReference] = ()
    # The namespaces of the outermost declarations. The cluster must have them for the controller to see anything.
    controller_namespaces: frozenset[ObjectRef] = frozenset()
    # The values of the Secrets from which releases take variables or values. Such a Secret need not be installed.
    substituted_secrets: PrivateValues = field(default_factory=PrivateValues)

    def __or__(self, other: "TreeFacts") -> "TreeFacts":
        return TreeFacts(
            [*self.missing_references, *other.missing_references],
            self.controller_namespaces | other.controller_namespaces,
            self.substituted_secrets | other.substituted_secrets,
        )
