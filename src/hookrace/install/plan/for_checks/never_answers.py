"""The wording of a failing probe, for `never-answers`."""

from hookrace.install.plan.model import FailingProbe, MisspeltProbePort, WrongProbeScheme


def explain_probe(probe: FailingProbe) -> tuple[str, str, str]:
    """Return the problem, the advice and the assumption."""
    name, port = probe.name, probe.port
    if isinstance(probe, WrongProbeScheme):
        return (
            f"Its {name} does not use {probe.served_scheme}, which port {port} must speak.",
            f"Set the {name}'s scheme to {probe.served_scheme}, or point it at another port.",
            f"the server speaks only {probe.served_scheme} on port {port}",
        )
    assert isinstance(probe, MisspeltProbePort)
    intended = probe.intended_port
    return (
        f"Its {name} dials port {port}, which nothing else in the input names. The container has port {intended}.",
        f"Set the {name}'s port to {intended}. If the server does listen on {port}, declare that containerPort.",
        f"the server does not listen on port {port}",
    )
