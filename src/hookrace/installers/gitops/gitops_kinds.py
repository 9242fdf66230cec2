"""The kinds that are addressed to Argo CD or to Flux."""

import re

from hookrace.core.kube import Object, group_of

APPLICATION = ("argoproj.io", "Application")
APPLICATION_SET = ("argoproj.io", "ApplicationSet")
KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io", "Kustomization")
HELM_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")
DECLARING = (APPLICATION, APPLICATION_SET, KUSTOMIZATION, HELM_RELEASE)
MENTION = re.compile(r"apiVersion\W+(argoproj\.io|\w+\.toolkit\.fluxcd\.io)/")


def kind_of(obj: Object) -> tuple[str, str]:
    return group_of(obj), obj["kind"]


def is_the_controllers(obj: Object) -> bool:
    return kind_of(obj) in (*DECLARING, ("argoproj.io", "AppProject")) or group_of(obj).endswith(".toolkit.fluxcd.io")
