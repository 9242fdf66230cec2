"""The real Helm, on the user's own chart."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hookrace.cluster.api import is_call_failure
from hookrace.core import events, labels
from hookrace.core.errors import NotInstallable
from hookrace.core.kube import (
    CONFIGURATION_KINDS,
    Object,
    annotations_of,
    describe,
    group_of,
    labels_of,
    name_of,
    reference,
)
from hookrace.driver import namespaces
from hookrace.installers.apply_errors import Refusal, in_brief, reason_for, refusals_in
from hookrace.installers.apply_status import rejection_of
from hookrace.installers.helm import interruption
from hookrace.installers.helm.rendering import DEFAULT_RELEASE
from hookrace.installers.installer import Tool
from hookrace.installers.kubectl.kubectl_installer import Forcing, Kubectl
from hookrace.machine import helm_binary, scratch, shell
from hookrace.manifests.conversion_bundles import has_placeholder_bundle
from hookrace.manifests.kinds import plural_of
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.reading import own_output

_RETRY_SECONDS = 8
# A refused pod is tried again after about 1, 2, 5, 10 and 20 s.
_HOOK_POD_SECONDS = 25
_HOOK_EXITS = 3
_CHART_FILE = "apiVersion: v2\nname: rendered\nversion: 0.1.0\n"
_MEETS_A_LEFTOVER = re.compile(r"already exists|invalid ownership metadata|name that is still in use")


class _HookFails(Exception):
    """Helm would wait out its timeout."""


class Helm(Tool):
    field_manager = "helm"
    _command = "helm install"  # as a finding names it
    _last_try: float | None = None
    _refused_tries = 0
    _is_restoring = False
    _has_given_up = False  # the user's tool has, so any further try is hookrace's own

    def install(self, timeout: float) -> None:
        context = self._context
        self._make_its_namespaces()
        context.ledger.went_in(self.batch.documents)
        context.waits.backlog.put(self.batch.documents[0].obj, lambda: self._try_to_install(timeout))
        context.waits.in_force(*(each.obj for each in self.configurations if self._state.api.find(each.obj)))

    def install_halfway(self, timeout: float) -> None:
        self._make_its_namespaces()
        self._install(*interruption.flags(labels.NO_CONFIGURATIONS), timeout=timeout)

    def _make_its_namespaces(self) -> None:
        context = self._context
        for name in (name_of(each.obj) for each in self.batch.documents if each.obj["kind"] == "Namespace"):
            bare = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            if name == self._namespace or self._state.api.find(bare):  # Helm takes over only what it made
                namespaces.create(self._state.api, context.writer.as_given(self._marked(bare)))

    def _install(self, *flags: str, timeout: float) -> str:
        is_there = self._state.api.find(reference("v1", "Namespace", self._namespace))
        with self._chart_to_install() as chart:
            return self._helm("install", *chart, *flags, *([] if is_there else ["--create-namespace"]), timeout=timeout)

    def restore_configurations(self, timeout: float) -> None:
        self._is_restoring = True
        for each in self.configurations:
            self._state.api.apply(self._context.writer.as_given(self._marked(each.obj)), manager=self.field_manager)

    def upgrade(self, earlier: Sequence[Tool], timeout: float) -> list[Refusal]:
        if not self._follows(earlier):
            plain = replace(self.batch, documents=[each for each in self.batch.documents if not each.hooks])
            return Kubectl(plain, self._context).upgrade(
                earlier, timeout
            )  # Helm takes over nothing that it did not install
        with self._chart() as chart:
            return self._with_the_rest(self._helm("upgrade", *chart, timeout=timeout), timeout)

    def upgrade_halfway(self, earlier: Sequence[Tool], timeout: float) -> list[Refusal]:
        if not any(each.is_a_last_hook for each in self.batch.documents) or not self._follows(earlier):
            return self.upgrade(earlier, timeout)
        configurations = [each for each in self.batch.documents if each.obj["kind"] in CONFIGURATION_KINDS]
        # No webhook is asked about a configuration.
        more = [labels.NO_CONFIGURATIONS] if all(each.is_a_last_hook for each in configurations) else []
        with interruption.last_hooks_refused(self._state), self._chart() as chart:
            said = self._helm("upgrade", *chart, *interruption.flags(labels.NO_LAST_HOOKS, *more), timeout=timeout)
        return [] if labels.INTERRUPTED in said else self._with_the_rest(said, timeout)

    def roll_back(self, timeout: float) -> list[Refusal]:
        return refusals_in(self._helm("rollback", timeout=timeout), self.batch.documents)

    def uninstall(self, timeout: float) -> None:
        if said := self._helm("uninstall", "--ignore-not-found", timeout=timeout):
            job = self._context.failing_job(1)
            error = f"its hook {describe(job.document.obj)} fails: {job.error}" if job else in_brief(said)
            text = f"helm uninstall fails: {error}"
            self._state.record(events.ReleaseFailed(text=text, bad=True, verb="uninstall", error=error))

    def would_refuse(self, timeout: float) -> list[Refusal]:
        plain = [each.with_obj(each.obj) for each in self.batch.documents if not each.hooks and not each.origin.in_crds]
        return Forcing(replace(self.batch, documents=plain), self._context).would_refuse(timeout)

    def why_kept(self, document: Document) -> str:
        if document.origin.in_crds or document.hooks:
            return "Helm does not remove " + ("what is in crds/" if document.origin.in_crds else "a hook")
        is_kept = annotations_of(document.obj).get("helm.sh/resource-policy") == "keep"
        return "it has helm.sh/resource-policy: keep" if is_kept else ""

    @property
    def _name(self) -> str:
        name, number = self.batch.release.helm.release or DEFAULT_RELEASE, self.batch.number
        return f"{name[:48]}x{number + 1}" if number else name

    @property
    def _namespace(self) -> str:
        return self.batch.release.namespace if self._state.exclusive else self._state.namespace

    def _follows(self, earlier: Sequence[Tool]) -> bool:
        return any(isinstance(each, Helm) and each._name == self._name for each in earlier)

    def _marked(self, obj: Object) -> Object:
        owner = {"meta.helm.sh/release-name": self._name, "meta.helm.sh/release-namespace": self._namespace}
        marks = {
            "labels": labels_of(obj) | {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": annotations_of(obj) | owner,
        }
        return obj | {"metadata": obj["metadata"] | marks}

    def _try_to_install(self, timeout: float) -> bool:
        """A release that a webhook refused is installed again until it goes in, so that the rest can be tested."""
        state, again = self._state, self._last_try is not None
        if self._last_try and time.monotonic() - self._last_try < _RETRY_SECONDS:
            return False
        seen, flags = len(state.recorder.observed), ["--replace"] if again else []
        said = self._install(*flags, timeout=timeout)
        if not again and self._outran_its_crds(said):
            said = self._install("--replace", timeout=timeout)
        self._last_try = time.monotonic()
        if not said:
            return True
        error, job = (
            in_brief(said),
            self._context.failing_job(1) if re.search("(?i)hook|job", said.replace("webhook", "")) else None,
        )
        refusals = [
            each for each in state.recorder.of(events.Admission, seen) if each.result == "refused" and not each.dry_run
        ]
        if is_call_failure(error):
            self._record_refused(refusals, error)
        if not job and (refusals or is_call_failure(error) or again):
            return False
        was_removed = any(each.verb == "uninstall" for each in state.recorder.of(events.Action))
        if was_removed and (state.recorder.of(events.ReleaseUp) or _MEETS_A_LEFTOVER.search(error)):
            state.record(
                events.ReleaseFailed(text=f"the second install fails: {error}", bad=True, verb="install", error=error)
            )
            raise state.give_up("Helm cannot install the release again", "uninstall", None)
        for each in [job] if job else self._with_what_is_not_in(said, timeout):
            state.record(rejection_of(*each, by="its own container" if job else "the API server"))
        raise NotInstallable(f"Helm cannot install the chart: {error}. Correct it and run it again.")

    def _record_refused(self, refusals: Sequence[events.Admission], error: str) -> None:
        named, documents = {(each.resource, each.name) for each in refusals}, self.batch.documents
        refused = [each for each in documents if (plural_of(each.obj["kind"]), name_of(each.obj)) in named]
        release = Document(reference("", "Release", self._name), documents[0].file, 0, origin=documents[0].origin)
        self._refused_tries += 1
        self._has_given_up |= not self._would_retry(error)
        for document in refused or [release]:
            self._context.ledger.refused(document, error)
            if self._has_given_up:
                self._context.ledger.tool_failed(self._command, document, error)

    def _would_retry(self, error: str) -> bool:
        """Whether the user's tool has a retry left that could get past this failed webhook call."""
        return False

    @property
    def _waits_for_crds(self) -> bool:
        return False

    def _outran_its_crds(self, said: str) -> bool:
        """True if Helm used a kind before the API server served the chart's own CRD. The kinds are served by then.

        Without --wait, Helm 4 does not wait for a CRD to be established (helm/helm#32671).
        """
        if reason_for(said) != "kind-not-served":
            return False
        refusal, *_ = refusals_in(said, self.batch.documents)
        obj, crds = refusal.document.obj, Manifest(self.batch.documents, []).crds
        crd = crds.get((group_of(obj), obj["kind"]))
        if (
            not crd
            or has_placeholder_bundle(crd)
            or not self._context.writer.is_defined(obj["apiVersion"], obj["kind"])
        ):
            return False
        for used in (document.obj for document in self.batch.documents):
            if (group_of(used), used["kind"]) in crds:
                self._context.writer.wait_until_served(used["apiVersion"], used["kind"])
        if not self._waits_for_crds:
            self._context.ledger.tool_failed(self._command, *refusal)
        return True

    def _with_what_is_not_in(self, said: str, timeout: float) -> list[Refusal]:
        """A dry run over an object that Helm has just created would test an upgrade, and not the install."""
        named = refusals_in(said, self.batch.documents)
        others = self._with_the_rest(said, timeout)[len(named) :]
        return [*named, *(refusal for refusal in others if not self._state.api.find(refusal.document.obj))]

    def _with_the_rest(self, said: str, timeout: float) -> list[Refusal]:
        """Helm stops at a refusal, so a dry run asks about the rest. Or one refusal would hide the next."""
        if not (named := refusals_in(said, self.batch.documents)):
            return []
        done = {each.document.ref for each in named}
        return [*named, *(each for each in self.would_refuse(timeout) if each.document.ref not in done)]

    @contextmanager
    def _chart_to_install(self) -> Iterator[list[str]]:
        """hookrace's own retries use the render that failed. A new render could generate another CA each time."""
        with scratch.folder() as folder:
            if self._has_given_up and (rendered := self._stored_render(folder)):
                pack_text(rendered, folder / "chart")
                yield [str(folder / "chart")]
                return
        with self._chart(already_rendered=self._is_restoring) as chart:
            yield chart

    def _stored_render(self, home: Path) -> str:
        """Empty if Helm failed before it stored the release."""
        env = helm_binary.environment(home, self._state.cluster.record.kubeconfig)
        binary, release = (
            helm_binary.find(self.batch.release.helm.binary),
            [self._name, f"--namespace={self._namespace}"],
        )
        try:
            return "\n".join(shell.run([binary, "get", part, *release], env=env) for part in ("manifest", "hooks"))
        except shell.Failed:
            return ""

    @contextmanager
    def _chart(self, *, already_rendered: bool = False) -> Iterator[list[str]]:
        """Its path, and the user's values. A backup is `already_rendered`: a new render could generate another CA."""
        objects = [self._context.writer.as_given(each.obj) for each in self.batch.documents]
        with scratch.folder() as folder:
            if (chart := self.batch.chart) and not already_rendered:
                yield [str(own_output.without_output(chart, folder)), *self.batch.release.helm.value_flags()]
            else:
                pack(self.batch.documents, objects, folder)
                yield [str(folder)]

    def _flags_for(self, verb: str) -> list[str]:
        return []

    def _while_it_runs(self, verb: str) -> None:
        self._state.check()

    def _helm(self, verb: str, *arguments: str, timeout: float) -> str:
        """All that it said, if it failed."""
        state, seen = self._state, len(self._state.recorder.observed)
        state.record(events.Action(text=f"helm {verb} {self._name}"))

        def meanwhile() -> None:
            self._while_it_runs(verb)
            if job := self._context.failing_job(_HOOK_EXITS):
                raise _HookFails(
                    f'Error: the hook {job.document.obj["kind"]} "{name_of(job.document.obj)}" fails: {job.error}'
                )
            refused = [
                each
                for each in state.recorder.of(events.Admission, seen)
                if each.creates_a_pod and each.result == "refused"
            ]
            is_up_to_others = any(each.lane == "webhook" for each in state.recorder.of(events.PodCreated, seen))
            if refused and not is_up_to_others and time.time() - refused[0].t > _HOOK_POD_SECONDS:
                raise _HookFails(f"Error: a hook's pod is refused: {refused[-1].error}")

        flags = [f"--namespace={self._namespace}", f"--timeout={timeout:.0f}s"]  # which is for each hook
        flags += self._flags_for(verb)
        try:
            failure = self._run(
                [helm_binary.find(self.batch.release.helm.binary), verb, self._name, *arguments, *flags],
                4 * timeout,
                meanwhile,
            )
        except _HookFails as why:
            return str(why)
        return (failure.errors or "it gave no reason") if failure else ""


def pack_text(rendered: str, chart: Path) -> None:
    """A chart that renders to this text."""
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text(_CHART_FILE)
    (chart / "rendered.txt").write_text(rendered, encoding="utf-8")
    (chart / "templates/all.yaml").write_text('{{ .Files.Get "rendered.txt" }}\n')


def pack(documents: Sequence[Document], objects: Sequence[Object], chart: Path) -> None:
    """A chart of rendered documents, where there is none of the user's. Helm still heeds their hooks."""
    for folder in ("crds", "objects", "templates"):
        (chart / folder).mkdir()
    (chart / "Chart.yaml").write_text(_CHART_FILE)
    for at, (document, obj) in enumerate(zip(documents, objects, strict=True)):
        file = f"{'crds' if document.origin.in_crds else 'objects'}/{at:05}.json"
        (chart / file).write_text(json.dumps(obj, ensure_ascii=False), encoding="utf-8")
        if not document.origin.in_crds:  # so that no text of the user's is run as a template again
            (chart / f"templates/{at:05}.yaml").write_text(f'{{{{ .Files.Get "{file}" }}}}\n')
