"""A declaration is a custom resource that tells a GitOps controller to install a release from a repository."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from hookrace.core.kube import Object, ObjectRef
from hookrace.installers.gitops.declaration_errors import DeclarationError
from hookrace.installers.gitops.source_repository import SourceRepository
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.manifest import Document


@dataclass(frozen=True)
class DeclaredRelease:
    """A release, the document that declares it, and the settings that order it among the other declared releases."""

    document: Document
    release: ReleaseSpec
    depends_on: Sequence[ObjectRef] = ()
    # True if later releases wait until this release is healthy. False if they wait only until it is applied.
    dependents_wait_for_health: bool = True
    # The declaration's sync wave. Among the releases that one parent declares, lower waves are installed first.
    wave: int | None = None
    # The note to show the user if the declarations have different waves.
    wave_note: str = ""


class DeclarationReader(ABC):
    """Reads the declarations of one GitOps tool."""

    # A regular expression for the tool's API groups. Only files that mention such a group are searched.
    api_group_pattern: str
    # The kinds that `read` turns into releases. A note to the user lists these names.
    release_kinds: Sequence[str]

    @abstractmethod
    def is_declaration(self, obj: Object) -> bool:
        """Return True if the object declares one or more releases."""

    @abstractmethod
    def configures_gitops_controller(self, obj: Object) -> bool:
        """Return True if the object only configures the tool's controller. hookrace does not install such objects."""

    @abstractmethod
    def source_paths(self, obj: Object) -> list[object]:
        """Return the values of a declaration's path fields.

        They may have any type, as the object is not validated yet.
        """

    @abstractmethod
    def read(
        self, document: Document, defaults: ReleaseSpec, repository: SourceRepository, objects: Sequence[Object]
    ) -> DeclaredRelease:
        """Return the release that the document declares. The document may refer to any of the `objects`."""


class SpecModel(BaseModel):
    """The base class for models of a declaration's `spec`. The models have only the fields that affect the install."""

    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


Model = TypeVar("Model", bound=SpecModel)


def parse_spec(document: Document, model: type[Model]) -> Model:
    """Return the document's `spec` as the model. Raise DeclarationError for the first invalid field."""
    try:
        return model.model_validate(document.obj.get("spec"))
    except ValidationError as error:
        first_error = error.errors()[0]
        field = ".".join(str(step) for step in ("spec", *first_error["loc"]))
        # Drop the end of pydantic's message, which names an internal class.
        message = first_error["msg"].partition(" or instance")[0]
        raise DeclarationError(document, f"has an invalid {field}: {message}. Correct the field.") from None
