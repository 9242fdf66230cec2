"""The properties of a deploy tool that code outside `installers` may ask about. Each tool's folder declares its own."""

from dataclasses import dataclass

from hookrace.core.kube import Object


@dataclass(frozen=True)
class DeployTool:
    """What installs a document. The defaults describe a tool that applies objects in the order of their files."""

    name: str = ""  # unique among the tools. Empty for an object that hookrace writes itself
    display_name: str = ""  # as messages name the program
    is_simulated_controller: bool = False  # it reconciles continuously, and hookrace runs a stand-in for it
    installs_chart: bool = False  # the document is part of a Helm release, which the real Helm installs
    supports_lookup: bool = True  # a chart's `lookup` function sees the cluster
    generates_objects: bool = False  # the document is derived from the user's files, and is not written in them
    wave_annotation: str = ""  # the annotation that assigns an object to a sync wave, if the tool has waves
    certificate_volume: str = ""  # the volume in which the tool mounts a serving certificate of its own into a server
    ordering_advice: str = "Give each later step with --then."
    chart_race_advice: str = ""  # for a chart whose webhook refuses the chart's own `{objects}`
    ignore_drift_advice: str = ""  # how to make the tool leave a field to another writer

    def hooks_of(self, obj: Object) -> list[str]:
        """Return the lifecycle events at which the tool runs `obj` as a hook, under Helm's names for the events."""
        return []

    def wave_of(self, obj: Object) -> int | None:
        """Return the sync wave of `obj`, or None if the tool has no waves."""
        return None


# Takes the place of a tool for a configuration that a webhook server creates for itself.
REGISTERED_BY_SERVER = DeployTool(name="server")
