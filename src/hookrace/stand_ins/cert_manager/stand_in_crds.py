"""Deletes the cert-manager stand-in's CRDs if the install contains the real cert-manager CRDs."""

from functools import partial

import yaml

from hookrace.cluster.api import Api
from hookrace.core.bundled import bundled
from hookrace.core.kube import Object, annotations_of, dig
from hookrace.driver.waiter import Waiter
from hookrace.install.model import Install
from hookrace.install.plan.certificates.cert_manager_objects import CERT_MANAGER_GROUP

_DELETION_SECONDS = 60


def remove_stand_in_crds(api: Api, waiter: Waiter, install: Install) -> None:
    if not any(dig(document.obj, "spec", "group") == CERT_MANAGER_GROUP for document in install.documents):
        return
    for crd in yaml.safe_load_all((bundled("fixtures") / "issuer" / "crds.yaml").read_text()):
        if _is_untouched(api.find(crd)):
            api.delete(crd)
            what = "the CRDs of hookrace's cert-manager stand-in to be deleted"
            waiter.wait(partial(_is_gone, api, crd), _DELETION_SECONDS, what=what, reason="deletion", poll=0.1)


def _is_untouched(live: Object | None) -> bool:
    """Return True if the CRD is still the stand-in's CRD, and no earlier version of the install has modified it."""
    managers = {entry["manager"] for entry in dig(live, "metadata", "managedFields", default=[])}
    return live is not None and managers - {"kube-apiserver"} == {"hookrace"} and not annotations_of(live)


def _is_gone(api: Api, crd: Object) -> bool:
    return not api.find(crd)
