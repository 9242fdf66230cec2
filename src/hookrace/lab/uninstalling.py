"""Has the user's own tool remove the install, and looks at what is left."""

import time
from collections.abc import Iterator, Sequence

from hookrace.cluster.api import Refused, is_call_failure
from hookrace.core import events
from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe, dig, name_of, namespace_of, reference
from hookrace.driver.state import OutOfTime
from hookrace.installers.installer import Tool, refused_deletion
from hookrace.lab.crd_finalizer_nudger import Reminder
from hookrace.lab.deployed import Deployed
from hookrace.lab.idle_namespaces import waits_only_for_its_controller
from hookrace.lab.orphans import look_for_orphans
from hookrace.lab.parts import Parts
from hookrace.manifests.kinds import INITIAL_NAMESPACES
from hookrace.manifests.manifest import Document, Manifest

# The tool has given up, so only what it has deleted already can still go.
_AFTER_A_FAILURE_SECONDS = 10


class Uninstall:
    def __init__(self, parts: Parts, deployed: Deployed, timeout: float) -> None:
        self._parts, self._state, self._deployed, self._timeout = parts, parts.state, deployed, timeout
        self._install = deployed.install

    def run(self) -> None:
        focus = self._deployed.focus
        self._state.record(events.Action(text=f"{focus or 'the install'} is removed", verb="uninstall", release=focus))
        self._state.control(Reminder(self._state, self._parts.writer), pause=1)
        for tool in _latest_first(self._deployed.in_focus):
            tool.uninstall(self._timeout)
        if any(each.verb == "uninstall" for each in self._state.recorder.of(events.ReleaseFailed)):
            self._timeout = min(self._timeout, _AFTER_A_FAILURE_SECONDS)
        removed = self._deployed.removed
        owners = {
            (each.obj["kind"], self._state.without_prefix(name_of(each.obj)))
            for each in removed
            if not namespace_of(each.obj)
        }
        owned = [
            each
            for each in self._install.documents
            if (dig(each.origin.owner, "kind"), dig(each.origin.owner, "name")) in owners
        ]
        self._wait_until_gone([*removed, *owned])

    def look_at_what_is_left(self) -> None:
        """Write and list, and then delete the namespaces."""
        state, install, deployed = self._state, self._install, self._deployed
        for server in install.servers:
            if not server.added and not state.api.find(server.workload):
                deployed.servers.wait_until_gone(server.workload, "uninstall", self._timeout)
        look_for_orphans(self._parts, deployed, deployed.why_kept)
        used = {namespace_of(each) for each in install.objects} | {
            name_of(each) for each in install.prerequisites if each["kind"] == "Namespace"
        }
        if not self._can_hold_up_a_namespace():
            used &= {_home_of(each.obj) for each in install.documents}
        used -= {each.namespace for each in install.servers if each.added}
        used -= {_home_of(each.obj) for each in _of_the_others(deployed)}
        ours = [
            each
            for each in sorted(used)
            if state.without_prefix(each) not in INITIAL_NAMESPACES and each in state.recorder.namespaces
        ]
        namespaces = [Document(reference("v1", "Namespace", each), "", 0) for each in ours]
        deployed.direct.delete([each.obj for each in namespaces], self._timeout)
        self._wait_until_gone(namespaces)

    def _can_hold_up_a_namespace(self) -> bool:
        """One that only the probes use. Kubernetes takes 5 s to delete even an empty one."""
        recorder = self._state.recorder
        kinds = [
            each.obj
            for each in self._install.documents
            if each.obj["kind"] in ("CustomResourceDefinition", "APIService")
        ]
        has_programs = bool(self._install.images)
        return has_programs or bool(recorder.every(*CONFIGURATION_KINDS)) or any(map(recorder.latest, kinds))

    def delete_what_is_kept(self) -> None:
        why_kept = self._deployed.why_kept
        kept = [each for each in self._install.documents if each.ref in why_kept and each.obj["kind"] != "Namespace"]
        self._deployed.direct.delete([each.obj for each in kept], self._timeout)
        self._wait_until_gone(kept)

    def _wait_until_gone(self, documents: Sequence[Document]) -> None:
        """A busy cluster is slow to remove many objects, so the time runs out only while none of them goes."""
        left = list(documents)

        def one_went() -> bool:
            before = len(left)
            left[:] = filter(self._is_there, left)
            return len(left) < before

        try:
            while left:
                self._state.wait(one_went, "all that was deleted to go", "uninstall", timeout=self._timeout, poll=0.25)
        except OutOfTime:
            for each, live in self._remaining(left):
                self._note_if_stalled(live)
                # Only its controller knows that a conversion webhook keeps it from listing what it must delete.
                for condition in dig(live, "status", "conditions", default=[]):
                    if is_call_failure(message := str(dig(condition, "message"))):
                        self._state.record(refused_deletion(each.obj, message))
                text = f"{describe(each.obj)} is still there"
                self._state.record(
                    events.LeftBehind(text=text, bad=True, file=each.file, line=each.line, **events.about(each.obj))
                )
            raise

    def _note_if_stalled(self, live: Object) -> None:
        recorder, began = self._state.recorder, time.time() - self._timeout
        meanwhile = [each for each in recorder.of(events.Admission) if each.t > began]
        if waits_only_for_its_controller(live, recorder.every("Pod"), meanwhile):
            text = f"the namespace controller does not get to {describe(live)}, which nothing holds up"
            self._state.record(events.NodeStalled(t=began, lane="cluster", text=text, seconds=self._timeout))

    def _is_there(self, document: Document) -> bool:
        """The watch is asked first, as a large CRD takes the API server a tenth of a second to read."""
        return bool(self._state.recorder.latest(document.obj) or list(self._remaining([document])))

    def _remaining(self, documents: Sequence[Document]) -> Iterator[tuple[Document, Object]]:
        for document in documents:
            try:
                live = self._state.api.find(document.obj)
            except Refused:  # it cannot be read without its conversion webhook
                live = document.obj
            if live:
                yield document, live


def takes_others_with_it(removed: Deployed) -> bool:
    """Whether the other releases have an object in a namespace, or of a kind, that goes with the one in focus."""
    gone = removed.removed
    homes = {name_of(each.obj) for each in gone if each.obj["kind"] == "Namespace"}
    kinds = Manifest(gone, []).crds
    return any(each.origin.again for each in removed.install.documents) or any(
        each.ref.namespace in homes or each.ref[:2] in kinds for each in _of_the_others(removed)
    )


def _of_the_others(deployed: Deployed) -> list[Document]:
    return [each for tool in deployed.tools if tool not in deployed.in_focus for each in tool.batch.documents]


def _home_of(obj: Object) -> str:
    return name_of(obj) if obj["kind"] == "Namespace" else namespace_of(obj)


def _latest_first(tools: Sequence[Tool]) -> list[Tool]:
    releases = [each.batch.release.name for each in tools]
    return sorted(tools, key=lambda each: (-releases.index(each.batch.release.name), -each.batch.stage))
