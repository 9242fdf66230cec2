"""`Install`: the one type that describes what is under test."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hookrace.core.config import Topic, replay_flags
from hookrace.core.error_classifier import classify_error
from hookrace.core.kube import CONFIGURATION_KINDS, Object, name_of
from hookrace.install.app_plan import AppPlan
from hookrace.install.inputs import NO_MANIFEST, InstallInputs
from hookrace.install.plan import Plan, Server
from hookrace.install.probes import ProbePlan
from hookrace.install.user_images import RealImage
from hookrace.installers.batches import Batch, batches_in
from hookrace.installers.helm.quoted_values import default_values_of
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.manifest import Document, Manifest, Webhook
from hookrace.manifests.renaming import Renaming
from hookrace.privacy import HIDDEN, PrivateValues

ALL_RELEASES = ""  # pass this instead of a release name to select every release


@dataclass(frozen=True, eq=False, repr=False)
class Install:
    """The releases under test, their objects, and everything needed to install, exercise and upgrade them.

    `loading.load_install` creates an install. Installs are immutable, and compare by identity.
    """

    documents: Sequence[Document]  # the objects to apply, after any overrides and renaming
    webhooks: Sequence[Webhook]  # admission and conversion webhooks, before any overrides and renaming
    plan: Plan  # the webhook servers, and the stand-ins for programs whose images do not run
    probe_plan: ProbePlan  # the dry-run requests that exercise the webhooks
    test_app: AppPlan = field(default_factory=AppPlan)  # the test app that scenarios deploy beside the install
    samples: Sequence[Object] = ()  # the user's own examples of the install's custom kinds
    input_manifest: Manifest = NO_MANIFEST  # the objects in the user's input
    manifest: Manifest = NO_MANIFEST  # `input_manifest`, plus the webhook configurations that real servers registered
    notes: list[str] = field(default_factory=list)
    inputs: InstallInputs = field(default_factory=InstallInputs)
    # The install that an upgrade starts from, by the name of the upgraded release.
    earlier_installs: Mapping[str, "Install"] = field(default_factory=dict)
    renaming: Renaming = field(default_factory=Renaming)  # the name prefix of a copy that shares a cluster
    copied_from: "Install | None" = None  # if this is a copy with overrides or new names, the install that was copied

    def __repr__(self) -> str:
        return f"Install({self.name})"

    @property
    def name(self) -> str:
        """The paths and flags that name the install, without the values of --helm-set."""
        flags = replay_flags(self.inputs.config, Topic.INSTALL, conceal=lambda _: HIDDEN)
        return shlex.join([*self.paths, *flags])

    @property
    def paths(self) -> Sequence[str]:
        """The paths of the releases, as the user gave them."""
        return self.inputs.paths

    @property
    def releases(self) -> list[ReleaseSpec]:
        """The releases, in install order."""
        return [release.spec for release in self.inputs.releases]

    @property
    def is_earlier_version(self) -> bool:
        """True if this is the install that an upgrade starts from."""
        return self.inputs.is_earlier_version

    @property
    def real_images(self) -> list[RealImage]:
        """The user's images that run instead of stand-ins, and that the nodes must therefore load."""
        return self.inputs.images.to_load

    @property
    def servers(self) -> Sequence[Server]:
        """The workloads that serve the webhooks."""
        return self.plan.servers

    @property
    def without_overrides(self) -> "Install":
        """The install as it was loaded. All copies with overrides or new names return the same object."""
        return self.copied_from or self

    def has_earlier_version(self, release: str = ALL_RELEASES) -> bool:
        """Return True if --from gives an earlier version of the release."""
        return release in self.earlier_installs

    def before_upgrade(self, release: str = ALL_RELEASES) -> "Install":
        """Return the install before the release is upgraded, or this install if --from gives no earlier version."""
        return self.earlier_installs.get(release, self.without_overrides)

    def webhook(self, key: str) -> Webhook:
        """Return the admission or conversion webhook that has this key."""
        return next(webhook for webhook in self.webhooks if webhook.key == key)

    def webhooks_named_in(self, error: str) -> set[str]:
        """Return the keys of the webhooks that an API error's text names. Several webhooks may share a name."""
        classified = classify_error(self.renaming.without_prefix(error))
        return {webhook.key for webhook in self.webhooks if webhook.is_named_in(classified)}

    @cached_property
    def batches(self) -> list[Batch]:
        """The documents in install order, grouped into the batches that a deploy tool applies at one time."""
        return batches_in(self.documents, self.releases)

    @property
    def prerequisites(self) -> list[Object]:
        """The objects that hookrace creates before the install. They are not under test."""
        return [*self.plan.prerequisite_objects, *self.probe_plan.setup_objects]

    @property
    def input_documents(self) -> list[Document]:
        """The documents from the user's input, excluding the objects that only a real server creates."""
        return [document for document in self.documents if document.has_a_version_in_the_input]

    @property
    def configurations(self) -> list[Object]:
        """The webhook configurations that a first install applies."""
        return [
            document.obj
            for document in self.input_documents
            if document.obj["kind"] in CONFIGURATION_KINDS and document.is_in_first_install
        ]

    @property
    def objects(self) -> list[Object]:
        """Every object that may be written to the cluster or sent in a dry run."""
        objects = [*self.prerequisites, *self.test_app.setup_objects, *(document.obj for document in self.documents)]
        for probe in (
            *self.probe_plan.probes,
            *self.probe_plan.conversion_samples,
            *self.test_app.writes,
            *self.test_app.dry_run_probes,
        ):
            objects += [probe.obj, *probe.alternative_objects]
        return objects

    @cached_property
    def private_values(self) -> PrivateValues:
        """The secret values in the input and in its earlier version, which reports must redact."""
        documents = [*self.input_manifest.documents, *self.inputs.test_app_files.documents]
        files = {document.file for document in self.input_manifest.documents}
        values = PrivateValues.of_objects([*(document.obj for document in documents), *self.input_manifest.samples])
        values |= PrivateValues.of_data([], public=[self.name, *(str(Path(file).absolute()) for file in files)])
        names = [*map(name_of, self.plan.prerequisite_objects), *(release.name for release in self.inputs.left_out)]
        values |= PrivateValues.of_data([], public=names)
        if self.inputs.tree:
            values |= self.inputs.tree.substituted_secrets
        for release in self.releases:
            values |= release.helm.private_values | release.build.private_values
        return values | self.before_upgrade().private_values if self.has_earlier_version() else values

    @cached_property
    def chart_defaults(self) -> PrivateValues:
        """The charts' default values, for redaction.

        If a template fails on a cluster, Helm's error may quote a default value that appears in no rendered object.
        """
        values = PrivateValues()
        for chart in {*self.input_manifest.charts, *self.before_upgrade().input_manifest.charts}:
            values |= default_values_of(Path(chart))
        return values
