"""The caBundle of a CustomResourceDefinition's conversion webhook."""

from hookrace.core.kube import Object, dig
from hookrace.manifests import pem


def has_placeholder_bundle(crd: Object) -> bool:
    """True for a caBundle such as `Cg==`. The API server does not establish the CRD until a certificate replaces it."""
    bundle = dig(crd, "spec", "conversion", "webhook", "clientConfig", "caBundle")
    return bool(bundle) and not pem.certificates(bundle)
