"""Inspects the caBundle of a CustomResourceDefinition's conversion webhook."""

from hookrace.core.kube import Object, dig
from hookrace.manifests import pem


def has_placeholder_bundle(crd: Object) -> bool:
    """Return True if the caBundle is a placeholder without a certificate, such as `Cg==`.

    The API server does not mark the CRD as Established until the placeholder is replaced.
    """
    bundle = dig(crd, "spec", "conversion", "webhook", "clientConfig", "caBundle")
    return bool(bundle) and not pem.certificates(bundle)
