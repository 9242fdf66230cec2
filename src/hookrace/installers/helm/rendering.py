"""Renders a chart with the real Helm, and finds the template behind each object."""

import bisect
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.installers.helm.quoted_values import values_in
from hookrace.machine import helm_binary, pins
from hookrace.manifests.kinds import BUILT_IN, CERT_MANAGER
from hookrace.privacy import HIDDEN, PrivateValues

DEFAULT_RELEASE = "release"
_RELEASE_NAME = re.compile(r"(?=.{1,53}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_SOURCE = re.compile(r"^# Source: (.+)$", re.MULTILINE)


@dataclass(frozen=True)
class HelmOptions:
    values: tuple[str, ...] = ()
    sets: tuple[str, ...] = field(default=(), repr=False)
    release: str | None = None
    binary: str | None = None
    kubernetes: str = pins.DEFAULT_KUBERNETES
    strings: tuple[str, ...] = field(default=(), repr=False)  # as --set-string takes them
    skips_crds: bool = False
    upgrade: bool = False
    kubeconfig: Path | None = None  # the cluster that `lookup` and `.Capabilities` see

    def __post_init__(self) -> None:
        for each in self.values:
            if not Path(each).is_file():
                shown = "a URL" if "://" in each else each  # which may hold a token
                raise InputError(f"--values names {shown}, which is not a file. Check the path. Nothing is fetched.")
        for number, each in enumerate(self.sets, 1):
            if "=" not in each.lstrip("="):
                raise InputError(f"--helm-set number {number} has no value. Write it as KEY=VALUE.")
        if self.release is not None and not _RELEASE_NAME.fullmatch(self.release):
            raise InputError(
                f"the release cannot be named {self.release!r}. Use up to 53 lower-case letters, digits and hyphens."
            )

    @cached_property
    def private_values(self) -> PrivateValues:
        # Helm takes a backslash off the character that follows it.
        pairs = [pair.partition("=") for each in (*self.sets, *self.strings) for pair in re.split(r"(?<!\\),", each)]
        values = [value if equals else key for key, equals, value in pairs]
        values += [part for key, equals, _ in pairs if not equals for part in key.split(".")]  # taken for a key
        values += [re.sub(r"\\(.)", r"\1", each) for each in values]
        return PrivateValues.of_data(values) | values_in(map(Path, self.values))

    def flags(self, sets: str = HIDDEN) -> list[str]:
        """`sets` stands for all the values of --helm-set, which are private."""
        given = [("--values", each) for each in self.values] + ([("--helm-set", sets)] if self.sets else [])
        given += [
            (flag, each)
            for flag, each in (("--release", self.release), ("--helm-bin", self.binary))
            if each is not None
        ]
        return [word for pair in given for word in pair]

    def value_flags(self) -> list[str]:
        return [
            *(f"--values={Path(each).absolute()}" for each in self.values),
            *(f"--set={each}" for each in self.sets),
            *(f"--set-string={each}" for each in self.strings),
        ]

    def template_command(self, chart: Path, namespace: str) -> list[str]:
        # An absolute path cannot be taken for a flag, a URL or a repository's chart.
        command = [
            str(helm_binary.find(self.binary)),
            "template",
            self.release or DEFAULT_RELEASE,
            str(chart.absolute()),
        ]
        command += [f"--namespace={namespace}", f"--kube-version={self.kubernetes}.0"]
        command += [] if self.skips_crds else ["--include-crds"]
        command += self.value_flags()
        command += ["--is-upgrade"] if self.upgrade else []
        command += ["--dry-run=server"] if self.kubeconfig else []
        return [*command, f"--api-versions={','.join(_served())}"]


def _served() -> list[str]:
    """What the cluster serves. By itself, `helm template` knows no kinds and no cert-manager."""
    kinds = [
        (each.api_version(version), each.kind)
        for each in (*BUILT_IN.values(), *CERT_MANAGER.values())
        for version in each.versions
    ]
    return sorted({form for version, kind in kinds for form in (version, f"{version}/{kind}")})


class Templates:
    """Reads the `# Source:` comments of Helm's output."""

    def __init__(self, text: str, chart: Path | None) -> None:
        self.chart, self._seen = chart, Counter[tuple[str, str]]()
        self._names: list[str] = []
        self._lines: list[int] = []
        line, position, copied = 1, 0, ""
        for found in _SOURCE.finditer(text):
            if found[0] in copied:  # a file of crds/ is printed as it is, with any comment like Helm's own
                continue
            file = chart / found[1].strip().partition("/")[2] if chart and _is_in_crds(found[1]) else None
            copied = file.read_text(errors="replace") if file and file.is_file() else ""
            line, position = line + text.count("\n", position, found.start()), found.start()
            self._names.append(found[1].strip())
            self._lines.append(line)

    def __bool__(self) -> bool:
        return any("/templates/" in each for each in self._names)

    @property
    def is_helm_output(self) -> bool:
        return bool(self)

    @property
    def use_capabilities(self) -> bool:
        return self.ask_capabilities

    def is_in_crds(self, line: int) -> bool:
        return _is_in_crds(self._name_at(line))

    @cached_property
    def ask_capabilities(self) -> bool:
        """Of an archive, that is not known."""
        files = [*self.chart.glob("**/templates/**/*"), *self.chart.glob("**/*.tgz"), self.chart] if self.chart else []
        return any(
            each.is_file() and (each.suffix in (".tgz", ".gz") or b"Capabilities" in each.read_bytes())
            for each in files
        )

    def locate(self, line: int, kind: str, webhooks: list[str]) -> tuple[str, list[int]] | None:
        """The template's file, and the lines there of the object and of each webhook. None inside an archive."""
        name = self._name_at(line)
        if self.chart is None or not (file := self.chart / name.partition("/")[2]).is_file():
            return None
        lines = file.read_text(errors="replace").splitlines()
        pattern = re.compile(rf"""kind: *['"]?{re.escape(kind)}\b""")
        starts = [at for at, each in enumerate(lines, 1) if pattern.match(each)] or [1]
        start = starts[min(self._seen[name, kind], len(starts) - 1)]
        self._seen[name, kind] += 1
        named = [
            next((at for at, each in enumerate(lines, 1) if at >= start and webhook in each), start)
            for webhook in webhooks
        ]
        return str(file), [start, *named]

    def _name_at(self, line: int) -> str:
        at = bisect.bisect_right(self._lines, line)
        return self._names[at - 1] if at else ""


def _is_in_crds(name: str) -> bool:
    folders = name.split("/")[:-1]
    return "crds" in folders and "templates" not in folders
