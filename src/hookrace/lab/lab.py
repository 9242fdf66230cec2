"""The object that a scenario drives."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pydantic import ValidationError

from hookrace.core import labels
from hookrace.core.errors import InputError
from hookrace.core.events import Action, Observed, model_of
from hookrace.core.kube import Object, ObjectRef, name_of
from hookrace.core.result import Event
from hookrace.core.scenario_spec.install_orderings import ORDERINGS, Ordering, Orderings
from hookrace.driver.state import Skipped
from hookrace.driver.writer import Reply
from hookrace.install import toy
from hookrace.install.subject import Subject
from hookrace.install.toy import ToyWebhook
from hookrace.lab import traffic
from hookrace.lab.installed import Installed
from hookrace.lab.installing import Installing
from hookrace.lab.nodes import Node
from hookrace.lab.parts import Parts
from hookrace.lab.sidecar import ApiServerSidecar
from hookrace.machine import pod_image
from hookrace.manifests.reading.placeholders import load_template
from hookrace.recording.mutation import Injection
from hookrace.stand_ins.aks_enforcer import Enforcer
from hookrace.stand_ins.pki import Authority, IssuedCertificate

T = TypeVar("T")


class Lab:
    """Two fresh namespaces on a running cluster, and verbs to race things in them. All that happens is recorded.

    A wait ends the variant as `stuck` after its `timeout` in seconds or, without one, at the scenario's deadline.
    """

    def __init__(self, parts: Parts, installing: Installing) -> None:
        state = self._state = parts.state
        self._parts = parts
        self._writer, self._waits, self._cast, self._installing = parts.writer, parts.waits, parts.cast, installing
        self.namespace, self.webhook_namespace, self.image = state.namespace, state.webhook_namespace, pod_image.name()

    # Objects. Nothing is applied.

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
        """The objects of a toy webhook for pods in `namespace` that carry the identity label."""
        return toy.webhook(
            self._state.placeholders,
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
        """The objects of a toy workload, its Deployment last."""
        return toy.workload(self._state.placeholders, behaviour, name or behaviour, labelled=labelled)

    def pod(self, name: str = "pod") -> Object:
        """A bare pod that wants the webhook's mutation."""
        return toy.pod(self._state.placeholders, name, self._state.recorder.injection.selector)

    def container(self, name: str, program: str, **flags: object) -> Object:
        """A container that runs one of the toy's programs, such as "webhook", with these flags."""
        return toy.container(name, program, **flags)

    def load(self, path: str | Path, **values: str) -> list[Object]:
        """Read a manifest, filling in ${namespace}, ${webhook_namespace}, ${image}, ${id} and any values given."""
        return load_template(Path(path), self._state.placeholders | {name: str(each) for name, each in values.items()})

    # Writing.

    def install(
        self, objects: Subject | Sequence[Object], ordering: str | Ordering | None = None, *, probing: bool = False
    ) -> Installed:
        """Apply a subject or a list of objects phase by phase, passing each phase's gate before the next.

        With no ordering it returns once the webhook answers. An install of your own then goes in by its own tool, as
        under `as-written`, unless the cluster was handed on with it. With `probing`, the system's and bystanders'
        probes are sent each time that such a tool has brought configurations into force.
        """
        phases = _phases(ordering) if isinstance(ordering, str) else ordering
        if isinstance(objects, Subject):
            return self._installing.subject(objects, phases, probing=probing)
        return self._installing.objects(objects, phases or ORDERINGS["verified"])

    def restore(self, subject: Subject) -> Installed:
        """Install a subject with its webhook configurations there before all else, as a restore may have them."""
        return self._installing.restore(subject)

    def install_halfway(self, subject: Subject) -> Installed:
        """Install a subject of your own until its tool is stopped at the first configuration. It can be uninstalled."""
        return self._installing.halfway(subject)

    def start_workload(self, subject: Subject, behaviour: str = "tolerant", *, until_admitted: bool = False) -> None:
        """Write the subject's workload. Refused writes are tried again each second. `behaviour` is the toy's."""
        self._installing.workload(subject, behaviour, until_admitted=until_admitted)

    def apply(self, *objects: Object) -> None:
        """Apply each in turn. If a webhook refuses one, try again every second as GitOps tools do, on the record."""
        self._cast.pods.spare(objects)
        self._state.start_clock("write")
        for obj in objects:
            self._writer.apply(obj)

    def patch(self, obj: Object, changes: Object, *, subresource: str = "") -> None:
        """Merge changes into the live object, trying again like `apply`."""
        self._writer.patch(obj, changes, subresource=subresource)

    def delete(self, *objects: Object) -> None:
        """Ask for each to be deleted, trying again like `apply`. `wait_until_gone` waits for it."""
        for obj in objects:
            self._writer.delete(obj)

    def scale(self, deployment: Object, replicas: int) -> None:
        self._writer.scale(deployment, replicas)

    def restart(self, deployment: Object) -> None:
        """Begin a rolling restart, as `kubectl rollout restart` does."""
        self._writer.restart(deployment)

    def try_write(self, label: str, obj: Object, changes: Object | None = None, *, subresource: str = "") -> bool:
        """Create the object, or merge `changes` into it, once. The outcome's `writes` has it under the label."""
        self._cast.pods.spare([obj])
        self._state.start_clock("write")
        return self._writer.try_write(label, obj, changes, subresource)

    def write_as(self, manager: str, obj: Object, *, update: bool = False) -> Reply:
        """Write once as another field manager: by server-side apply without force, or with `update` by a PUT."""
        self._cast.pods.spare([obj])
        api, mine = self._state.api, self._writer.prepare_once_served(obj)
        write = partial(api.update, mine) if update else partial(api.apply, mine, force=False)
        return self._writer.reply_to(partial(write, manager=manager))

    def dry_run(self, obj: Object) -> Reply:
        """Ask what creating the object would give. It is on the timeline, but does not count towards the verdict."""
        sent = self._state.owned(obj) if name_of(obj) else obj  # a review may have no metadata
        return self._writer.reply_to(partial(self._state.uncounted_api.create, sent, dry_run=True))

    # Certificates.

    def delay_certificates(self, seconds: float, *, and_until: Callable[[], bool] = lambda: True) -> None:
        """Have the stand-in issuer write each Secret this long after its Certificate appears."""
        self._cast.lags.certificate, self._cast.lags.may_issue = seconds, and_until

    def delay_ca_injection(self, seconds: float) -> None:
        """Have the stand-in issuer fill in each caBundle this long after it could."""
        self._cast.lags.injection = seconds

    def renew_certificates(
        self, *, new_ca: bool = False, keep_old_ca: bool = False, valid_for: float | None = None
    ) -> None:
        """Issue every Certificate again. Bundles hold the signing CA alone, unless `keep_old_ca`."""
        text = f"certificates are renewed under {'a new' if new_ca else 'the same'} CA"
        self._state.record(Action(lane="certificate", text=text, verb="renew"))
        self._cast.issuer.renew(new_ca=new_ca, keep_old_ca=keep_old_ca, seconds=valid_for)

    def refresh_mounts(self) -> None:
        """Make the kubelet renew the webhook pods' Secret files now, and not at its next sync in 60 to 90 s."""
        text = "the webhook's pods are annotated, so that the kubelet refreshes their mounts"
        self._state.record(Action(text=text))
        self._writer.touch(self._webhook_pods())

    def issue_certificate(self, dns_names: Sequence[str] = (), addresses: Sequence[str] = ()) -> IssuedCertificate:
        """A serving certificate from a new CA, for a server that does not get its own from a Secret."""
        authority = Authority()
        return IssuedCertificate(*authority.issue(dns_names, addresses), authority.pem)

    # Pressure and faults.

    def steady_requests(self, per_second: float = 10) -> AbstractContextManager[None]:
        """Send dry-run pod creates for as long as the `with` block lasts. The outcome's `requests` counts them."""
        pod = self.pod("request")
        return traffic.steady(self._state, lambda: self._state.api.create(pod, dry_run=True), per_second)

    def start_enforcer(self) -> Enforcer:
        """Run the stand-in for AKS's admissions enforcer on this variant's webhook configurations."""
        return Enforcer(self._state)

    def start_controller(self, reconcile: Callable[[], object], *, pause: float = 0) -> None:
        """Call `reconcile` in the background after each observed change, and at least once a second."""

        def ignoring_its_result() -> None:
            reconcile()

        self._state.has_the_scenarios_controller = True
        self._state.control(ignoring_its_result, pause)

    @property
    def nodes(self) -> list[Node]:
        """The control plane's node, and then the workers. Only for a scenario with `exclusive=True`."""
        if not self._state.exclusive:
            raise InputError("lab.nodes would disturb other variants. Declare the scenario with exclusive=True.")
        return [Node(self._state, name) for name in self._state.cluster.record.nodes]

    def add_api_server_sidecar(
        self, container: Object, files: Mapping[str, bytes], *, native: bool = False
    ) -> ApiServerSidecar:
        """Restart the API server with a container beside it, which finds `files` in /sidecar. Needs `exclusive`."""
        return ApiServerSidecar(self._state, self.nodes[0], container, files, native)

    # Waiting.

    def wait_until(
        self, condition: Callable[[], T | None], what: str, *, poll: float | None = None, timeout: float | None = None
    ) -> T:
        """Ask after every observed change; or every `poll` seconds, if the condition calls the API."""
        return self._state.wait(condition, what, "condition", timeout=timeout, poll=poll)

    def wait_for(self, kind: str, lane: str = "", *, count: int = 1, timeout: float | None = None) -> None:
        """Wait until the timeline has this many events of a kind."""
        what = f"{kind} ({count} times)" if count > 1 else kind
        self._state.wait(lambda: len(self._observed(kind, lane)) >= count, what, "event", timeout=timeout)

    def wait_ready(self, *objects: Object, timeout: float | None = None) -> None:
        """Wait for each rollout to finish, each Certificate to be Ready, and so on. Other kinds pass at once."""
        for obj in objects:
            self._waits.ready(obj, timeout)

    def wait_in_force(self, configuration: Object, *, with_bundle: bool = False, timeout: float | None = None) -> None:
        """Wait until the API server acts on a configuration; if asked, only after its CA bundle was injected."""
        self._waits.in_force(configuration, with_bundle=with_bundle, timeout=timeout)

    def wait_for_endpoints(self, service: Object, count: int = 1, *, timeout: float | None = None) -> None:
        """Wait until a Service has at least this many ready endpoints; or none, if `count` is 0."""
        self._waits.endpoints(service, count, timeout)

    def settle(self, webhook: ToyWebhook, *, with_bundle: bool = True) -> None:
        """Wait out the moment after an install, until the API server knows the endpoints and the configuration."""
        self.wait_for_endpoints(webhook.service)
        self.wait_in_force(webhook.configuration, with_bundle=with_bundle)

    def wait_until_mutating(self, *, timeout: float | None = None) -> None:
        """Wait until a dry-run pod comes back mutated: the only proof that the whole path works."""
        self._parts.mutating(timeout)

    def wait_until_gone(self, *objects: Object, timeout: float | None = None) -> None:
        for obj in objects:
            self._waits.gone(obj, timeout=timeout)

    def wait_for_rollouts(self, *, timeout: float | None = None) -> None:
        """Wait for every refused write and every rollout. The runner does this when the scenario returns."""
        self._waits.rollouts(timeout)

    def observe(self, seconds: float) -> None:
        """Just watch. For showing that something does not happen; to wait for something, use a wait."""
        self._state.sleep(seconds)

    # Looking.

    @property
    def now(self) -> float:
        """Seconds on the timeline's clock."""
        return self._state.now

    def get(self, obj: Object) -> Object | None:
        """The live object of that kind and name."""
        return self._writer.get(obj)

    def events(self, kind: str, lane: str = "") -> list[Event]:
        """What the timeline holds so far."""
        return [self._state.event(each) for each in self._observed(kind, lane)]

    def webhook_logs(self) -> list[str]:
        """The log of each running webhook container."""
        recorder, pods = self._state.recorder, self._webhook_pods()
        for pod in pods:
            self._state.observer.keep_logs(recorder, pod)
        return [log for (ref, _), log in list(recorder.logs.items()) if ref in map(ObjectRef.of, pods)]

    # The terms.

    def set_deadline(self, seconds: float, *, from_now: bool = False, overtime: float = 0) -> None:
        """Allow this long from the install's first write. Past it the variant is stuck, but gets `overtime`."""
        self._state.set_deadline(round(seconds + (self.now if from_now else 0), 1), overtime)

    def expect_injection(self, name: str, selector: Mapping[str, str] | None = None) -> None:
        """For your own webhook: pods with these labels should get a variable, container, volume or label so named."""
        self._state.recorder.injection = Injection(name, dict(selector or {labels.IDENTITY: "true"}))

    def declare_racy(self, why: str) -> None:
        """Say that chance decides this variant's verdict. Reports then point to --repeat for its rate."""
        self.record("racy", why)

    def record(self, kind: str, text: str, **fields: Any) -> None:
        """Put something that the scenario did or found on the timeline, such as an "action"."""
        try:
            self._state.record(model_of(kind)(text=text, **fields))
        except ValidationError as error:
            problems = "; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
            raise InputError(f"this is no event of the kind {kind}: {problems}") from None

    def skip(self, why: str) -> NoReturn:
        """End the variant, because it can test nothing with this subject. Reports show it as skipped."""
        raise Skipped(why)

    def _observed(self, kind: str, lane: str) -> list[Observed]:
        return [each for each in self._state.recorder.of(model_of(kind)) if lane in ("", each.lane)]

    def _webhook_pods(self) -> list[Object]:
        recorder = self._state.recorder
        return [pod for pod in recorder.every("Pod") if recorder.lane_of(pod) == "webhook"]


def _phases(text: str) -> Ordering:
    orderings = Orderings()
    try:
        return orderings.argument(orderings.parse(text))
    except ValueError:
        raise InputError(f"there is no ordering {text!r}. Accepted: {orderings.accepted}.") from None
