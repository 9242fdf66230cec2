"""Scenarios that reproduce common webhook incidents. A parameter of each selects the fault or its fix."""

from hookrace import Choice, Lab, Seconds, scenario

# The kubelet syncs a pod once more shortly after the pod becomes Ready, and that sync would refresh the mounted Secret
# early. No event marks the sync, so a scenario waits this long for it to pass.
LAST_SYNC_SECONDS = 3


@scenario("ready-too-early", readiness=Choice("early", "tls"), startup_delay=Seconds(15))
def ready_too_early(lab: Lab, readiness: str, startup_delay: float) -> None:
    """The readiness probe checks a port that opens before the webhook's TLS port, so the pod is Ready too early."""
    webhook = lab.webhook(readiness=readiness, startup_delay=startup_delay)
    lab.install(webhook.objects, "cert-first")
    lab.settle(webhook)
    lab.apply(*lab.workload())


@scenario("ca-injected-late", ordering=Choice("cert-first", "verified"), ca_lag=Seconds(10))
def ca_injected_late(lab: Lab, ordering: str, ca_lag: float) -> None:
    """Every webhook pod is Ready, but the caBundle has not been injected into the webhook configuration yet."""
    lab.delay_ca_injection(ca_lag)
    webhook = lab.webhook()
    lab.install(webhook.objects, ordering)
    lab.settle(webhook, with_bundle=False)
    lab.apply(*lab.workload())


@scenario("ca-rotation", bundle=Choice("new-ca-only", "both-cas"), expected_seconds=100)
def ca_rotation(lab: Lab, bundle: str) -> None:
    """After a CA rotation, the caBundle changes immediately, but the pod's mounted Secret changes a minute later."""
    lab.install(lab.webhook().objects)
    lab.install(lab.workload(), "cert-first")
    lab.observe(LAST_SYNC_SECONDS)
    with lab.steady_requests(per_second=1):
        lab.renew_certificates(new_ca=True, keep_old_ca=bundle == "both-cas")
        lab.wait_until(
            lambda: "reloaded" in "".join(lab.webhook_logs()), "the new certificate to be served", poll=2, timeout=150
        )
        lab.wait_until_mutating(timeout=30)


@scenario(
    "certificate-read-once",
    server=Choice("reads-once", "reloads", "reads-once-pooled"),
    lifetime=Seconds(45, jitter=False),
    expected_seconds=80,
)
def certificate_read_once(lab: Lab, server: str, lifetime: float) -> None:
    """The certificate is renewed in time, but the server keeps serving the certificate that it loaded at startup."""
    webhook = lab.webhook(reloads_certificate=server == "reloads", keep_alive=server == "reads-once-pooled")
    webhook.certificate["spec"]["duration"] = f"{lifetime}s"
    lab.install(webhook.objects)
    lab.renew_certificates(valid_for=3600)
    lab.refresh_mounts()
    # Wait until 2 s after the first certificate has expired.
    lab.observe(lab.events("certificate-issued")[0].t + lifetime + 2 - lab.now)
    lab.set_deadline(30, from_now=True)
    lab.apply(*lab.workload())


@scenario("self-deadlock", selector=Choice("matches-itself", "excludes-itself"), expected_seconds=50)
def self_deadlock(lab: Lab, selector: str) -> None:
    """A webhook that intercepts its own pods installs successfully, but cannot recover from zero replicas."""
    webhook = lab.webhook()
    if selector == "matches-itself":
        del webhook.entry["namespaceSelector"], webhook.entry["objectSelector"]
    lab.install(webhook.objects)
    lab.install(lab.workload(), "cert-first")
    lab.scale(webhook.deployment, 0)
    lab.wait_for("pod-deleted", "webhook")
    lab.set_deadline(35, from_now=True)
    lab.scale(webhook.deployment, 1)


@scenario("rolling-restart", shutdown_delay=Seconds(0, 10), aggregator_routing=False)
def rolling_restart(lab: Lab, shutdown_delay: float) -> None:
    """Pods that exit immediately on SIGTERM still receive calls until kube-proxy has updated its rules."""
    # Only a call that is in flight when the pod exits is certain to fail. The latency of 1 s ensures that there is
    # always such a call, even on a busy node.
    webhook = lab.webhook(replicas=2, latency=1, shutdown_delay=shutdown_delay)
    lab.install(webhook.objects)
    lab.install(lab.workload(), "cert-first")
    with lab.steady_requests(per_second=40):
        lab.restart(webhook.deployment)
        lab.wait_for("pod-deleted", "webhook", count=2)


@scenario(
    "orphaned-configuration", uninstall=Choice("leaves-configuration", "configuration-first"), expected_seconds=50
)
def orphaned_configuration(lab: Lab, uninstall: str) -> None:
    """A webhook configuration outlives its server and blocks a finalizer's removal, so namespace deletion hangs."""
    webhook = lab.webhook(validating=True)
    del webhook.entry["objectSelector"]
    webhook.entry["rules"][0].update(resources=["configmaps"], operations=["UPDATE", "DELETE"])
    lab.install(webhook.objects, "cert-first")
    lab.settle(webhook)
    volume = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "volume", "finalizers": ["example.com/data"]},
    }
    lab.apply(volume)

    if uninstall == "configuration-first":
        lab.delete(webhook.configuration)
        lab.wait_until_gone(webhook.configuration)
    lab.delete(*webhook.server)
    lab.wait_for("pod-deleted", "webhook")
    lab.set_deadline(40, from_now=True)
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": lab.namespace}}
    lab.delete(namespace)
    lab.patch(volume, {"metadata": {"finalizers": None}})
    lab.wait_until_gone(namespace)


@scenario("hanging-webhook", design=Choice("hangs", "short-timeout", "answers"))
def hanging_webhook(lab: Lab, design: str) -> None:
    """With failurePolicy: Ignore, a hanging webhook still delays every request by its full timeoutSeconds."""
    latency, timeout = {"hangs": (60, 10), "short-timeout": (60, 3), "answers": (0, 10)}[design]
    webhook = lab.webhook(failure_policy="Ignore", latency=latency, timeout=timeout)
    lab.install(webhook.objects, "cert-first")
    lab.settle(webhook)
    lab.apply(*lab.workload())


INCIDENTS = (
    ready_too_early,
    ca_injected_late,
    ca_rotation,
    certificate_read_once,
    self_deadlock,
    rolling_restart,
    orphaned_configuration,
    hanging_webhook,
)
