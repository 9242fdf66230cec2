"""Errors for a declaration (a custom resource that defines a GitOps release) that hookrace cannot read."""

from hookrace.core.errors import InputError
from hookrace.core.kube import describe
from hookrace.manifests.manifest import Document


class DeclarationError(InputError):
    """A declaration is invalid, so its controller would fail too. The message is the object, then `predicate`."""

    def __init__(self, document: Document, predicate: str) -> None:
        super().__init__(f"{document.file}:{document.line}: {describe(document.obj)} {predicate}")


class LeaveOut(Exception):
    """A declaration may be valid, but its release is not installed. The check goes on without it.

    The message completes the sentence "The release is left out, because ...".
    """


def unsupported(feature: str) -> LeaveOut:
    return LeaveOut(f"it uses {feature}, which hookrace cannot render")
