"""A stand-in for Argo CD's sync, written from its docs and its source. docs/platforms.md names them."""

import itertools
import time
from collections.abc import Sequence
from typing import NamedTuple

from hookrace.core import events
from hookrace.core.kube import (
    CONFIGURATION_KINDS,
    Object,
    annotations_of,
    describe,
    dig,
    group_of,
    has_condition,
    name_of,
    namespace_of,
)
from hookrace.installers.apply_errors import Refusal
from hookrace.installers.argocd import sync_annotations
from hookrace.installers.batches import is_too_large
from hookrace.installers.gitops.sync_loop import POLL_SECONDS, Steps, Syncing, stalls
from hookrace.manifests.manifest import Document
from hookrace.recording.object_events import ROLLOUT_KINDS, is_rolled_out

# Any other kind comes after these, and goes by its name alone. That holds for webhook configurations too.
_KINDS = (
    *("Namespace", "NetworkPolicy", "ResourceQuota", "LimitRange", "PodDisruptionBudget", "ServiceAccount", "Secret"),
    *("ConfigMap", "StorageClass", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition"),
    *("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Service", "DaemonSet", "Pod"),
    *("ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler", "StatefulSet", "Job", "CronJob"),
    *("IngressClass", "Ingress", "APIService"),
)
_PHASES = {"PreSync": "pre-install", "Sync": "sync", "PostSync": "post-install"}
_SYNC = list(_PHASES).index("Sync")
_WAVE_DELAY_SECONDS = 2
_OTHERS_SECONDS = 30


class Wave(NamedTuple):
    phase: int
    number: int

    def __str__(self) -> str:
        return f"wave {self.number}" + ("" if self.phase == _SYNC else f" of {list(_PHASES)[self.phase]}")


def waves_of(documents: Sequence[Document]) -> dict[Wave, list[Document]]:
    """In order. A Namespace or a CRD moves ahead of the first object that needs it."""
    tasks = [
        (Wave(phase, sync_annotations.wave_of(each.obj)), each)
        for each in documents
        for phase, hook in enumerate(_PHASES.values())
        if hook in (each.hooks or ["sync"])
    ]
    tasks.sort(key=lambda task: (task[0], _rank(task[1].obj), name_of(task[1].obj)))
    for task in [task for task in tasks if task[1].obj["kind"] in ("Namespace", "CustomResourceDefinition")]:
        at = next(at for at, (_, each) in enumerate(tasks) if each is task[1] or _needs(each.obj, task[1].obj))
        wave = tasks[at][0]
        tasks.remove(task)
        tasks.insert(at, (wave, task[1]))
    return {wave: [each for _, each in group] for wave, group in itertools.groupby(tasks, lambda task: task[0])}


def prunes_of(dropped: Sequence[Document], last: int, *, all_last: bool) -> dict[Wave, list[Document]]:
    """What came last goes first, so their waves are mirrored."""
    numbers = sorted({sync_annotations.wave_of(each.obj) for each in dropped})
    mirrored, prunes = dict(zip(numbers, reversed(numbers), strict=True)), dict[Wave, list[Document]]()
    for each in dropped:
        is_last = all_last or "PruneLast=true" in sync_annotations.options_of(each.obj)
        number = max(0, last, *numbers) + 1 if is_last else mirrored[sync_annotations.wave_of(each.obj)]
        prunes.setdefault(Wave(_SYNC, number), []).append(each)
    return prunes


def is_healthy(document: Document, live: Object | None) -> bool:
    """Claims and Ingresses count as healthy, since their controllers are not here."""
    kind = document.obj["kind"]
    if kind == "Job":
        return live is None or has_condition(live, "Complete")  # one with a time to live may be gone already
    if kind in ROLLOUT_KINDS:
        return live is not None and is_rolled_out(live)
    if kind == "Pod" and dig(live, "spec", "restartPolicy") != "Always":
        return bool(dig(live, "status", "phase") == "Succeeded")
    if kind == "Pod" or (group_of(document.obj) == "cert-manager.io" and kind.endswith(("Certificate", "Issuer"))):
        return has_condition(live or {}, "Ready")
    return kind != "CustomResourceDefinition" or has_condition(live or {}, "Established")


class ArgoCd(Syncing):
    program = "Argo CD"
    field_manager = "argocd-controller"

    def apply(self, documents: Sequence[Document], timeout: float, *more: str) -> list[Refusal]:
        given = {each.ref: each for each in documents}
        if "RespectIgnoreDifferences=true" in self.batch.release.sync.options:
            documents = [self._keeping_what_is_ignored(each) for each in documents]
        flags = [f"--field-manager={self.field_manager}", "--validate=warn", *more]
        return [
            Refusal(given[refusal.document.ref], refusal.error)
            for command, group in itertools.groupby(documents, self._command_for)
            for refusal in self._kubectl([*command, *flags], list(group), timeout)
        ]

    def uninstall(self, timeout: float) -> None:
        self._record("deletes")
        for _ in self._deletion(timeout):
            self._state.sleep(POLL_SECONDS)

    def why_kept(self, document: Document) -> str:
        if document.obj["kind"] == "CustomResourceDefinition":
            return "Argo CD deletes no CRD"
        is_kept = annotations_of(document.obj).get("helm.sh/resource-policy") == "keep"
        return "it is marked to be kept" if is_kept or self._has(document, "Delete=false") else ""

    @property
    def _retry_seconds(self) -> float:
        return self.batch.release.sync.retry_seconds

    def _is_pruned(self, document: Document) -> bool:
        is_spared = document.obj["kind"] == "CustomResourceDefinition" or self._has(document, "Prune=false")
        return super()._is_pruned(document) and not is_spared

    def _in_order(self, documents: Sequence[Document]) -> list[Document]:
        return list({each.ref: each for wave in waves_of(documents).values() for each in wave}.values())

    def _has(self, document: Document, option: str) -> bool:
        own = sync_annotations.options_of(document.obj)
        return option in own or (
            option in self.batch.release.sync.options and option.replace("=true", "=false") not in own
        )

    def _command_for(self, document: Document) -> list[str]:
        force = ["--force"] if self._has(document, "Force=true") else []
        if self._has(document, "Replace=true"):
            return ["replace", *force] if self._live(document) else ["create"]
        is_left_open = not self.batch.release.sync.is_declared and is_too_large(document)
        if self._has(document, "ServerSideApply=true") or is_left_open:
            return ["apply", "--server-side", "--force-conflicts"]
        return ["apply", *force]

    def _sync(self, documents: Sequence[Document], dropped: Sequence[Document], timeout: float) -> Steps:
        waves = waves_of(documents)
        last = max((each.number for each in waves if each.phase == _SYNC), default=0)
        prunes = prunes_of(dropped, last, all_last="PruneLast=true" in self.batch.release.sync.options)
        order = sorted(waves.keys() | prunes.keys())
        for wave in order:
            members = waves.get(wave, [])
            self._state.record(events.PhaseStarted(text=f"{wave} begins"))
            self._delete_at_once(prunes.get(wave, []), timeout)
            yield from self._apply_wave(members, str(wave), timeout)
            if wave != order[-1] or any(each.hooks for each in members):
                if any(each.obj["kind"] in CONFIGURATION_KINDS for each in members):
                    self._context.while_it_races()
                yield from self._until(lambda: False, _WAVE_DELAY_SECONDS)
                yield from self._wait_until_healthy(members, str(wave), timeout)
                yield from self._remove(prunes.get(wave, []), timeout)
        hooks = [each for each in self._in_order(documents) if each.hooks]
        yield from self._remove(
            [each for each in hooks if "HookSucceeded" in sync_annotations.delete_policies_of(each.obj)], 0
        )

    def _apply_wave(self, members: Sequence[Document], where: str, timeout: float) -> Steps:
        def is_made_anew(hook: Document) -> bool:
            has_a_generated_name = hook.raw is None
            return has_a_generated_name or "BeforeHookCreation" in sync_annotations.delete_policies_of(hook.obj)

        yield from self._remove([each for each in members if each.hooks and is_made_anew(each)], timeout)
        yield from self._until_none_is_refused(lambda each: self._write(each, timeout), members, where, timeout)

    def _wait_until_healthy(self, members: Sequence[Document], where: str, timeout: float) -> Steps:
        began = time.time()
        for each in (each for each in members if each.ref not in self._context.ledger.left_out):
            while not is_healthy(each, live := self._live(each)):
                if job := self._context.failing_job(1 if has_condition(live or {}, "Failed") else 3):
                    raise stalls(self._state, self.program, where, job.document, f"it fails: {job.error}")
                if time.time() - began > _OTHERS_SECONDS and self._only_lacks_its_surroundings(each):
                    text = f"{describe(each.obj)} runs but is not healthy here, so {where} did not wait for it"
                    self._state.record(events.NotTried(text=text, what=describe(each.obj), why="never healthy"))
                    break
                if self._is_hopeless(began, timeout):
                    raise stalls(self._state, self.program, where, each, "it does not get healthy")
                yield

    def _only_lacks_its_surroundings(self, document: Document) -> bool:
        """A real program that serves no webhook may need what a sealed cluster does not have."""
        if document.obj["kind"] not in ROLLOUT_KINDS or self._context.is_server(document.obj):
            return False
        return any(dig(pod, "status", "phase") == "Running" for pod in self._context.waits.pods_of(document.obj))

    def _deletion(self, timeout: float) -> Steps:
        yield from self._run_hooks("pre-delete", timeout)
        removed = [each for each in self.removed if each.is_installed]
        for number in sorted({sync_annotations.wave_of(each.obj) for each in removed}, reverse=True):
            wave = [each for each in removed if sync_annotations.wave_of(each.obj) == number]
            self._delete_at_once(wave, timeout)
            if not (yield from self._remove(wave, timeout)):
                return
        yield from self._run_hooks("post-delete", timeout)
        yield from self._remove([each for each in self.removed if each.hooks], 0)

    def _delete_at_once(self, documents: Sequence[Document], timeout: float) -> None:
        """Argo CD deletes them in parallel, and again if refused. So their own configurations cannot be in the way."""
        self._delete(sorted(documents, key=lambda each: each.obj["kind"] not in CONFIGURATION_KINDS), timeout)

    def _run_hooks(self, event: str, timeout: float) -> Steps:
        hooks = sorted((each for each in self.batch.documents if event in each.hooks), key=lambda each: _rank(each.obj))
        yield from self._apply_wave(hooks, f"its {event} hooks", timeout)
        yield from self._wait_until_healthy(hooks, f"its {event} hooks", timeout)


def _rank(obj: Object) -> int:
    return _KINDS.index(obj["kind"]) if obj["kind"] in _KINDS else len(_KINDS)


def _needs(obj: Object, other: Object) -> bool:
    if other["kind"] == "Namespace":
        return namespace_of(obj) == name_of(other)
    return (group_of(obj), obj["kind"]) == (dig(other, "spec", "group"), dig(other, "spec", "names", "kind"))
