"""The situations that `hookrace check` puts an install through. Each installs it afresh.

Those in which the webhook is down ask for a cluster to themselves, so that the cluster's own requests meet it too.
Calls go through kube-proxy, as on kind and kubeadm clusters: that is the slower way for endpoints to change.
"""

from typing import Final, Literal

from hookrace import Installed, Lab, Subject, scenario
from hookrace.scenarios.incidents import LAST_SYNC_SECONDS

_CERTIFICATE_LAG = 3
_ROTATION_SECONDS = 5
SKIPPED_WITHOUT: Final[dict[str, Literal["renewal", "evictable-server"]]] = {
    "rotation": "renewal",
    "drain": "evictable-server",
}


@scenario("cold-start", exclusive=True, aggregator_routing=False, expected_seconds=20)
def cold_start(lab: Lab, subject: Subject) -> None:
    """Install in file order, with a late certificate, and see what is refused meanwhile and what never works."""
    lab.delay_certificates(_CERTIFICATE_LAG)
    app = lab.install(subject.with_overrides(repair=False), "as-written")
    app.probe(own=False)
    app.repair()
    app.wait_until_answering()


@scenario("rollout", aggregator_routing=False, expected_seconds=40)
def rollout(lab: Lab, subject: Subject) -> None:
    """Restart the servers under steady requests."""
    app = _exercised(lab, subject)
    with app.steady_requests():
        app.restart()
    app.wait_until_answering()


@scenario("rotation", aggregator_routing=False, expected_seconds=20)
def rotation(lab: Lab, subject: Subject) -> None:
    """Renew the certificate as the install's own Issuer would, under steady requests."""
    if why := subject.lacks(SKIPPED_WITHOUT["rotation"]):
        lab.skip(why)
    app = _exercised(lab, _promptly(subject))
    lab.observe(LAST_SYNC_SECONDS)
    with app.steady_requests():
        app.renew_certificates()
        lab.refresh_mounts()
        lab.observe(_ROTATION_SECONDS)
        if not subject.lacks("self-signed"):
            app.renew_certificates(merged_bundles=False)
            lab.observe(_ROTATION_SECONDS)


@scenario("outage", exclusive=True, aggregator_routing=False, expected_seconds=35)
def outage(lab: Lab, subject: Subject) -> None:
    """Scale the servers to zero, see who is refused, and scale them back."""
    app = _repaired(lab, _promptly(subject))
    with app.stopped():
        app.probe()
    app.wait_until_answering()


@scenario("hang", exclusive=True, aggregator_routing=False, expected_seconds=20)
def hang(lab: Lab, subject: Subject) -> None:
    """Have the servers take calls and never answer, and see who waits for how long."""
    app = _exercised(lab, _promptly(subject))
    with app.hanging():
        app.probe()


@scenario("drain", aggregator_routing=False, expected_seconds=10)
def drain(lab: Lab, subject: Subject) -> None:
    """Evict the servers' pods, as a node drain does."""
    if why := subject.lacks(SKIPPED_WITHOUT["drain"]):
        lab.skip(why)
    app = _repaired(lab, _promptly(subject))
    app.evict()
    app.wait_until_answering()


@scenario("restore", aggregator_routing=False, expected_seconds=10)
def restore(lab: Lab, subject: Subject) -> None:
    """Bring the configurations back before all else, as a restore from a backup may."""
    lab.record("action", "the configurations are restored first", verb="restore")
    lab.install(_promptly(subject).with_overrides(repair=True), "register-first").wait_until_answering()


@scenario("enforcer", aggregator_routing=False, expected_seconds=5)
def enforcer(lab: Lab, subject: Subject) -> None:
    """Let the stand-in for AKS's enforcer edit the configurations, and then apply them again."""
    app = _repaired(lab, _promptly(subject))
    lab.wait_until(lab.start_enforcer().is_satisfied, "the enforcer", timeout=30)
    app.apply_configurations_again()


@scenario("upgrade", exclusive=True, aggregator_routing=False, expected_seconds=30)
def upgrade(lab: Lab, subject: Subject) -> None:
    """Install the earlier release, or else this one, store objects, and upgrade under steady requests."""
    lab.record("action", "the earlier release is installed", verb="earlier")
    app = _as_its_users_do(lab, subject.earlier)
    lab.observe(LAST_SYNC_SECONDS)
    app.upgrade(subject.with_overrides(repair=True))


@scenario("uninstall", exclusive=True, aggregator_routing=False, expected_seconds=35)
def uninstall(lab: Lab, subject: Subject) -> None:
    """Store objects, remove the install, use what is left, delete the namespaces, and install it again."""
    subject = _promptly(subject)
    app = _as_its_users_do(lab, subject)
    app.store_objects()
    app.uninstall(namespaces_too=True)
    lab.install(subject.with_overrides(repair=True), "as-written").wait_until_answering()


def _promptly(subject: Subject) -> Subject:
    """How long a server takes to turn ready matters only where calls race it: in a start, a rollout or an upgrade."""
    return subject.with_overrides(prompt=True)


def _as_its_users_do(lab: Lab, subject: Subject) -> Installed:
    """Helm can upgrade and remove only what it has installed."""
    if subject.lacks("chart"):
        return _repaired(lab, subject)
    app = lab.install(subject.with_overrides(repair=True), "as-written")
    app.wait_until_answering()
    return app


def _repaired(lab: Lab, subject: Subject) -> Installed:
    """`cold-start` shows where the input contradicts itself. The others could test nothing if that stayed."""
    return lab.install(subject.with_overrides(repair=True))


def _exercised(lab: Lab, subject: Subject) -> Installed:
    app = _repaired(lab, subject)
    if not app.exercised:
        lab.skip("no probe reaches a webhook")
    return app


SITUATIONS = (cold_start, rollout, rotation, outage, hang, drain, restore, enforcer, upgrade, uninstall)
