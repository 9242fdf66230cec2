"""What hookrace did to the user's install, and how much of it was tested."""

from pydantic import BaseModel, Field


class WebhookCoverage(BaseModel):
    """Whether a check got the API server to call one webhook."""

    key: str = Field(default="", description="Unique in an install, which a name is not.")
    name: str
    configuration: str
    profile: str = ""
    exercised: bool
    detail: str = Field(description="The proof that it was called, or why no probe reached it.")

    @property
    def title(self) -> str:
        return f"{self.name} ({self.configuration}{self.profile and f', in the profile {self.profile}'})"


class Check(BaseModel):
    """What `hookrace check` did to the manifests."""

    inputs: list[str] = []
    situations: list[str] = Field(default=[], description="All that a whole check has, whether they ran or not.")
    stand_ins: list[str] = Field(default=[], description="The servers whose real programs did not run.")
    substitutions: list[str] = []
    webhooks: list[WebhookCoverage] = []
    notes: list[str] = []
    not_tried: dict[str, str] = Field(
        default={}, description="The kinds and fields that no object could be made for, each with why."
    )
    accepted_keys: list[str] = Field(default=[], description="The keys that the settings accept.")
    unmatched: list[str] = Field(default=[], description="The keys of accepted findings that were not found again.")
    diff: str = Field(default="", description="The fixes as changes to the source, for `git apply`.")
    diff_folder: str = Field(default="", description="Where to apply it, if not in the folder where the check ran.")
    kustomize_patch: str = Field(
        default="", description="As YAML, the patches of charts, and those that the diff lacks."
    )


class InstallReport(BaseModel):
    """What was done to a user's install so that scenarios could run on it."""

    name: str
    substitutions: list[str] = []
    notes: list[str] = Field(default=[], description="What could not be varied or tested, and why.")
