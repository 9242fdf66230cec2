"""Runs the real `flux` command, which needs no cluster to build a Kustomization or to pull an artifact."""

import base64
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, dig
from hookrace.core.unknown_values import UNKNOWN_VALUE
from hookrace.installers import render_commands
from hookrace.installers.kustomize.build_options import BuiltFolder, FolderBuilder, private_values_in_edits
from hookrace.installers.kustomize.linked_copy import linked_copy
from hookrace.installers.kustomize.origins import Kustomization
from hookrace.installers.sources.fetching import FetchFailed, remove_links_that_leave
from hookrace.installers.sources.urls import is_on_loopback, quote_error
from hookrace.machine import conda, scratch, shell
from hookrace.manifests.reading.limits import TOOL_SECONDS
from hookrace.privacy import PrivateValues

# `flux build` writes this in place of each value that SOPS has encrypted.
_MASK = b"**SOPS**"
_MASKED_REGISTRY_LOGIN = re.compile(rb"(\.docker(?:configjson|cfg): )('\*\*SOPS\*\*'|KipTT1BTKio=)")
_SOPS_METADATA = re.compile(rb"^sops:", re.MULTILINE)
_VARIABLE = re.compile(rb"\$\{(?P<name>\w+)(?P<default>:?[=-])?")
_TAG_OR_DIGEST = re.compile(r"\w[\w.-]*|sha256:[0-9a-f]+")


@dataclass(frozen=True)
class FluxBuilder(FolderBuilder):
    """Builds a folder as kustomize-controller does for one Kustomization."""

    name: str
    namespace: str
    spec: Object = field(repr=False)  # the fields that affect the build, with all variables in postBuild.substitute
    ignored_paths: frozenset[str] = frozenset()  # the paths below the folder that the source's artifact lacks
    decrypts: bool = False
    has_unknown_variables: bool = False  # True if substituteFrom names an object that only the cluster has

    @property
    def private_values(self) -> PrivateValues:
        variables = list(dig(self.spec, "postBuild", "substitute", default={}).values())
        annotations = dig(self.spec, "commonMetadata", "annotations")
        return private_values_in_edits(self.spec.get("patches"), annotations, variables)

    def build(self, kustomization: Kustomization) -> BuiltFolder:
        metadata = {"name": self.name, "namespace": self.namespace}
        resource = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": metadata}
        texts = [json.dumps(self.spec, default=str).encode(), *(file.read_bytes() for file in kustomization.files)]
        uses = [use for text in texts for use in _VARIABLE.finditer(text)]
        private = self.private_values | PrivateValues.of_data([], public=[use["name"].decode() for use in uses])
        spec, notes = self._with_unknown_variables({use["name"].decode() for use in uses if not use["default"]})
        with scratch.folder() as settings, scratch.folder() as copies:
            (settings / "resource.json").write_text(json.dumps(resource | {"spec": spec}, default=str))
            copy = linked_copy(kustomization.folder, copies, self.ignored_paths)  # flux rewrites kustomization.yaml.
            flags = [
                f"--namespace={self.namespace}",
                f"--path={copy}",
                f"--kustomization-file={settings}/resource.json",
            ]
            command = [
                str(_flux()),
                "build",
                "kustomization",
                *flags,
                "--dry-run",
                "--strict-substitute",
                "--",
                self.name,
            ]
            advice = "Flux would fail in the same way. Correct the files, or the Kustomization."
            manifests = render_commands.run_builder(
                command, "flux build kustomization", kustomization, private, advice, copied_to=copies
            )
        built = self._with_placeholders(manifests, kustomization)
        return BuiltFolder(built.manifests, [*built.notes, *notes])

    def _with_unknown_variables(self, required: set[str]) -> tuple[Object, list[str]]:
        """Return the spec with a placeholder for each variable that only the cluster can define, and a note on that."""
        defined = dig(self.spec, "postBuild", "substitute", default={})
        unknown = sorted(required - defined.keys()) if self.has_unknown_variables else []
        if not unknown:
            return self.spec, []
        variables = dict.fromkeys(unknown, UNKNOWN_VALUE) | defined
        note = "Each variable whose Secret or ConfigMap only the cluster has is replaced by a placeholder."
        return self.spec | {"postBuild": {"substitute": variables}}, [note]

    def _with_placeholders(self, manifests: bytes, kustomization: Kustomization) -> BuiltFolder:
        if _MASK not in manifests and base64.b64encode(_MASK) not in manifests:
            return BuiltFolder(manifests)
        encrypted = [file for file in kustomization.files if _SOPS_METADATA.search(file.read_bytes())]
        if encrypted and not self.decrypts:
            raise InputError(
                f"{encrypted[0]} is encrypted with SOPS, but the Kustomization {self.name} has no spec.decryption, so "
                "Flux cannot apply it. Add spec.decryption."
            )
        placeholder = UNKNOWN_VALUE.encode()
        # The API server accepts only JSON as a registry login.
        manifests = _MASKED_REGISTRY_LOGIN.sub(
            lambda match: match[1] + (b"'{}'" if _MASK in match[2] else base64.b64encode(b"{}")), manifests
        )
        manifests = manifests.replace(_MASK, placeholder).replace(
            base64.b64encode(_MASK), base64.b64encode(placeholder)
        )
        return BuiltFolder(manifests, ["Each value that is encrypted with SOPS is replaced by a placeholder."])


def pull_artifact(url: str, version: str, folder: Path) -> None:
    """Unpack an OCI artifact into an empty folder, with the user's Docker logins. Raise FetchFailed if that fails."""
    if not url.startswith("oci://") or not url.isprintable():
        raise FetchFailed("this is not the URL of an OCI repository")
    if not _TAG_OR_DIGEST.fullmatch(version):
        raise FetchFailed("hookrace pulls an artifact only by its tag or digest, and not by a range of versions")
    reference = f"{url}@{version}" if version.startswith("sha256:") else f"{url}:{version}"
    flags = [f"--output={folder}", *(["--insecure-registry"] if is_on_loopback(url) else [])]
    try:
        process = shell.run_unchecked(
            [_flux(), "pull", "artifact", *flags, "--", reference],
            env=os.environ | {"KUBECONFIG": os.devnull},
            timeout=TOOL_SECONDS,
        )
    except shell.TimedOut:
        raise FetchFailed(f"`flux pull artifact` took over {TOOL_SECONDS} s") from None
    if process.exit_status:
        raise FetchFailed(f"`flux pull artifact` failed: {quote_error(process.stderr, url)}")
    remove_links_that_leave(folder)


def _flux() -> Path:
    if flux := conda.pinned_or_on_path("flux"):
        return flux
    raise InputError(
        "a Kustomization needs the flux command, which hookrace can download only for x86-64 Linux. Put flux on PATH."
    )
