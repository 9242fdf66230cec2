"""Implements `Subject.lacks`: checks whether an install has what a scenario or a parameter needs.

Each check returns the reason why the need is not met, or None if it is met.
"""

from collections.abc import Callable

from hookrace.core.scenario_spec.parameters import Need
from hookrace.install.model import Install

_NO_ADMISSION_WEBHOOK = "the input has no admission webhook"


def missing_requirement(install: Install, need: Need, release: str) -> str | None:
    """Return why the install does not meet the need, or None if it does. `release` names the upgraded release."""
    if need == "earlier-release":
        return None if install.has_earlier_version(release) else "no earlier version is given with --from"
    return _CHECKS[need](install.without_overrides)


def _toy(install: Install) -> str:
    return "it applies only to the built-in sample webhook"


def _readiness_probe(install: Install) -> str | None:
    all_have_one = all(server.has_readiness_probe for server in install.servers)
    return None if all_have_one else "the server has no readiness probe"


def _webhook(install: Install) -> str | None:
    return None if install.webhooks else "the input has no webhook"


def _admission_webhook(install: Install) -> str | None:
    return None if install.manifest.webhooks else _NO_ADMISSION_WEBHOOK


def _shipped_webhook(install: Install) -> str | None:
    if not install.manifest.webhooks:
        return _NO_ADMISSION_WEBHOOK
    return None if install.input_manifest.webhooks else "the server registers its webhooks at run time"


def _post_upgrade_hook(install: Install) -> str | None:
    return (
        None
        if any(document.is_post_upgrade_hook for document in install.documents)
        else "the install has no post-upgrade hook"
    )


def _chart(install: Install) -> str | None:
    has_one = any(document.origin.deploy_tool.installs_chart for document in install.documents)
    return None if has_one else "the input is not a Helm chart"


def _installer(install: Install) -> str | None:
    return "a snapshot does not say how it was installed" if install.manifest.is_a_snapshot else None


def _evictable_server(install: Install) -> str | None:
    has_one = any(server.kind != "DaemonSet" and not server.replaces_external_server for server in install.servers)
    return None if has_one else "the input has no webhook server that a node drain would evict"


def _renewal(install: Install) -> str | None:
    # A release that is checked beside a snapshot may still have a Certificate.
    if install.manifest.is_a_snapshot and "cert-manager" not in _certificate_sources(install):
        return "a snapshot does not say how its certificates are renewed"
    servers = [server for server in install.servers if not server.replaces_external_server]
    # A real server may read a Secret through the API, which only the running server shows.
    may_have_a_secret = any(
        supply.secret_name or supply.source == "own" for server in servers for supply in server.certificate_supplies
    )
    return None if may_have_a_secret else "no server of the input mounts a certificate from a Secret"


def _self_signed(install: Install) -> str | None:
    return (
        None
        if any(server.has_self_signed_certificate for server in install.servers)
        else "renewing the certificate does not change the CA"
    )


def _mounted_certificate(install: Install) -> str | None:
    return "the install makes its own certificate" if _certificate_sources(install) == {"own"} else None


def _issuer(install: Install) -> str | None:
    if _certificate_sources(install) in ({"static"}, {"own", "static"}):
        return "the certificate is written in the manifests, so no issuer is involved"
    return _mounted_certificate(install)


def _certificate_sources(install: Install) -> set[str]:
    """Return where the input's own servers get their certificates."""
    return {
        source
        for server in install.servers
        if not server.replaces_external_server
        for source in server.certificate_sources
    }


_CHECKS: dict[Need, Callable[[Install], str | None]] = {
    "toy": _toy,
    "readiness-probe": _readiness_probe,
    "webhook": _webhook,
    "admission-webhook": _admission_webhook,
    "shipped-webhook": _shipped_webhook,
    "last-hooks": _post_upgrade_hook,
    "chart": _chart,
    "installer": _installer,
    "evictable-server": _evictable_server,
    "renewal": _renewal,
    "self-signed": _self_signed,
    "mounted-certificate": _mounted_certificate,
    "issuer": _issuer,
}
