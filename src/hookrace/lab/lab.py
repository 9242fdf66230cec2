"""The object that a scenario drives."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pydantic import ValidationError

from hookrace.core import labels, phases
from hookrace.core.errors import InputError
from hookrace.core.events import Action, model_of
from hookrace.core.kube import Object, ObjectRef, name_of
from hookrace.core.result import Event
from hookrace.core.scenario_spec.install_orderings import Ordering, Orderings
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.deadline import Deadline
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.scenario_errors import Skipped
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Reply, Writer
from hookrace.install import toy
from hookrace.install.subject import Subject
from hookrace.install.toy import ToyWebhook
from hookrace.lab.event_view import EventView
from hookrace.lab.install_verbs import InstallVerbs
from hookrace.lab.installed import Installed
from hookrace.lab.nodes import Node
from hookrace.lab.probing.steady_requests import steady_requests
from hookrace.lab.scenario_waits import ScenarioWaits
from hookrace.lab.sidecar import ApiServerSidecar, SidecarInjector
from hookrace.lab.toy_placeholders import placeholder_values
from hookrace.machine import pod_image
from hookrace.manifests.reading.placeholders import load_template
from hookrace.recording.mutation import Injection
from hookrace.recording.observer import Observer
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import Enforcer, StandIns
from hookrace.stand_ins.pki import Authority, IssuedCertificate

T = TypeVar("T")


class Lab:
    """Two fresh namespaces on a running cluster, and verbs to race things in them. All that happens is recorded.

    A wait ends the variant as `stuck` after its `timeout` in seconds or, without one, at the scenario's deadline.
    """

    def __init__(
        self,
        *,
        observer: Observer,
        connection: Connection,
        scope: LabScope,
        recorder: Recorder,
        deadline: Deadline,
        background: BackgroundTasks,
        waiter: Waiter,
        writer: Writer,
        object_waits: ObjectWaits,
        stand_ins: StandIns,
        scenario_waits: ScenarioWaits,
        install_verbs: InstallVerbs,
    ) -> None:
        self._observer = observer
        self._connection = connection
        self._scope = scope
        self._recorder = recorder
        self._deadline = deadline
        self._background = background
        self._waiter = waiter
        self._writer = writer
        self._object_waits = object_waits
        self._stand_ins = stand_ins
        self._scenario_waits = scenario_waits
        self._install_verbs = install_verbs
        self._event_view = EventView(scope, recorder)
        self._placeholders = placeholder_values(scope)
        self.namespace = scope.namespace
        self.webhook_namespace = scope.webhook_namespace
        self.image = pod_image.name()

    # Making objects. Nothing is applied.

    def webhook(
        self,
        *,
        failure_policy: str = "Fail",
        startup_delay: float = 0,
        latency: float = 0,
        timeout: int = 10,
        readiness: str = "tls",
        replicas: int = 1,
        shutdown_delay: float = 0,
        reloads_certificate: bool = True,
        keep_alive: bool = False,
        validating: bool = False,
    ) -> ToyWebhook:
        """Return the objects of a toy webhook for pods in `namespace` that carry the identity label."""
        return toy.webhook(
            self._placeholders,
            failure_policy=failure_policy,
            timeout=timeout,
            replicas=replicas,
            validating=validating,
            readiness=readiness,
            startup_delay=startup_delay,
            latency=latency,
            shutdown_delay=shutdown_delay,
            read_once=not reloads_certificate,
            keep_alive=keep_alive,
        )

    def workload(self, behaviour: str = "tolerant", *, name: str = "", labelled: bool = True) -> list[Object]:
        """Return the objects of a toy workload, with its Deployment last."""
        return toy.workload(self._placeholders, behaviour, name or behaviour, labelled=labelled)

    def pod(self, name: str = "pod") -> Object:
        """Return a bare pod that asks for the webhook's mutation."""
        return toy.pod(self._placeholders, name, self._recorder.injection.selector)

    def container(self, name: str, program: str, **flags: object) -> Object:
        """Return a container that runs one of the toy's programs, such as "webhook", with these flags."""
        return toy.container(name, program, **flags)

    def load(self, path: str | Path, **values: str) -> list[Object]:
        """Read a manifest, filling in ${namespace}, ${webhook_namespace}, ${image}, ${id} and any values given."""
        return load_template(Path(path), self._placeholders | {name: str(value) for name, value in values.items()})

    # Writing.

    def install(
        self, objects: Subject | Sequence[Object], ordering: str | Ordering | None = None, *, probing: bool = False
    ) -> Installed:
        """Apply a subject or a list of objects phase by phase, passing each phase's gate before the next.

        With no ordering, it returns once the webhook answers. An install of your own is then made by its own tool, as
        under `as-written`, unless it is already running on a reused cluster.
        With `probing`, the system's and bystanders' probes are sent whenever that tool has put configurations in force.
        """
        if isinstance(ordering, str):
            ordering = _parse_ordering(ordering)
        if isinstance(objects, Subject):
            return self._install_verbs.install_subject(objects, ordering, probing=probing)
        return self._install_verbs.install_objects(objects, ordering)

    def restore(self, subject: Subject) -> Installed:
        """Install a subject with its webhook configurations there before all else, as a restore may have them."""
        return self._install_verbs.restore(subject)

    def install_halfway(self, subject: Subject) -> Installed:
        """Install a subject of your own until its tool is stopped at the first configuration. It can be uninstalled."""
        return self._install_verbs.install_halfway(subject)

    def start_workload(self, subject: Subject, behaviour: str = "tolerant", *, until_admitted: bool = False) -> None:
        """Write the subject's workload. Refused writes are tried again each second. `behaviour` is the toy's."""
        self._install_verbs.start_workload(subject, behaviour, until_admitted=until_admitted)

    def apply(self, *objects: Object) -> None:
        """Apply the objects in turn. A write that a webhook refuses is repeated each second, on the record."""
        self._stand_ins.exempt_pods(objects)
        self._deadline.start_at_write()
        for obj in objects:
            self._writer.apply(obj)

    def patch(self, obj: Object, changes: Object, *, subresource: str = "") -> None:
        """Merge changes into the live object, trying again like `apply`."""
        self._writer.patch(obj, changes, subresource=subresource)

    def delete(self, *objects: Object) -> None:
        """Delete the objects, trying again like `apply`. `wait_until_gone` waits until they are gone."""
        for obj in objects:
            self._writer.delete(obj)

    def scale(self, deployment: Object, replicas: int) -> None:
        """Set the number of replicas, trying again like `apply`."""
        self._writer.scale(deployment, replicas)

    def restart(self, deployment: Object) -> None:
        """Begin a rolling restart, as `kubectl rollout restart` does."""
        self._writer.restart(deployment)

    def try_write(self, label: str, obj: Object, changes: Object | None = None, *, subresource: str = "") -> bool:
        """Create the object, or merge `changes` into it, once. The outcome's `writes` has it under the label."""
        self._stand_ins.exempt_pods([obj])
        self._deadline.start_at_write()
        return self._writer.try_write(label, obj, changes, subresource)

    def write_as(self, manager: str, obj: Object, *, update: bool = False) -> Reply:
        """Write once as another field manager: by server-side apply without force, or with `update` by a PUT."""
        self._stand_ins.exempt_pods([obj])
        api, owned = self._connection.api, self._writer.prepare_once_served(obj)
        write = partial(api.update, owned) if update else partial(api.apply, owned, force=False)
        return self._writer.reply_to(partial(write, manager=manager))

    def dry_run(self, obj: Object) -> Reply:
        """Ask what creating the object would give. It is on the timeline, but does not count towards the verdict."""
        sent = self._scope.owned(obj) if name_of(obj) else obj  # a review may have no metadata
        return self._writer.reply_to(partial(self._connection.uncounted_api.create, sent, dry_run=True))

    # Certificates.

    def delay_certificates(self, seconds: float, *, and_until: Callable[[], bool] = lambda: True) -> None:
        """Have the stand-in issuer write each Secret this long after its Certificate appears."""
        self._stand_ins.delay_certificates(seconds, until=and_until)

    def delay_ca_injection(self, seconds: float) -> None:
        """Have the stand-in issuer fill in each caBundle this long after it could."""
        self._stand_ins.delay_injection(seconds)

    def renew_certificates(
        self, *, new_ca: bool = False, keep_old_ca: bool = False, valid_for: float | None = None
    ) -> None:
        """Issue every Certificate again. Bundles hold the signing CA alone, unless `keep_old_ca`."""
        text = f"certificates are renewed under {'a new' if new_ca else 'the same'} CA"
        self._recorder.open_phase(phases.RENEW, text, lane="certificate")
        self._stand_ins.renew_certificates(new_ca=new_ca, keep_old_ca=keep_old_ca, seconds=valid_for)

    def refresh_mounts(self) -> None:
        """Make the kubelet renew the webhook pods' Secret files now, and not at its next sync in 60 to 90 s."""
        text = "the webhook's pods are annotated, so that the kubelet refreshes their mounts"
        self._recorder.add(Action(text=text))
        self._writer.touch(self._webhook_pods())

    def issue_certificate(self, dns_names: Sequence[str] = (), addresses: Sequence[str] = ()) -> IssuedCertificate:
        """Return a serving certificate from a new CA, for a server that does not get its own from a Secret."""
        authority = Authority()
        return IssuedCertificate(*authority.issue(dns_names, addresses), authority.pem)

    # Pressure and faults.

    def steady_requests(self, per_second: float = 10) -> AbstractContextManager[None]:
        """Send dry-run pod creates for as long as the `with` block lasts. The outcome's `requests` counts them."""
        send = partial(self._connection.api.create, self.pod("request"), dry_run=True)
        return steady_requests(self._recorder, self._waiter, self._background, send, per_second)

    def start_enforcer(self) -> Enforcer:
        """Run the stand-in for AKS's admissions enforcer on this variant's webhook configurations."""
        return self._stand_ins.start_enforcer()

    def start_controller(self, reconcile: Callable[[], object], *, pause: float = 0) -> None:
        """Call `reconcile` in the background after each observed change, and at least once a second."""
        self._background.start_scenario_controller(reconcile, pause)

    @property
    def nodes(self) -> list[Node]:
        """The control plane's node, and then the workers. Only for a scenario with `exclusive=True`."""
        if not self._scope.exclusive:
            raise InputError("lab.nodes would disturb other variants. Declare the scenario with exclusive=True.")
        cluster = self._connection.cluster
        return [Node(cluster, self._waiter, name) for name in cluster.record.nodes]

    def add_api_server_sidecar(
        self, container: Object, files: Mapping[str, bytes], *, native: bool = False
    ) -> ApiServerSidecar:
        """Restart the API server with a container beside it, which finds `files` in /sidecar. Needs `exclusive`."""
        injector = SidecarInjector(self._connection, self._recorder, self._deadline, self._waiter, self.nodes[0])
        return injector.inject(container, files, native=native)

    # Waiting.

    def wait_until(
        self, condition: Callable[[], T | None], what: str, *, poll: float | None = None, timeout: float | None = None
    ) -> T:
        """Return the condition's first true value. It is tested after each observed change, or every `poll` seconds."""
        return self._waiter.wait(condition, timeout, what=what, reason="condition", poll=poll)

    def wait_for(self, kind: str, lane: str = "", *, count: int = 1, timeout: float | None = None) -> None:
        """Wait until the timeline has this many events of a kind."""
        what = f"{kind} ({count} times)" if count > 1 else kind
        self._waiter.wait(
            lambda: len(self._event_view.recorded(kind, lane)) >= count, timeout, what=what, reason="event"
        )

    def wait_ready(self, *objects: Object, timeout: float | None = None) -> None:
        """Wait for each rollout to finish, each Certificate to be Ready, and so on. Other kinds pass at once."""
        for obj in objects:
            self._scenario_waits.wait_until_ready(obj, timeout)

    def wait_in_force(self, configuration: Object, *, with_bundle: bool = False, timeout: float | None = None) -> None:
        """Wait until the API server acts on a configuration; if asked, only after its CA bundle was injected."""
        self._scenario_waits.wait_until_in_force(configuration, timeout, with_bundle=with_bundle)

    def wait_for_endpoints(self, service: Object, count: int = 1, *, timeout: float | None = None) -> None:
        """Wait until a Service has at least this many ready endpoints; or none, if `count` is 0."""
        self._object_waits.wait_for_endpoints(service, count, timeout)

    def settle(self, webhook: ToyWebhook, *, with_bundle: bool = True) -> None:
        """Wait out the moment after an install, until the API server knows the endpoints and the configuration."""
        self.wait_for_endpoints(webhook.service)
        self.wait_in_force(webhook.configuration, with_bundle=with_bundle)

    def wait_until_mutating(self, *, timeout: float | None = None) -> None:
        """Wait until a dry-run pod comes back mutated: the only proof that the whole path works."""
        self._scenario_waits.wait_until_mutating(timeout)

    def wait_until_gone(self, *objects: Object, timeout: float | None = None) -> None:
        """Wait until the objects no longer exist."""
        for obj in objects:
            self._object_waits.wait_until_gone(obj, timeout=timeout)

    def wait_for_rollouts(self, *, timeout: float | None = None) -> None:
        """Wait for every refused write and every rollout. The runner does this when the scenario returns."""
        self._scenario_waits.wait_for_rollouts(timeout)

    def observe(self, seconds: float) -> None:
        """Let time pass, to show that something does not happen. To wait for something to happen, use a wait."""
        self._waiter.sleep(seconds)

    # Reading.

    @property
    def now(self) -> float:
        """Seconds on the timeline's clock."""
        return self._deadline.elapsed

    def get(self, obj: Object) -> Object | None:
        """Return the live object of that kind and name, or None."""
        return self._writer.get(obj)

    def events(self, kind: str, lane: str = "") -> list[Event]:
        """Return the events of a kind that the timeline holds so far."""
        return self._event_view.as_public(self._event_view.recorded(kind, lane))

    def webhook_logs(self) -> list[str]:
        """Return the log of each running webhook container."""
        pods = self._webhook_pods()
        for pod in pods:
            self._observer.keep_logs(self._recorder, pod)
        refs = set(map(ObjectRef.of, pods))
        return [log for (ref, _), log in list(self._recorder.logs.items()) if ref in refs]

    # Setting the terms of the run.

    def set_deadline(self, seconds: float, *, from_now: bool = False, overtime: float = 0) -> None:
        """Allow this long from the install's first write. Past that the variant is stuck, but gets `overtime`."""
        self._deadline.set(round(seconds + (self.now if from_now else 0), 1), overtime)

    def expect_injection(self, name: str, selector: Mapping[str, str] | None = None) -> None:
        """Expect your webhook to give pods with these labels a variable, container, volume or label of this name."""
        self._recorder.injection = Injection(name, dict(selector or {labels.IDENTITY: "true"}))

    def phase(self, name: str) -> AbstractContextManager[None]:
        """Name the part of the timeline that the `with` block covers, so that rules can ask for its events."""
        return self._recorder.phase(name)

    def declare_racy(self, why: str) -> None:
        """Say that chance decides this variant's verdict. Reports then point to --repeat for its rate."""
        self.record("racy", why)

    def record(self, kind: str, text: str, **fields: Any) -> None:
        """Put something that the scenario did or found on the timeline, such as an "action"."""
        try:
            self._recorder.add(model_of(kind)(text=text, **fields))
        except ValidationError as error:
            problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
            raise InputError(f"this is no event of the kind {kind}: {problems}") from None

    def skip(self, why: str) -> NoReturn:
        """End the variant, because it can test nothing with this subject. Reports show it as skipped."""
        raise Skipped(why)

    def _webhook_pods(self) -> list[Object]:
        return [pod for pod in self._recorder.every("Pod") if self._recorder.lane_of(pod) == "webhook"]


def _parse_ordering(text: str) -> Ordering:
    orderings = Orderings()
    try:
        return orderings.argument(orderings.parse(text))
    except ValueError:
        raise InputError(f"there is no ordering {text!r}. Accepted: {orderings.accepted}.") from None
