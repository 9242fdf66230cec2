"""A probe is a test request to the API server. It has nothing to do with the kubelet's probes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hookrace.core.events import Audience
from hookrace.core.kube import Object, group_of, name_of


class UserInfo(NamedTuple):
    """Who a request comes from, as a webhook sees it."""

    username: str
    groups: tuple[str, ...]


@dataclass(frozen=True)
class Probe:
    """One dry-run request. With a subresource, `obj` is the parent object, which must exist first."""

    label: str  # Describes the request to the user. It is unique in a ProbePlan.
    operation: str
    obj: Object
    subresource: str
    audience: Audience  # Who sends such requests on a real cluster, and is therefore affected if they fail.
    target_webhook_keys: Sequence[str]  # The keys of the webhooks that the request should reach.
    alternative_objects: Sequence[Object] = ()  # Other forms of `obj`, to try if the API server rejects it as invalid.
    is_from_user: bool = False  # True if the user wrote the object, so the API server should accept it unchanged.
    impersonated_user: UserInfo | None = None  # The user to impersonate.
    resource: str = ""  # The resource name as it appears in a webhook's rules, such as "pods".

    @property
    def kind(self) -> tuple[str, str]:
        """Return the object's API group and kind."""
        return group_of(self.obj), self.obj["kind"]

    @property
    def is_creation(self) -> bool:
        """Return True for a plain CREATE, the only request that can be sent before anything exists."""
        return (self.operation, self.subresource) == ("CREATE", "")

    @property
    def needs_existing_object(self) -> bool:
        """Return True if `obj` must really be created before the request can be sent."""
        always_exists = self.obj["kind"] == "Namespace" and name_of(self.obj) == "kube-system"
        return not self.is_creation and not always_exists


class Obstacle(NamedTuple):
    """Why no probe reaches a webhook."""

    why: str  # The reason, as a clause for a message.
    fix: str  # What the user can do about it.
    matches_nothing: bool = False  # True if no request could reach the webhook, on any cluster.
    corrected_rules: list[Object] | None = None  # The corrected rules, if the intended rules can be inferred.


@dataclass(frozen=True)
class ProbePlan:
    """The probes for an install."""

    setup_objects: Sequence[Object]  # The Namespaces and CRDs that the probes need.
    probes: Sequence[Probe]
    obstacle_by_webhook: Mapping[str, Obstacle]  # Webhook key -> why no probe reaches the webhook.
    # Objects for testing conversion webhooks: one for each served version of each converted kind.
    conversion_samples: Sequence[Probe] = ()
