"""Decides whether a user could plausibly have written an object that a tightened CRD schema rejects.

hookrace generates the rejected objects itself, just outside the new limits. If the new schema only rules out values
that never made sense, such as a negative number of replicas, the upgrade affects no user.
"""

import json

from hookrace.checks.framework.evidence import Evidence
from hookrace.core.events import SchemaRejectsEarlierObject
from hookrace.manifests.plausible_values import has_plausible_value


def is_plausible(evidence: Evidence, rejection: SchemaRejectsEarlierObject) -> bool:
    """Return False only if the rejected value is one that a user is unlikely to write."""
    old_crd, new_crd = (
        next(
            (crd.obj for crd in manifest.of_kind("CustomResourceDefinition") if crd.ref.name == rejection.ref.name), {}
        )
        for manifest in (evidence.earlier_manifest, evidence.manifest)
    )
    was_update_rejected = rejection.update  # A field that became immutable affects every user of the field.
    return was_update_rejected or has_plausible_value(json.loads(rejection.obj), rejection.field, old_crd, new_crd)
