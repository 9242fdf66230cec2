"""Reads an audit entry as something that a real program asked the API server for."""

from hookrace.core import events
from hookrace.core.kube import Object, dig


def asked(entry: Object, answered: float) -> events.Asked | None:
    """None for the many requests about one object that went well."""
    target, code = entry.get("objectRef"), dig(entry, "responseStatus", "code", default=0)
    pods = dig(entry, "user", "extra", "authentication.kubernetes.io/pod-name")
    if not target or not pods or (code < 400 and entry["verb"] not in ("list", "watch")):
        return None
    resource = "/".join(filter(None, (target.get("resource"), target.get("subresource"))))
    name, within = target.get("name", ""), target.get("namespace", "")
    what = " ".join(filter(None, (entry["verb"], resource, name, within and f"in {within}")))
    return events.Asked(
        t=answered,
        subject=f"Pod/{pods[0]}",
        namespace=entry["user"]["username"].split(":")[2],
        text=f"{pods[0]} asks to {what}" + (f", and gets {code}" if code >= 400 else ""),
        verb=entry["verb"],
        resource=resource,
        name=name,
        within=within,
        code=code,
    )
