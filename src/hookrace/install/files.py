"""A user's files, read once for all the variants, with the arguments that named them."""

import copy
import operator
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, describe
from hookrace.install.arguments import Arguments
from hookrace.install.installable import Installable
from hookrace.install.loading import Loaded, Loader, joined
from hookrace.install.plan import Overrides, plan_for
from hookrace.install.plan.image_matching import images_in
from hookrace.install.probes import build_probes
from hookrace.install.probes.probe_namespaces import PLAIN
from hookrace.install.probes.samples import Samples, samples_for
from hookrace.install.reader import read_any_manifests, require_a_webhook
from hookrace.install.real_images import RealImages
from hookrace.install.runtime_webhooks import may_register, with_live
from hookrace.install.shared_cluster.renaming import why_not_shared
from hookrace.install.unstarted_servers import Parked, parked_servers
from hookrace.install.workload import Workload, plan_workload
from hookrace.installers.batches import too_large_to_apply
from hookrace.installers.helm.quoted_values import default_values_of
from hookrace.installers.releases import Input
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.strategic_merge import patch_for_webhook, patched
from hookrace.privacy import PrivateValues

EVERY_RELEASE = ""


class Files:
    def __init__(self, arguments: Arguments) -> None:
        self.arguments, given = arguments, arguments.inputs
        self.paths = [path for each in given for path in each.paths]
        self.name = shlex.join([*self.paths, *arguments.flags()])
        self.is_earlier = False  # it is what --from names
        self._loader = loader = Loader(given)
        self._loaded: Sequence[Loaded] = loader.current
        self._patches: Sequence[Object] = ()  # fixes that are being tried
        self._live: Sequence[Object] | None = None
        self._require_a_webhook(crds_suffice=bool(loader.earlier))
        self._probe_files = read_any_manifests(arguments.probes, arguments.common.namespace)
        self._workload = read_any_manifests([] if arguments.workload is None else [arguments.workload], PLAIN)
        if arguments.workload is not None and not self._workload.documents:
            raise InputError(
                f"--workload {arguments.workload} holds no Kubernetes object. Give a file with your Deployment."
            )
        self._images, self._real = RealImages(arguments, self.releases), dict[str, str]()
        self._plan()
        self._before: dict[str, Files] = {}
        # Each earlier one is a copy of this one, and must not get earlier ones of its own.
        before = {name: self._with_earlier(name) for name in loader.earlier}
        if before and EVERY_RELEASE not in before:
            only, *others = before.values()
            before[EVERY_RELEASE] = self._with_earlier(*loader.earlier) if others else only
        self._before = before

    @property
    def releases(self) -> list[Input]:
        return [each.release for each in self._loaded]

    def before(self, release: str = EVERY_RELEASE) -> "Files":
        """With that release at its earlier one. Itself, if none is given."""
        return self._before.get(release, self)

    @property
    def must_be_asked(self) -> bool:
        """Whether its real servers may register webhooks, and have not yet been run to see which."""
        return self._live is None and any(
            not each.release.registered
            and self._real.keys() & images_in(each.manifest).keys()
            and may_register(each.manifest)
            for each in self._loaded
        )

    def having_registered(self, live: Sequence[Object] | None, asked: Callable[["Files"], "Files"]) -> "Files":
        """A copy that has what its servers registered, with probes for that. `asked` does that for an earlier one."""
        answers = {each: asked(each) for each in dict.fromkeys(self._before.values())}
        if live is None and all(old is new for old, new in answers.items()):
            return self
        return self._copy(_live=live, _before={name: answers[each] for name, each in self._before.items()})

    def installable(self, overrides: Overrides) -> Installable:
        if overrides not in self._planned:
            self._planned[overrides] = self._installable(overrides, self.without_overrides.workload)
        return self._planned[overrides]

    def with_patches(self, patches: Sequence[Object]) -> "Files":
        return self._copy(_patches=patches) if patches else self

    def read_again(self, moved: Callable[[Input], Input]) -> "Files":
        """From other sources. The earlier releases stay as they were."""
        again = {id(each): self._loader.again(moved(each.release)) for each in self._loaded}

        def with_those(files: Files, **changes: object) -> Files:
            return files._copy(_loaded=[again.get(id(each), each) for each in files._loaded], **changes)

        earlier = {each: with_those(each) for each in dict.fromkeys(self._before.values())}
        return with_those(self, _before={name: earlier[each] for name, each in self._before.items()})

    def as_an_upgrade(self, kubeconfig: Path | None, release: str = EVERY_RELEASE) -> "Files":
        """With its charts rendered again, as its tool would for an upgrade on that cluster."""
        loaded = [
            self._loader.as_an_upgrade(each, kubeconfig) if release in (EVERY_RELEASE, each.release.name) else each
            for each in self._loaded
        ]
        return self._copy(_loaded=loaded) if any(map(operator.is_not, loaded, self._loaded)) else self

    @cached_property
    def for_a_replay(self) -> tuple[list[str], list[str]]:
        return self.arguments.for_a_replay(self._loader.stdin)

    @cached_property
    def private_values(self) -> PrivateValues:
        objects = [*(each.obj for each in (*self.shipped.documents, *self._workload.documents)), *self.shipped.samples]
        paths = [str(Path(file).absolute()) for file in {document.file for document in self.shipped.documents}]
        values = PrivateValues.of_objects(objects) | PrivateValues.of_data([], public=[self.name, *paths])
        for each in self.releases:
            values |= each.helm.private_values | each.build.private_values
        return values if self.before() is self else values | self.before().private_values

    @cached_property
    def chart_defaults(self) -> PrivateValues:
        """Helm may quote one that is in no object, if a template fails only on a cluster."""
        charts = {*self.shipped.charts, *self.before().shipped.charts}
        return reduce(operator.or_, (default_values_of(Path(chart)) for chart in charts), PrivateValues())

    @cached_property
    def why_not_shared(self) -> str | None:
        earlier = self.before()
        return why_not_shared(self.without_overrides) or (None if earlier is self else earlier.why_not_shared)

    @property
    def extra_documents(self) -> list[Document]:
        """Those of --probe and --workload."""
        return [*self._probe_files.documents, *self._workload.documents]

    @property
    def parked_servers(self) -> list[Parked]:
        return parked_servers(self.manifest, self.without_overrides.servers, self._real)

    def samples(self, release: str = EVERY_RELEASE) -> Samples:
        """What is stored before that release is upgraded."""
        if release not in self._samples:
            manifests = (self.before(release).manifest, self.manifest)
            self._samples[release] = samples_for(
                *(each.of_releases(release) if release else each for each in manifests)
            )
        return self._samples[release]

    def rebuilt_servers(self, release: str = EVERY_RELEASE) -> frozenset[str]:
        """Those whose pods differ from the earlier release's, and so may serve other things than those did."""
        before, after = (
            {each.key: each.digest for each in files.without_overrides.servers}
            for files in (self.before(release), self)
        )
        return frozenset(key for key in before | after if before.get(key) != after.get(key))

    @cached_property
    def _samples(self) -> dict[str, Samples]:
        return {}

    def _copy(self, **changes: object) -> "Files":
        files = copy.copy(self)
        for name in (name for name, each in vars(Files).items() if isinstance(each, cached_property)):
            vars(files).pop(name, None)
        vars(files).update(changes)
        files._plan()
        return files

    def _with_earlier(self, *names: str) -> "Files":
        loaded = [
            self._loader.earlier[each.release.name] if each.release.name in names else each for each in self._loaded
        ]
        try:
            earlier = copy.copy(self)
            earlier._loaded = loaded
            earlier._require_a_webhook(crds_suffice=True)
            return earlier._copy(is_earlier=True, _workload=Manifest([], []))
        except InputError as error:
            raise self._loader.of_the_earlier(error) from None

    def _require_a_webhook(self, *, crds_suffice: bool) -> None:
        manifest, arguments = joined(self._loaded), self.arguments
        runs_for_real = arguments.pull or arguments.common.images or any(each.images for each in self.releases)
        if not (runs_for_real and manifest.documents) and not (crds_suffice and manifest.crds):
            require_a_webhook(manifest, [path for each in self.releases for path in each.paths] or self.paths)

    def _plan(self) -> None:
        manifest = joined(self._loaded)
        manifest = patched(manifest, self._patches) if self._patches else manifest
        samples = [*(each.obj for each in self._probe_files.documents), *manifest.samples]
        self.shipped = replace(manifest, samples=samples)
        running = Manifest([*manifest.documents, *self._workload.documents], manifest.webhooks)
        self._real = self._images.of_an_earlier(running, self._real) if self.is_earlier else self._images.of(running)
        self.manifest = self.shipped if self._live is None else with_live(self.shipped, self._live, self._real)
        workload = [each.obj for each in self._workload.documents]
        self._probes = build_probes(self.manifest, self._probe_files.documents, workload)
        self.without_overrides = self._installable(Overrides(), None)
        self._planned = {Overrides(): self.without_overrides}
        sources = (self.manifest, self._workload, self._probe_files, self._images, self._loader)
        self.notes = list(
            dict.fromkeys(note for each in (*sources, self.without_overrides.plan) for note in each.notes)
        )
        if large := too_large_to_apply(self.manifest.documents):
            self.notes.append(f"{describe(large.obj)} is too large for `kubectl apply`, so it runs with --server-side.")

    def _installable(self, overrides: Overrides, workload: Workload | None) -> Installable:
        manifest = self.manifest
        if policy := overrides.failure_policy:
            changed = [each for each in manifest.webhooks if not each.configuration.origin.live]
            manifest = patched(manifest, [patch_for_webhook(each, {"failurePolicy": policy}) for each in changed])
        plan = plan_for(manifest, self._real, overrides)
        present = [*plan.supplies, *self._probes.setup, *(each.obj for each in manifest.documents)]
        return Installable(
            documents=manifest.documents,
            webhooks=self.manifest.every_webhook,
            plan=plan,
            probes=self._probes,
            workload=workload or plan_workload(self.manifest, present, self._probes, self._workload.documents),
            images=self._images.to_load(self._real),
            releases=self.releases,
            samples=manifest.samples,
        )
