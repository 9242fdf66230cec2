"""One try at reading a declaration, with the objects that are known so far."""

from dataclasses import dataclass

from hookrace.core.errors import InputError
from hookrace.core.kube import name_of
from hookrace.core.unknown_values import has_unknown_value
from hookrace.installers.gitops.declaration_errors import LeaveOut
from hookrace.installers.gitops.declarations import DeclarationReader, DeclaredRelease
from hookrace.installers.gitops.known_objects import KnownObjects
from hookrace.installers.gitops.release_order import ReleaseKey
from hookrace.installers.helm.required_values import ValuesRefused
from hookrace.installers.tools import reader_of
from hookrace.manifests.manifest import Document
from hookrace.manifests.reading.limits import InputProblems


@dataclass(frozen=True)
class FoundDeclaration:
    """A declaration that has been found, but not yet read."""

    document: Document
    parent: ReleaseKey

    @property
    def name(self) -> str:
        return name_of(self.document.obj)

    @property
    def reader(self) -> DeclarationReader:
        reader = reader_of(self.document.obj)
        assert reader is not None
        return reader


@dataclass(frozen=True)
class Attempt:
    """The result of reading one declaration with the objects that are known so far."""

    declaration: FoundDeclaration
    # A release, or the declarations that a set of declarations stands for, or why there is neither.
    outcome: DeclaredRelease | list[Document] | LeaveOut | InputError
    known: KnownObjects

    @property
    def doubt(self) -> int:
        """Return 0 if no further object could change the outcome, and a higher number the more likely that is."""
        if not self.known.has_missed:
            return 0
        if isinstance(self.outcome, Exception):
            return 3
        return 2 if self.known.required_but_missing else 1

    def may_be_due_to_placeholders(self, failure: InputError) -> bool:
        """Return True if the failure may be the fault of a value that hookrace made up, or did not have."""
        if isinstance(failure, ValuesRefused):
            # A chart's author words this error, so it need not quote the value.
            return self.known.lacks_values or has_unknown_value(self.declaration.document.obj)
        problems = failure.problems if isinstance(failure, InputProblems) else [str(failure)]
        return all(has_unknown_value(problem) for problem in problems)
