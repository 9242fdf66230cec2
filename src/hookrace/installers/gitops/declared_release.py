"""A release as an object declares it, and the way from its source to a folder of this repository."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from hookrace.core.errors import InputError
from hookrace.core.kube import ObjectRef, describe
from hookrace.installers import render_commands
from hookrace.installers.releases import Input
from hookrace.manifests.git import repository
from hookrace.manifests.manifest import Document

_GIVE_IT = (
    "hookrace fetches nothing. Get it with `helm pull` or `git clone`, and give each release as a [[release]] table in "
    'hookrace.toml, with its path and tool = "argocd" or "flux". To install this object as it is, pass --tool kubectl.'
)


class Spec(BaseModel):
    """Only the fields that decide what is installed."""

    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


S = TypeVar("S", bound=Spec)


@dataclass(frozen=True)
class Declared:
    document: Document
    release: Input
    depends_on: Sequence[ObjectRef] = ()
    wave: int | None = None  # among the Applications beside it
    is_awaited: bool = True  # so what depends on it waits until it is up, and not only until it is applied


def spec_of(document: Document, model: type[S]) -> S:
    try:
        return model.model_validate(document.obj.get("spec"))
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, ("spec", *first["loc"])))
        raise problem(
            document, f"has a fault in {field}: {first['msg'].partition(' or instance')[0]}. Correct it."
        ) from None


def problem(document: Document, text: str) -> InputError:
    return InputError(f"{document.file}:{document.line}: {describe(document.obj)} {text}")


def remote(document: Document, why: str) -> InputError:
    return problem(document, f"has a remote source: {why}. {_GIVE_IT}")


def not_read(document: Document, field: str) -> InputError:
    return problem(
        document, f"uses {field}, which hookrace does not run. Render that release to a file, and give the file."
    )


class Repository:
    """The one that holds a declaration. `checkouts` are the roots of earlier revisions, which git does not know."""

    def __init__(self, document: Document, checkouts: Sequence[Path] = ()) -> None:
        self._document, self._remotes = document, set[str]()
        file, here = Path(document.file.removesuffix(render_commands.RENDERED)).absolute(), Path.cwd()
        self._roots = [each for each in checkouts if file.is_relative_to(each)]
        if not self._roots:
            self._roots = [*([here] if file.is_relative_to(here) else []), *file.parents[:-1]]
            with suppress(InputError):
                top = repository.top_of(file.parent, document.file)
                self._roots = [top, *(each for each in self._roots if each.is_relative_to(top))]
                self._remotes = set(map(_last_name, repository.remotes_of(top)))

    def find(self, path: str, url: str = "") -> str:
        self.require_to_be(url)
        for root in self._roots:
            found = Path(os.path.normpath(root / path.lstrip("/")))
            if found.is_relative_to(root) and found.exists():
                self._roots = [root]
                return str(found.relative_to(Path.cwd()) if found.is_relative_to(Path.cwd()) else found)
        raise remote(self._document, f"this repository has no {path if '://' not in path else 'such path'}")

    @property
    def root(self) -> Path:
        """Outside git, that is known only once a path has been found."""
        return self._roots[0]

    def require_to_be(self, url: str) -> None:
        """A fork has another owner, so only the repository's name must fit. No URL is shown, as it may hold a token."""
        if url and self._remotes and _last_name(url) not in self._remotes:
            raise remote(self._document, "its repository is none of this one's remotes")


def _last_name(url: str) -> str:
    return url.rstrip("/").removesuffix(".git").replace(":", "/").rpartition("/")[2].lower()
