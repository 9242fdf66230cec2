"""What the settings may say."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, StringConstraints, Tag

from hookrace.core.errors import InputError
from hookrace.core.result import SEVERITIES, Finding, Severity

Several = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, alias_generator=lambda name: name.strip("_").replace("_", "-")
    )


class Accepted(_Strict):
    key: str
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    severity: Severity = "error"  # the worst that it may be
    profile: str | None = None

    def covers(self, finding: Finding) -> bool:
        # Earlier entries accept not-exercised as the warning that it then was.
        is_no_worse = finding.id == "not-exercised" or SEVERITIES.index(finding.severity) <= SEVERITIES.index(
            self.severity
        )
        is_in_its_profile = self.profile is None or finding.profiles == [self.profile]
        return self.key in finding.every_key and is_no_worse and is_in_its_profile


class ReleaseTable(_Strict):
    name: str
    manifests: Several
    namespace: str | None = None
    values: Several = []
    helm_set: Several = []
    tool: str | None = None
    image: Several = []
    from_: Several = []
    registered: str | None = None
    then: Several = []
    chart_version: str | None = None


# `release` is Helm's name for the one chart, or else the tables.
_Release = Annotated[
    Annotated[str, Tag("name")] | Annotated[list[ReleaseTable], Tag("tables")],
    Discriminator(lambda given: "tables" if isinstance(given, list | dict) else "name"),
]


class Options(_Strict):
    """Each is named as its flag is."""

    manifests: Several = []
    only: Several = []
    then: Several = []
    from_: Several = []
    registered: str | None = None
    platform: Several = []
    nodes: int | None = None
    namespace: str = "default"
    probe: Several = []
    image: Several = []
    pull: bool = False
    values: Several = []
    helm_set: Several = []
    release: _Release | None = None
    chart_version: str | None = None
    helm_bin: str | None = None
    tool: str | None = None
    shard: str | None = None
    prove_fixes: bool = False
    keep_cluster: bool = False
    verbose: bool = False
    fail_on: str = "error"
    out: str = "hookrace-out"
    kubernetes_version: str | None = None
    kind_image: str | None = None
    kind_bin: str | None = None
    kind_kubectl_bin: str | None = None
    accepted: list[Accepted] = []
    profile: dict[str, "Options"] = {}
    _file: str | None = None
    _name: str = ""
    _is_of_a_named_file: bool = False
    _without_flags: "Options | None" = None

    @property
    def name(self) -> str:
        """Of the profile that they are for."""
        return self._name

    @property
    def file(self) -> str | None:
        """That they were read from."""
        return self._file

    @property
    def is_of_a_named_file(self) -> bool:
        """True if --config named the file, which a command without that flag may not find."""
        return self._is_of_a_named_file

    @property
    def without_flags(self) -> "Options":
        """As the file alone gives them."""
        return self._without_flags or self

    @property
    def tables(self) -> list[ReleaseTable]:
        return self.release if isinstance(self.release, list) else []

    @property
    def helm_release(self) -> str | None:
        return self.release if isinstance(self.release, str) else None

    def of_profiles(self, names: Sequence[str] | None, **flags: object) -> list[Self]:
        """Those that are named, or all. Each is laid over these, and the flags over that."""
        asked = [
            name.strip() for each in ([names] if isinstance(names, str) else names or ()) for name in each.split(",")
        ]
        if unknown := [each for each in asked if each not in self.profile]:
            known = f"It has: {', '.join(self.profile)}." if self.profile else "Add a [profile.NAME] table."
            raise InputError(f"--profile {unknown[0]} is no profile of {self.file}. {known}")
        chosen = [self._of_profile(each) for each in self.profile if each in asked or not asked]
        return [each.under(**flags) for each in chosen or [self]]

    def _of_profile(self, name: str) -> Self:
        table = self.profile[name]
        own = {each: getattr(table, each) for each in table.model_fields_set}
        own["accepted"] = [*self.accepted, *(each.model_copy(update={"profile": name}) for each in table.accepted)]
        options = self.model_copy(update=({"manifests": []} if table.tables else {}) | own)
        options._name = name
        return options

    def under(self, **flags: object) -> Self:
        """A flag that was given wins."""
        if self.tables and flags.get("release") and not flags.get("manifests"):
            raise InputError(f"--release goes with one chart, and {self.file} has [[release]] tables. Name each there.")
        options = self.model_copy(update={name: each for name, each in flags.items() if each not in (None, [], ())})
        options._without_flags = self
        return options


def names_in(model: type[BaseModel]) -> list[str]:
    return [each.alias or name for name, each in model.model_fields.items()]


def in_words(error: Any) -> str:
    if error["loc"][0] == "profile" and len(error["loc"]) > 2:
        return f"in [profile.{error['loc'][1]}], {in_words(error | {'loc': error['loc'][2:]})}"
    if error["loc"][0] == "profile":
        return "each profile is a table. Write it as [profile.NAME], and choose one with --profile."
    place = [each for at, each in enumerate(error["loc"]) if (at, error["loc"][0]) != (1, "release")]
    field = ".".join(str(each + 1 if isinstance(each, int) else each) for each in place)
    if place == ["release"] and isinstance(error["input"], dict):
        return "[release] is one table. Write each release as [[release]]."
    if error["type"] != "extra_forbidden":
        advice = ' Write it in quotes, such as "1.30".' if isinstance(error["input"], float) else ""
        return f"{field}: {error['msg']}.{advice}"
    known = names_in(Options if len(place) == 1 else ReleaseTable if place[0] == "release" else Accepted)
    close = difflib.get_close_matches(error["loc"][-1], known, 1)
    return f"there is no setting {field}. " + (
        f"Did you mean {close[0]}?" if close else f"The settings are: {', '.join(known)}."
    )


def read_options(table: dict[str, Any], path: Path, is_named: bool) -> Options:
    options = Options.model_validate(table)
    paths = ("manifests", "then", "from_", "probe", "values", "registered", "out")
    names = ("image", "helm_bin", "kind_bin", "kind_kubectl_bin")

    def placed(name: str, given: str) -> str:
        beside = path.parent / given
        is_path = beside.exists() if name in names else not re.match(r"-$|git:|\w+://", given)
        return str(beside) if is_path and given and path.parent != Path() else given

    for holder in (one for each in (options, *options.profile.values()) for one in (each, *each.tables)):
        for name in holder.model_fields_set.intersection((*paths, *names)):
            given = getattr(holder, name)
            setattr(
                holder, name, [placed(name, each) for each in given] if isinstance(given, list) else placed(name, given)
            )
    options._file, options._is_of_a_named_file = str(path), is_named
    return options
