"""Errors for a declaration (a custom resource that defines a GitOps release) that hookrace cannot read."""

from hookrace.core.errors import InputError
from hookrace.core.kube import describe
from hookrace.manifests.manifest import Document


class DeclarationError(InputError):
    """A declaration is invalid. The message is the object's kind and name, followed by `predicate`."""

    def __init__(self, document: Document, predicate: str) -> None:
        super().__init__(f"{document.file}:{document.line}: {describe(document.obj)} {predicate}")


class RemoteSourceError(DeclarationError):
    """A declaration's source is not in the working tree."""

    def __init__(self, document: Document, reason: str) -> None:
        super().__init__(document, f"has a remote source: {reason}.")


class UnsupportedFeatureError(DeclarationError):
    """A declaration uses a feature that hookrace cannot reproduce."""

    def __init__(self, document: Document, feature: str) -> None:
        advice = "Render that release to a file, and pass that file to hookrace."
        super().__init__(document, f"uses {feature}, which hookrace does not support. {advice}")
