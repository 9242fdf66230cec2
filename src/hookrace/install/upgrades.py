"""Compares an install with its earlier version."""

from hookrace.install.model import ALL_RELEASES, Install
from hookrace.install.probes import Samples, samples_for


def upgrade_samples(install: Install, release: str = ALL_RELEASES) -> Samples:
    """Return the custom objects to store before the release is upgraded, and to write again afterwards."""
    before, after = install.before_upgrade(release).manifest, install.manifest
    if release == ALL_RELEASES:
        return samples_for(before, after)
    return samples_for(before.of_releases(release), after.of_releases(release))


def changed_servers(install: Install, release: str = ALL_RELEASES) -> frozenset[str]:
    """Return the keys of the servers whose pod template the upgrade changes. Their URL paths may change too."""
    before = {server.key: server.pod_template_hash for server in install.before_upgrade(release).servers}
    after = {server.key: server.pod_template_hash for server in install.without_overrides.servers}
    return frozenset(key for key in before | after if before.get(key) != after.get(key))
