"""A declaration is a custom resource that tells a GitOps controller to install a release from a repository."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from hookrace.core.kube import Object, ObjectRef
from hookrace.core.unknown_values import UNKNOWN_VALUE
from hookrace.installers.gitops.declaration_errors import DeclarationError
from hookrace.installers.gitops.known_objects import KnownObjects
from hookrace.installers.gitops.source_repository import SourceRepository
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.manifest import Document
from hookrace.manifests.reading.cleaning import without_nulls


@dataclass(frozen=True)
class DeclaredRelease:
    """A release, the document that declares it, and the settings that order it among the other declared releases."""

    document: Document
    release: ReleaseSpec
    depends_on: Sequence[ObjectRef] = ()
    # The objects that must be healthy before a dependent release is installed. None means all the release's objects.
    health_checks: Sequence[ObjectRef] | None = None
    # The declaration's sync wave. Among the releases that one parent declares, lower waves are installed first.
    wave: int | None = None
    # The note to show the user if the declarations have different waves.
    wave_note: str = ""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class ReadingContext:
    """What a declaration may refer to."""

    defaults: ReleaseSpec  # a release with the declaration's name and tool, and the options of the whole run
    repository: SourceRepository
    known: KnownObjects


class DeclarationReader(ABC):
    """Reads the declarations of one GitOps tool. Its methods raise LeaveOut for what hookrace cannot read."""

    tool_option: str  # the value of --tool that selects the tool
    # A regular expression for the API groups of the declarations. Only files that mention such a group are searched.
    api_group_pattern: str
    # A regular expression for the values of a chart whose subchart renders declarations, if the tool has such a chart.
    values_pattern: bytes = b""

    @abstractmethod
    def is_declaration(self, obj: Object) -> bool:
        """Return True if the object declares one or more releases."""

    @abstractmethod
    def configures_gitops_controller(self, obj: Object) -> bool:
        """Return True if the object only configures the tool's controller. hookrace does not install such objects."""

    @abstractmethod
    def source_paths(self, obj: Object) -> list[tuple[str, str]]:
        """Return the URL (if known) and the path of each git source. The declaration is not validated yet."""

    @abstractmethod
    def cluster_of(self, obj: Object) -> str:
        """Return a name for the cluster that the release is installed on, or "" for the controller's own cluster."""

    @abstractmethod
    def read(self, document: Document, context: ReadingContext) -> DeclaredRelease:
        """Return the release that the document declares."""

    def expand(self, document: Document, context: ReadingContext) -> list[Document]:
        """Return the declarations that a set of declarations generates. Any other declaration stands for itself."""
        return [document]

    def with_controller_settings(self, declared: DeclaredRelease, known: KnownObjects) -> DeclaredRelease:
        """Return the release as the controller's own settings change it. `known` has the objects of every release."""
        return declared


class SpecModel(BaseModel):
    """The base class for models of a declaration's `spec`. The models have only the fields that affect the install."""

    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


Model = TypeVar("Model", bound=SpecModel)


def parse_spec(document: Document, model: type[Model]) -> Model:
    """Return the document's `spec` as the model. Raise DeclarationError for the first invalid field."""
    return parse_part(document, document.obj.get("spec"), model, "spec")


def parse_part(document: Document, value: object, model: type[Model], name: str) -> Model:
    """Return a part of a declaration as the model. An error calls the part `name`."""
    try:
        return model.model_validate(without_nulls(value) if isinstance(value, dict) else value)
    except ValidationError as error:
        first_error = error.errors()[0]
        field = ".".join(str(step) for step in (name, *first_error["loc"]))
        # Drop the end of pydantic's message, which names an internal class.
        message = first_error["msg"].partition(" or instance")[0]
        if first_error["input"] == UNKNOWN_VALUE:
            message += f", not {UNKNOWN_VALUE}"
        raise DeclarationError(document, f"has an invalid {field}: {message}. Correct the field.") from None
