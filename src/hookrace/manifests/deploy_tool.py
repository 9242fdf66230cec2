"""The properties of a deploy tool that code outside `installers` needs. Each tool's `tool.py` sets the values."""

from dataclasses import dataclass

from hookrace.core.kube import Object


@dataclass(frozen=True)
class DeployTool:
    """The tool that installs a document. The defaults describe a tool that applies objects in file order."""

    name: str = ""  # unique among the tools. Empty for an object that hookrace writes itself
    display_name: str = ""  # the tool's name in messages
    is_simulated_controller: bool = False  # the tool reconciles continuously, and hookrace simulates it
    installs_chart: bool = False  # the document is part of a Helm release, which the real Helm installs
    supports_lookup: bool = True  # a chart's `lookup` function sees the cluster
    generates_objects: bool = False  # the tool generates the objects from the user's files, as OLM does
    wave_annotation: str = ""  # the annotation that assigns an object to a sync wave, if the tool has waves
    # The name of the volume with the serving certificate that the tool mounts into webhook servers.
    certificate_volume: str = ""

    # The remaining fields are advice. Each names only this tool.
    # How to install objects in several steps, each of which waits for the step before it.
    ordering_advice: str = (
        "Run a separate `kubectl apply` for each step, and pass each later step to hookrace with --then."
    )
    # How to make the releases `{later}`, which this tool installs, wait for the release `{earlier}`.
    release_order_advice: str = "Install {later} only after the webhook server of {earlier} is Ready."
    # How to delete `{configuration}` before its webhook server.
    delete_first_advice: str = "Run `kubectl delete` on {configuration} before you delete the other objects."
    # How to keep a generated certificate and its CA across upgrades.
    keep_certificate_advice: str = (
        "Keep the certificate and its CA across upgrades: generate them only once, or let cert-manager issue them."
    )
    # Advice for a chart whose webhook refuses the chart's own objects. `{objects}` is filled in.
    chart_race_advice: str = ""
    # Advice for objects of a kind that the API server does not know, if the tool looks up all kinds first.
    unknown_kind_advice: str = ""
    ignore_drift_advice: str = ""  # advice on how to stop the tool from reverting a field that another writer sets

    def hooks_of(self, obj: Object) -> list[str]:
        """Return the lifecycle events at which the tool runs `obj` as a hook, under Helm's names for the events."""
        return []

    def wave_of(self, obj: Object) -> int | None:
        """Return the sync wave of `obj`, or None if the tool has no waves."""
        return None


# The pseudo-tool of a webhook configuration that a webhook server creates for itself at run time.
SELF_REGISTRATION_TOOL = DeployTool(name="server")
