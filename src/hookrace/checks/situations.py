"""The situations that `hookrace check` puts an install through.

Each says in which state it starts and leaves a cluster, so that one install serves several of them.
`expected_seconds` is rounded from runs of several public installs, less what their own probes, hooks and timeouts add.
Calls go through kube-proxy, as on kind and kubeadm clusters: that is the slower way for endpoints to change.
"""

from typing import Final, Literal

from hookrace import Installed, Lab, Subject, scenario

_CERTIFICATE_LAG = 3
_ROTATION_SECONDS = 5
SKIPPED_WITHOUT: Final[
    dict[str, tuple[Literal["renewal", "evictable-server", "admission-webhook", "installer", "nodes"], ...]]
] = {
    "rotation": ("renewal",),
    "drain": ("evictable-server",),
    "hang": ("admission-webhook",),
    "node-loss": ("nodes",),
    **dict.fromkeys(("upgrade", "uninstall"), ("installer",)),
    **dict.fromkeys(("restore", "enforcer", "interrupted"), ("admission-webhook", "installer")),
}


@scenario("cold-start", exclusive=True, aggregator_routing=False, expected_seconds=9, leaves="installed")
def cold_start(lab: Lab, subject: Subject) -> None:
    """Install as its user does, with a late certificate, and see what is refused meanwhile and what never works."""
    lab.delay_certificates(_CERTIFICATE_LAG)
    app = lab.install(subject, "as-written", probing=True)
    app.wait_until_answering()
    app.enforce_network_policies()
    app.try_gkes_firewall(closed="gke" in subject.platforms)
    app.correct_drift()


@scenario("rollout", aggregator_routing=False, expected_seconds=5, starts="installed", leaves="installed")
def rollout(lab: Lab, subject: Subject) -> None:
    """Restart the servers under steady requests."""
    app = _exercised(lab, subject)
    with app.steady_requests():
        app.restart()
    app.wait_until_answering()


@scenario("rotation", aggregator_routing=False, expected_seconds=11, starts="installed", leaves="installed")
def rotation(lab: Lab, subject: Subject) -> None:
    """Renew the certificate as the install's own Issuer would, under steady requests."""
    if why := subject.lacks("renewal"):
        lab.skip(why)
    app = _exercised(lab, _promptly(subject))
    app.wait_out_the_last_sync()
    with app.steady_requests():
        app.renew_certificates()
        lab.refresh_mounts()
        lab.observe(_ROTATION_SECONDS)
        if not subject.lacks("self-signed"):
            app.renew_certificates(merged_bundles=False)
            lab.observe(_ROTATION_SECONDS)
    lab.refresh_mounts()


@scenario(
    "outage", exclusive=True, aggregator_routing=False, expected_seconds=7, starts="installed", leaves="installed"
)
def outage(lab: Lab, subject: Subject) -> None:
    """Scale the servers to zero, see who is refused, and scale them back."""
    app = lab.install(_promptly(subject))
    with app.stopped():
        app.probe()
    app.wait_until_answering()


@scenario("hang", exclusive=True, aggregator_routing=False, expected_seconds=2, starts="installed", leaves="installed")
def hang(lab: Lab, subject: Subject) -> None:
    """Have the servers take calls and never answer, and see who waits for how long."""
    app = _exercised(lab, _promptly(subject))
    with app.hanging():
        app.probe()


@scenario("drain", aggregator_routing=False, expected_seconds=4, starts="installed", leaves="installed")
def drain(lab: Lab, subject: Subject) -> None:
    """Evict the servers' pods, as a node drain does."""
    if why := subject.lacks("evictable-server"):
        lab.skip(why)
    app = lab.install(_promptly(subject))
    app.evict()
    app.wait_until_answering()


@scenario("restore", aggregator_routing=False, expected_seconds=8, leaves="installed")
def restore(lab: Lab, subject: Subject) -> None:
    """Bring the configurations back before all else, as a restore from a backup may."""
    lab.restore(_promptly(subject)).wait_until_answering()


@scenario("enforcer", aggregator_routing=False, expected_seconds=1, starts="installed")
def enforcer(lab: Lab, subject: Subject) -> None:
    """Let the stand-in for AKS's enforcer edit the configurations, and then apply them again."""
    app = lab.install(_promptly(subject))
    lab.wait_until(lab.start_enforcer().is_satisfied, "the enforcer", timeout=30)
    app.apply_configurations_again()
    app.correct_drift()


@scenario("upgrade", exclusive=True, aggregator_routing=False, expected_seconds=7)
def upgrade(lab: Lab, subject: Subject) -> None:
    """Install the earlier release, or else this one, store objects, and upgrade under steady requests."""
    app = lab.install(subject.earlier)
    app.wait_out_the_last_sync()
    app.upgrade(subject)
    app.correct_drift()


@scenario("uninstall", exclusive=True, aggregator_routing=False, expected_seconds=16, starts="installed")
def uninstall(lab: Lab, subject: Subject) -> None:
    """Store objects, remove the install, use what is left, delete the namespaces, and install it again."""
    subject = _promptly(subject)
    app = lab.install(subject)
    app.store_objects()
    app.uninstall(namespaces_too=True)
    lab.install(subject)


@scenario("interrupted", exclusive=True, aggregator_routing=False, expected_seconds=15, leaves="installed")
def interrupted(lab: Lab, subject: Subject) -> None:
    """Remove an install that stopped before its configuration. Roll back an upgrade that stopped before its hooks."""
    subject, has_last_hooks = _promptly(subject), not subject.lacks("last-hooks")
    lab.install_halfway(subject).uninstall(leftovers_too=has_last_hooks and not subject.lacks("earlier-release"))
    if has_last_hooks:
        app = lab.install(subject.earlier)
        app.wait_out_the_last_sync()
        app.upgrade_halfway_and_roll_back(subject)
    else:
        lab.install(subject)


@scenario(
    "restart", exclusive=True, aggregator_routing=False, expected_seconds=11, starts="installed", leaves="installed"
)
def restart(lab: Lab, subject: Subject) -> None:
    """Take every pod away and start the control plane again, as when the nodes are replaced."""
    app = lab.install(_promptly(subject))
    app.restart_cluster()
    app.wait_until_answering()


# Its install is its own, since a drain leaves all of a server's pods on one node.
@scenario("node-loss", workers=2, aggregator_routing=False, expected_seconds=90)
def node_loss(lab: Lab, subject: Subject) -> None:
    """Kill the servers' node under steady requests, and see who is still refused once it is marked as lost."""
    app = _exercised(lab, _promptly(subject))
    app.lose_a_node()
    app.probe()


def _promptly(subject: Subject) -> Subject:
    """How long a server takes to turn ready matters only where calls race it: in a start, a rollout or an upgrade."""
    return subject.with_overrides(prompt=True)


def _exercised(lab: Lab, subject: Subject) -> Installed:
    app = lab.install(subject)
    if not app.exercised:
        lab.skip("no probe reaches a webhook")
    return app


SITUATIONS = (
    *(cold_start, rollout, rotation, outage, hang, drain, restore, enforcer, upgrade, uninstall, interrupted),
    *(restart, node_loss),
)
FOR_EACH_RELEASE = (outage, upgrade, uninstall)
