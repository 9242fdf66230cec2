"""What hookrace did to the user's install, and how much of it was tested."""

from collections.abc import Iterable

from pydantic import BaseModel, Field

# What `Outcome.skipped` says of a situation that only --dry-run kept from running.
DRY_RUN_SKIP_REASON = "this is a dry run"


class WebhookCoverage(BaseModel):
    """Whether a check got the API server to call one webhook."""

    key: str = Field(default="", description="Identifies the webhook within an install, where names may repeat.")
    name: str
    configuration: str  # the webhook configuration or CRD that declares the webhook
    profile: str = ""
    exercised: bool  # True if the API server called the webhook
    detail: str = Field(description="The evidence that the webhook was called, or why no test request reached it.")

    @property
    def title(self) -> str:
        return f"{self.name} ({self.configuration}{self.profile and f', in the profile {self.profile}'})"


class DryRun(BaseModel):
    """What a check would install. Each entry is a line of text."""

    releases: list[str] = []
    webhooks: list[str] = []


class Check(BaseModel):
    """What `hookrace check` tested, what it substituted, and the fixes that it suggests."""

    inputs: list[str] = []  # the paths that were checked
    situations: list[str] = Field(
        default=[],
        description="All the situations of the complete check, including any that this run or shard did not execute.",
    )
    pass_messages: dict[str, str] = Field(
        default={}, description="For each situation, what it has shown if it ran and has no finding."
    )
    real_servers: list[str] = Field(default=[], description="The webhook servers that ran their real images.")
    stand_ins: list[str] = Field(
        default=[],
        description="The webhook servers that were replaced by a stand-in, so their real images did not run.",
    )
    substitutions: list[str] = []  # a sentence for each thing that hookrace replaced or supplied
    webhooks: list[WebhookCoverage] = []
    notes: list[str] = []
    not_tried: dict[str, str] = Field(
        default={},
        description="The kinds, fields and webhook configurations that hookrace could not test, each with the reason.",
    )
    not_tried_details: list[str] = Field(
        default=[], description="Sentences about the entries of `not_tried`, with the error or with what to do."
    )
    left_out: dict[str, str] = Field(
        default={}, description="The releases that were not installed, by their names, each with the reason."
    )
    dry_run: DryRun | None = Field(default=None, description="Set if --dry-run was given, so no cluster was started.")
    accepted_keys: list[str] = Field(default=[], description="The keys that the settings accept.")
    unmatched: list[str] = Field(default=[], description="The keys of accepted findings that were not found again.")
    diff: str = Field(default="", description="The fixes as changes to the source, for `git apply`.")
    diff_folder: str = Field(
        default="", description="The folder in which to apply the diff, if not the folder where the check ran."
    )
    kustomize_patch: str = Field(
        default="",
        description="Patches as YAML: the fixes for Helm charts, and the fixes that the diff does not include.",
    )


class InstallReport(BaseModel):
    """What was done to a user's install so that scenarios could run on it."""

    name: str
    substitutions: list[str] = []
    notes: list[str] = Field(default=[], description="What could not be varied or tested, and why.")


def describe_left_out_releases(names_and_reasons: Iterable[tuple[str, str]]) -> list[str]:
    """Return a line for each reason."""
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in names_and_reasons:
        names_by_reason.setdefault(reason, []).append(name)
    return [f"Left out, because {reason}: {', '.join(names)}" for reason, names in names_by_reason.items()]
