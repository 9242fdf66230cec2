"""OLD interface."""

from hookrace.core.kube import Object
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.missing.placeholder_objects import placeholders_for


def prerequisites(draft: Draft, workloads: list[Object], _last: list[Object]) -> list[Object]:
    placeholders = placeholders_for(draft.manifest, workloads)
    draft.substitutions += placeholders.substitutions
    return list(placeholders.objects)
