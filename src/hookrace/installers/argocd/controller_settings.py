"""Reads Argo CD's own settings from the ConfigMap argocd-cm, if the input has it."""

from collections.abc import Iterator
from contextlib import suppress

import yaml

from hookrace.core.kube import Object, dig, name_of
from hookrace.installers.gitops.known_objects import KnownObjects, data_of

_PREFIX = "resource.customizations"
_APPLICATION = ("argoproj.io", "Application")


class ControllerSettings:
    """The resource customizations and the build options of argocd-cm."""

    def __init__(self, known: KnownObjects) -> None:
        config_maps = [config_map for config_map in known.of_kind("ConfigMap") if name_of(config_map) == "argocd-cm"]
        self.is_in_the_input = bool(config_maps)
        self._data = {key: text for config_map in config_maps for key, text in data_of(config_map).items()}

    def lets_kustomize_run_helm(self, kustomize_version: str) -> bool:
        """An Application that names a version of kustomize gets the build options of that version."""
        options = self._data.get(f"kustomize.buildOptions.{kustomize_version}".rstrip("."), "").split()
        return "--enable-helm" in options or "--enable-helm=true" in options

    @property
    def kinds_with_health_checks(self) -> list[tuple[str, str]]:
        """The group and the kind of each custom health check. Either may be a glob."""
        return [(group, kind) for group, kind, _ in self._customizations("health", "health.lua")]

    @property
    def has_health_check_for_applications(self) -> bool:
        """True if a parent Application waits for its children. Argo CD has no such health check of its own."""
        return _APPLICATION in self.kinds_with_health_checks

    def ignored_differences(self) -> Iterator[Object]:
        """Yield the differences that every Application ignores, in the form of an entry of `ignoreDifferences`."""
        for group, kind, text in self._customizations("ignoreDifferences", "ignoreDifferences"):
            if isinstance(fields := _parse(text), dict):
                yield fields | {"group": group, "kind": kind}

    def _customizations(self, name: str, name_in_old_form: str) -> Iterator[tuple[str, str, str]]:
        """Yield the group, the kind and the text of each customization of one sort."""
        for key, text in self._data.items():
            if key.startswith(f"{_PREFIX}.{name}."):
                group, _, kind = key.removeprefix(f"{_PREFIX}.{name}.").rpartition("_")
                yield ("*", "*", text) if (group, kind) == ("", "all") else (group, kind, text)
        in_old_form = _parse(self._data.get(_PREFIX, ""))
        for target, settings in in_old_form.items() if isinstance(in_old_form, dict) else ():
            if text := dig(settings, name_in_old_form):
                group, _, kind = str(target).rpartition("/")
                yield group, kind, str(text)


def _parse(text: str) -> object:
    with suppress(yaml.YAMLError):  # Argo CD logs an invalid customization, and goes on without it.
        return yaml.load(text, yaml.CSafeLoader)
    return None
