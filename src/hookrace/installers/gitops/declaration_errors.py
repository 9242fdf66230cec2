"""Errors for a declaration (a custom resource that defines a GitOps release) that hookrace cannot read."""

from hookrace.core.errors import InputError
from hookrace.core.kube import ObjectRef, describe
from hookrace.manifests.manifest import Document


class DeclarationError(InputError):
    """A declaration is invalid, so its controller would fail too. The message is the object, then `predicate`."""

    def __init__(self, document: Document, predicate: str) -> None:
        super().__init__(f"{document.file}:{document.line}: {describe(document.obj)} {predicate}")


class LeaveOut(Exception):
    """A declaration may be valid, but its release is not installed. The check goes on without it.

    The message completes the sentence "The release is left out, because ...".
    """


class ReferenceMissing(LeaveOut):
    """A declaration needs an object that no release has, so its controller fails unless the cluster has the object."""

    def __init__(self, wanted: ObjectRef, field: str) -> None:
        super().__init__(f"the {wanted.kind} {wanted.name} of its {field} is not in the input")
        self.wanted = wanted
        self.field = field


def unsupported(feature: str) -> LeaveOut:
    return LeaveOut(f"it uses {feature}, which hookrace cannot render")
