"""The first release keyed a contradiction by a hash of its sentence, and users' settings still hold those keys.

So these sentences are a stored format. They are never shown, and must not change when the messages do.
"""

from hashlib import sha256

from hookrace.install.plan.model import Fault

_ENFORCED = (
    "It applies where the network plugin enforces NetworkPolicy (such as Calico, Cilium or GKE Dataplane V2) "
    "and the API server is not on the pod's own node"
)
_ALLOWANCE = "cert-manager.io/allow-direct-injection"
_SENTENCES = {
    "not-called": "It calls Service {detail}, but the input's own is {id}.",
    "selector-misses": "Service {id} selects {selector}, which misses the pods of {server}.",
    "port-missing": "Service {id} has no TCP port {detail}, which is the one that is called: it has {has}.",
    "target-port-undeclared": "Service {id} targets a port named {detail}, which no container declares.",
    "target-port-differs": "Service {id} targets port {detail}, but the container names {named}.",
    "selects-others": "Service {id} also selects the pods of {strangers}, so only some calls reach {server}.",
    "open-only-to-pods": (
        "{obj} opens port {detail} of {server} only to pods, and the API server is none. "
        f"{_ENFORCED}, unless its calls leave through an agent pod that the policy admits (konnectivity)."
    ),
    "port-closed": "{obj} isolates {server}, and no rule opens the pod's port {detail}. " + _ENFORCED + ".",
    "issuer-missing": "Certificate {id} asks for {asked}, so it is never issued: the input has {meant}.",
    "issuer-elsewhere": (
        "Certificate {id} asks for {asked}, so it is never issued: that Issuer is in namespace {namespace}."
    ),
    "dns-name-missing": "Certificate {id} lacks the DNS name {names}, which the API server checks.",
    "client-auth-only": "Certificate {id} is for client auth alone, so no caller takes it from a server.",
    "secret-not-mounted": "Certificate {id} fills Secret {written}, but {server} mounts {detail}, which nothing fills.",
    "in-another-namespace": "Certificate {id} fills Secret {secret} in another namespace than the server's.",
    "issued-without-dns-name": (
        "The certificate in Secret {id} lacks the DNS name {names}, which the API server checks."
    ),
    "expired": "The certificate in Secret {id} expired on {day}.",
    "secret-withheld": "{detail} takes its caBundle from {obj}, which lacks " + _ALLOWANCE + ".",
    "signed-by-another-ca": "The certificate in Secret {id} is not signed by a CA in the caBundle of {detail}.",
    "ca-bundle-empty": "{detail} has no caBundle, and nothing injects one.",
    "injects-another-ca": (
        "{obj} takes its caBundle from Certificate {source}, whose CA did not sign the server's Certificate {served}."
    ),
    "injection-not-allowed": "{obj} takes its caBundle from Secret {source}, which lacks " + _ALLOWANCE + ".",
    "injection-source-missing": (
        "{obj} takes its caBundle from {source}, which the input does not have: the server's is Certificate {served}."
    ),
    "not-injected": "{obj} has no caBundle, and nothing injects the CA of Certificate {served}.",
    "ca-bundle-fixed": (
        "{obj} has a fixed caBundle, but the CA of Certificate {served} is made only when it is installed."
    ),
}


def earlier_keys(fault: Fault) -> list[str]:
    if fault.name not in _SENTENCES:
        return []
    about_it = {"obj": fault.obj, "id": f"{fault.obj.namespace}/{fault.obj.name}", "detail": fault.detail}
    return [sha256(_SENTENCES[fault.name].format(**about_it, **fault.facts).encode()).hexdigest()[:8]]
