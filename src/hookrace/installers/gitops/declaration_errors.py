"""The reasons why a declared release cannot be read."""

from hookrace.core.errors import InputError
from hookrace.core.kube import describe
from hookrace.manifests.manifest import Document


class DeclarationError(InputError):
    """A declaration is at fault. `predicate` completes a sentence whose subject is the declaration."""

    def __init__(self, document: Document, predicate: str) -> None:
        super().__init__(f"{document.file}:{document.line}: {describe(document.obj)} {predicate}")


class RemoteSourceError(DeclarationError):
    """A declaration's source is not in the working tree."""

    def __init__(self, document: Document, reason: str) -> None:
        super().__init__(document, f"has a remote source: {reason}.")


class UnsupportedFeatureError(DeclarationError):
    """A declaration uses a feature that hookrace cannot reproduce."""

    def __init__(self, document: Document, feature: str) -> None:
        advice = "Render that release to a file, and give the file."
        super().__init__(document, f"uses {feature}, which hookrace does not run. {advice}")
