"""The options with which Helm renders and installs a chart."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.installers.helm.quoted_values import values_in_files
from hookrace.installers.sources.resolver import SourceResolver
from hookrace.machine import binaries, helm_binary, pins
from hookrace.manifests.kinds import CERT_MANAGER, kinds_served_by
from hookrace.privacy import PrivateValues

DEFAULT_RELEASE = "release"
_RELEASE_NAME = re.compile(r"(?=.{1,53}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_UNESCAPED_COMMA = re.compile(r"(?<!\\),")


@dataclass(frozen=True)
class HelmOptions:
    """What Helm needs besides the chart and the namespace. An invalid option raises InputError."""

    values_files: tuple[str, ...] = ()  # the files of --values
    set_arguments: tuple[str, ...] = field(default=(), repr=False)  # the arguments of --set, which may contain secrets
    release_name: str | None = None  # the Helm release name
    binary: str | None = None  # the Helm executable to use, if the user chose one
    kubernetes_version: str = pins.DEFAULT_KUBERNETES  # the Kubernetes minor version that is passed as --kube-version
    set_string_arguments: tuple[str, ...] = field(default=(), repr=False)  # the arguments of --set-string
    skips_crds: bool = False
    is_upgrade: bool = False  # the value of `.Release.IsUpgrade`
    kubeconfig: Path | None = None  # selects the cluster that `lookup` and `.Capabilities` query
    sources: SourceResolver = field(default_factory=SourceResolver, compare=False, repr=False)
    set_literal_arguments: tuple[str, ...] = field(default=(), repr=False)  # the arguments of --set-literal
    replaced_defaults: tuple[str, ...] | None = None  # files that are merged to take the place of values.yaml
    post_renderers: tuple[str, ...] = ()  # kustomization files, each of which edits a file named rendered.yaml
    api_versions: tuple[str, ...] = ()  # what `.Capabilities.APIVersions` lists besides the test cluster's own kinds
    skips_schema_validation: bool = False
    # What `helm template` is told, if that is not the release's namespace or the test cluster's version.
    rendered_namespace: str = ""
    rendered_kubernetes_version: str = ""

    def __post_init__(self) -> None:
        for file in self.values_files:
            if not (os.access(file, os.F_OK) and Path(file).is_file()):  # is_file raises for a name that is too long.
                displayed_path = "a URL" if "://" in file else file  # Do not quote a URL, which may contain a token.
                raise InputError(
                    f"--values names {displayed_path}, which is not a file. Check the path. "
                    "hookrace does not download values files."
                )
        for number, assignment in enumerate(self.set_arguments, 1):
            if "=" not in assignment.lstrip("="):
                raise InputError(f"--helm-set number {number} has no value. Write it as KEY=VALUE.")
        if self.release_name is not None and not _RELEASE_NAME.fullmatch(self.release_name):
            raise InputError(
                f"the release cannot be named {self.release_name!r}. "
                "Use up to 53 lower-case letters, digits and hyphens."
            )

    @cached_property
    def private_values(self) -> PrivateValues:
        """The values that no report may show, in each form in which Helm may quote them."""
        values: list[str] = []
        for argument in (*self.set_arguments, *self.set_string_arguments):
            for assignment in _UNESCAPED_COMMA.split(argument):
                key, equals_sign, value = assignment.partition("=")
                # A piece without `=` is the rest of a value that contains a comma. Helm parses that piece as a dotted
                # key, so its errors may quote any segment.
                values += [value] if equals_sign else [key, *key.split(".")]
        values += [argument.partition("=")[2] for argument in self.set_literal_arguments]
        files = [*self.values_files, *(self.replaced_defaults or ()), *self.post_renderers]
        unescaped_values = [re.sub(r"\\(.)", r"\1", value) for value in values]
        return PrivateValues.of_data([*values, *unescaped_values]) | values_in_files(map(Path, files))

    def without_values(self) -> "HelmOptions":
        """Return only the options that all the charts of one run share."""
        return HelmOptions(binary=self.binary, kubernetes_version=self.kubernetes_version, sources=self.sources)

    def value_flags(self) -> list[str]:
        """Return the flags that give Helm the user's values, and that say how to turn them into manifests."""
        return [
            *(f"--values={Path(file).absolute()}" for file in self.values_files),
            *(f"--set={assignment}" for assignment in self.set_arguments),
            *(f"--set-string={assignment}" for assignment in self.set_string_arguments),
            *(f"--set-literal={assignment}" for assignment in self.set_literal_arguments),
            *(["--skip-schema-validation"] if self.skips_schema_validation else []),
            *self._post_renderer_flags(),
        ]

    def _post_renderer_flags(self) -> list[str]:
        if not self.post_renderers:
            return []
        kubectl = binaries.find("kubectl", self.kubernetes_version)
        arguments = [Path(__file__).with_name("post_render.sh"), kubectl, *self.post_renderers]
        return ["--post-renderer=sh", *(f"--post-renderer-args={argument}" for argument in arguments)]

    def template_command(self, chart: Path, namespace: str) -> list[str]:
        """Return the `helm template` command that renders the chart as an install on the test cluster would."""
        command = [str(helm_binary.find(self.binary)), "template", self.release_name or DEFAULT_RELEASE]
        command.append(str(chart.absolute()))  # An absolute path cannot be mistaken for a flag, a URL or REPO/NAME.
        command.append(f"--namespace={self.rendered_namespace or namespace}")
        if not self.skips_crds:
            command.append("--include-crds")
        command += self.value_flags()
        if self.is_upgrade:
            command.append("--is-upgrade")
        if self.kubeconfig:
            command.append("--dry-run=server")
        return [*command, *self.capability_flags()]

    def capability_flags(self) -> list[str]:
        """Return the flags of `helm template` that describe the test cluster."""
        return [
            f"--kube-version={self.rendered_kubernetes_version or self.kubernetes_version + '.0'}",
            f"--api-versions={','.join([*_served_api_versions(self.kubernetes_version), *self.api_versions])}",
        ]


def _served_api_versions(kubernetes: str) -> list[str]:
    """Return the API versions and kinds that the test cluster serves, for --api-versions.

    Without that flag, `.Capabilities.APIVersions` in `helm template` lists no kinds, and does not list cert-manager.
    """
    served = set()
    for kind in (*kinds_served_by(pins.major_minor(kubernetes)), *CERT_MANAGER.values()):
        for version in kind.versions:
            served |= {kind.api_version(version), f"{kind.api_version(version)}/{kind.kind}"}
    return sorted(served)
