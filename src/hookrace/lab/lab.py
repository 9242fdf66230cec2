"""`Lab`, the object through which a scenario acts on a cluster."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pydantic import ValidationError

from hookrace.core import labels, phases
from hookrace.core.errors import InputError
from hookrace.core.events import Action, class_of_kind
from hookrace.core.kube import Object, ObjectRef, name_of
from hookrace.core.result import Event
from hookrace.core.scenario_spec.install_orderings import Ordering, Orderings
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.deadline import Deadline
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.scenario_errors import ScenarioSkipped
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Reply, Writer
from hookrace.install import toy
from hookrace.install.subject import Subject
from hookrace.install.toy import ToyWebhook
from hookrace.lab.event_view import EventView
from hookrace.lab.install_actions import InstallActions
from hookrace.lab.installed import Installed
from hookrace.lab.nodes import Node
from hookrace.lab.probing.steady_requests import steady_requests
from hookrace.lab.scenario_waits import ScenarioWaits
from hookrace.lab.sidecar import ApiServerSidecar, SidecarInjector
from hookrace.lab.toy_placeholders import placeholder_values
from hookrace.machine import pod_image
from hookrace.manifests.reading.placeholders import load_template
from hookrace.recording.mutation import ExpectedInjection
from hookrace.recording.observer import Observer
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import Enforcer, StandIns
from hookrace.stand_ins.pki import Authority, IssuedCertificate

T = TypeVar("T")


class Lab:
    """Gives a scenario two new namespaces on a running cluster, and methods to act on them. All events are recorded.

    A wait that fails ends the run with the verdict `stuck`. A wait fails after its `timeout` in seconds or, if it has
    no timeout, at the scenario's deadline.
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
        install_actions: InstallActions,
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
        self._install_actions = install_actions
        self._event_view = EventView(scope, recorder)
        self._placeholders = placeholder_values(scope)
        self.namespace = scope.namespace
        self.webhook_namespace = scope.webhook_namespace
        self.image = pod_image.name()

    # Building objects. These methods do not write to the cluster.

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
        """Return the built-in sample webhook's objects. It matches pods in `namespace` with the identity label."""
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
        """Return the objects of the built-in test app. Its Deployment is the last object."""
        return toy.workload(self._placeholders, behaviour, name=name or behaviour, labelled=labelled)

    def pod(self, name: str = "pod") -> Object:
        """Return a standalone Pod with the labels that make the webhook mutate it."""
        return toy.pod(self._placeholders, name, self._recorder.expected_injection.selector)

    def container(self, name: str, program: str, **flags: object) -> Object:
        """Return a container that runs one of hookrace's sample programs, such as "webhook", with these flags."""
        return toy.container(name, program, **flags)

    def load(self, path: str | Path, **values: str) -> list[Object]:
        """Read a manifest, filling in ${namespace}, ${webhook_namespace}, ${image}, ${id} and any values given."""
        return load_template(Path(path), self._placeholders | {name: str(value) for name, value in values.items()})

    # Writing.

    def install(
        self, objects: Subject | Sequence[Object], ordering: str | Ordering | None = None, *, probing: bool = False
    ) -> Installed:
        """Install a subject or a list of objects in the phases of `ordering`, waiting for each phase's gate.

        Without an ordering, this method returns once the webhook answers. Your own manifests are then installed by
        their deploy tool, as with `as-written`, unless they are already running on a reused cluster.

        With `probing`, test requests that imitate Kubernetes components and unrelated applications are sent each time a
        webhook configuration takes effect.
        """
        if isinstance(ordering, str):
            ordering = _parse_ordering(ordering)
        if isinstance(objects, Subject):
            return self._install_actions.install_subject(objects, ordering, send_probes=probing)
        return self._install_actions.install_objects(objects, ordering)

    def restore(self, subject: Subject) -> Installed:
        """Install a subject with its webhook configurations created first, as can happen in a restore from backup."""
        return self._install_actions.restore(subject)

    def install_halfway(self, subject: Subject) -> Installed:
        """Install your own manifests, but interrupt the deploy tool at the first webhook configuration.

        You can call `uninstall` on the result.
        """
        return self._install_actions.install_halfway(subject)

    def start_workload(self, subject: Subject, behaviour: str = "tolerant", *, until_admitted: bool = False) -> None:
        """Create the subject's test app. Refused writes are retried every second.

        `behaviour` applies only to the test app of the built-in sample webhook.
        """
        self._install_actions.start_workload(subject, behaviour, until_admitted=until_admitted)

    def apply(self, *objects: Object) -> None:
        """Apply the objects in order. A write that a webhook refuses is recorded, and retried every second."""
        self._stand_ins.exempt_from_stand_ins(objects)
        self._deadline.start_timeline_at_first_write()
        for obj in objects:
            self._writer.apply(obj)

    def patch(self, obj: Object, changes: Object, *, subresource: str = "") -> None:
        """Merge-patch the live object. Refused writes are retried, as in `apply`."""
        self._writer.patch(obj, changes, subresource=subresource)

    def delete(self, *objects: Object) -> None:
        """Delete the objects, with retries as in `apply`. Use `wait_until_gone` to wait for the deletion."""
        for obj in objects:
            self._writer.delete(obj)

    def scale(self, deployment: Object, replicas: int) -> None:
        """Set the number of replicas. Refused writes are retried, as in `apply`."""
        self._writer.scale(deployment, replicas)

    def restart(self, deployment: Object) -> None:
        """Begin a rolling restart, as `kubectl rollout restart` does."""
        self._writer.restart(deployment)

    def try_write(self, label: str, obj: Object, changes: Object | None = None, *, subresource: str = "") -> bool:
        """Create the object, or merge-patch it with `changes`, without retrying. Return True if it was admitted.

        The result is stored under `label` in the outcome's `writes`.
        """
        self._stand_ins.exempt_from_stand_ins([obj])
        self._deadline.start_timeline_at_first_write()
        return self._writer.try_write(label, obj, changes, subresource)

    def write_as(self, manager: str, obj: Object, *, update: bool = False) -> Reply:
        """Write once as another field manager, by server-side apply without force. With `update`, send a PUT."""
        self._stand_ins.exempt_from_stand_ins([obj])
        api, scoped = self._connection.api, self._writer.prepare_once_served(obj)
        write = partial(api.update, scoped) if update else partial(api.apply, scoped, force=False)
        return self._writer.reply_to(partial(write, manager=manager))

    def dry_run(self, obj: Object) -> Reply:
        """Create the object as a dry run. The request appears on the timeline, but does not affect the verdict."""
        # An object such as a SubjectAccessReview may have no metadata, and is sent unchanged.
        sent = self._scope.scoped_copy(obj) if name_of(obj) else obj
        return self._writer.reply_to(partial(self._connection.diagnostic_api.create, sent, dry_run=True))

    # Certificates.

    def delay_certificates(self, seconds: float, *, and_until: Callable[[], bool] = lambda: True) -> None:
        """Make the cert-manager stand-in write each Secret `seconds` after its Certificate appears."""
        self._stand_ins.delay_certificates(seconds, until=and_until)

    def delay_ca_injection(self, seconds: float) -> None:
        """Make the cert-manager stand-in inject each caBundle `seconds` after the CA becomes available."""
        self._stand_ins.delay_injection(seconds)

    def renew_certificates(
        self, *, new_ca: bool = False, keep_old_ca: bool = False, valid_for: float | None = None
    ) -> None:
        """Reissue every Certificate. Each caBundle then has only the signing CA, unless `keep_old_ca` is True."""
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

    # Load and faults.

    def steady_requests(self, per_second: float = 10) -> AbstractContextManager[None]:
        """Send dry-run pod creates for as long as the `with` block lasts. The outcome's `requests` counts them."""
        send = partial(self._connection.api.create, self.pod("request"), dry_run=True)
        return steady_requests(self._recorder, self._waiter, self._background, send, per_second)

    def start_enforcer(self) -> Enforcer:
        """Run the stand-in for AKS's admissions enforcer, which edits this lab's webhook configurations."""
        return self._stand_ins.start_enforcer()

    def start_controller(self, reconcile: Callable[[], object], *, pause: float = 0) -> None:
        """Call `reconcile` in the background after each observed change, and at least once a second."""
        self._background.start_scenario_controller(reconcile, pause)

    @property
    def nodes(self) -> list[Node]:
        """The control plane's node, and then the workers. Only for a scenario with `exclusive=True`."""
        if not self._scope.has_cluster_to_itself:
            raise InputError("lab.nodes would disturb other variants. Declare the scenario with exclusive=True.")
        cluster = self._connection.cluster
        return [Node(cluster, self._waiter, name) for name in cluster.record.nodes]

    def add_api_server_sidecar(
        self, container: Object, files: Mapping[str, bytes], *, native: bool = False
    ) -> ApiServerSidecar:
        """Restart the API server with a sidecar container, which can read `files` in /sidecar.

        The scenario must have `exclusive=True`.
        """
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
            lambda: len(self._event_view.recorded_events(kind, lane)) >= count, timeout, what=what, reason="event"
        )

    def wait_ready(self, *objects: Object, timeout: float | None = None) -> None:
        """Wait for each rollout to finish, each Certificate to be Ready, and so on. Other kinds are not waited for."""
        for obj in objects:
            self._scenario_waits.wait_until_ready(obj, timeout)

    def wait_in_force(self, configuration: Object, *, with_bundle: bool = False, timeout: float | None = None) -> None:
        """Wait until a webhook configuration has taken effect. With `with_bundle`, first wait for its caBundle."""
        self._scenario_waits.wait_until_in_force(configuration, timeout, with_bundle=with_bundle)

    def wait_for_endpoints(self, service: Object, count: int = 1, *, timeout: float | None = None) -> None:
        """Wait until a Service has at least this many ready endpoints; or none, if `count` is 0."""
        self._object_waits.wait_for_endpoints(service, count, timeout)

    def settle(self, webhook: ToyWebhook, *, with_bundle: bool = True) -> None:
        """Wait until the API server knows the sample webhook's endpoints and its webhook configuration."""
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
        """Sleep, to show that something does not happen. To wait for something to happen, use a `wait_` method."""
        self._waiter.sleep(seconds)

    # Reading.

    @property
    def now(self) -> float:
        """The seconds since the start of the timeline."""
        return self._deadline.elapsed_seconds

    def get(self, obj: Object) -> Object | None:
        """Return the live object of that kind and name, or None."""
        return self._writer.get(obj)

    def events(self, kind: str, lane: str = "") -> list[Event]:
        """Return the events of a kind that the timeline holds so far."""
        return self._event_view.to_stored_events(self._event_view.recorded_events(kind, lane))

    def webhook_logs(self) -> list[str]:
        """Return the log of each running webhook container."""
        pods = self._webhook_pods()
        for pod in pods:
            self._observer.keep_logs(self._recorder, pod)
        refs = set(map(ObjectRef.of, pods))
        return [log for (ref, _), log in list(self._recorder.logs.items()) if ref in refs]

    # Configuring the run.

    def set_deadline(self, seconds: float, *, from_now: bool = False, overtime: float = 0) -> None:
        """Set the deadline to `seconds` after the install's first write or, with `from_now`, after the current time.

        A run that misses the deadline gets the verdict `stuck`, but continues for up to `overtime` more seconds.
        """
        self._deadline.set(round(seconds + (self.now if from_now else 0), 1), overtime)

    def expect_injection(self, name: str, selector: Mapping[str, str] | None = None) -> None:
        """Declare the mutation that your webhook makes to pods that match `selector`.

        `name` is the name of the environment variable, container, volume or label that the webhook adds.
        """
        self._recorder.expected_injection = ExpectedInjection(name, dict(selector or {labels.IDENTITY: "true"}))

    def phase(self, name: str) -> AbstractContextManager[None]:
        """Name the part of the timeline that the `with` block covers, so that rules can ask for its events."""
        return self._recorder.phase(name)

    def declare_racy(self, why: str) -> None:
        """Declare that the verdict depends on timing. Reports then suggest --repeat to measure the failure rate."""
        self.record("racy", why)

    def record(self, kind: str, text: str, **fields: Any) -> None:
        """Put something that the scenario did or found on the timeline, such as an "action"."""
        try:
            self._recorder.add(class_of_kind(kind)(text=text, **fields))
        except ValidationError as error:
            problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
            raise InputError(f"invalid fields for an event of the kind {kind}: {problems}") from None

    def skip(self, why: str) -> NoReturn:
        """End the run because the scenario does not apply to the install under test. Reports show it as skipped."""
        raise ScenarioSkipped(why)

    def _webhook_pods(self) -> list[Object]:
        return [pod for pod in self._recorder.objects_of_kind("Pod") if self._recorder.lane_of(pod) == "webhook"]


def _parse_ordering(text: str) -> Ordering:
    orderings = Orderings()
    try:
        return orderings.argument(orderings.parse(text))
    except ValueError:
        raise InputError(f"there is no ordering {text!r}. Accepted: {orderings.accepted}.") from None
