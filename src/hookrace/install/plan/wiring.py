"""Where the way from a webhook through its Service to the server contradicts itself: `wrong-service`."""

import json
import re
from dataclasses import dataclass, field, replace

from hookrace.core.kube import Object, describe, dig, labels_of, name_of, namespace_of
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.issuers import certificates_in, covers, names_trusted_by
from hookrace.install.plan.model import Contradiction, Fault
from hookrace.install.plan.names import differ_by_a_typo
from hookrace.manifests.manifest import Document, ServiceRef, conversion_key, service_of
from hookrace.manifests.pod_templates import command_line, is_workload, pod_of, port_number, secret_sources, template_of
from hookrace.manifests.routing import declaring, selected_by, serving_workloads, target_of, tcp_ports
from hookrace.manifests.strategic_merge import patch_for, patch_for_webhook

_OF_A_WEBHOOK = re.compile(r"webhook|admission|hook")
_OF_SOMETHING_ELSE = re.compile(r"metric|health|probe|pprof|prom|debug|grpc|status|ready|live|monitor|^http$")
_PLAIN_HTTP_PORTS = (80, 8080, 8081)
_USUAL_PORT = 9443
_PORT_IN_A_SETTING = re.compile(r"(?:(?i:port)[= ]|:)(\d{2,5})\b")


@dataclass
class Calls:
    """All that call one port of one Service."""

    ref: ServiceRef
    located: Document  # of the first
    keys: list[str] = field(default_factory=list)
    services: list[Object] = field(default_factory=list)  # the `clientConfig.service` of each


def calls_in(draft: Draft) -> list[Calls]:
    manifest = draft.manifest
    callers = [
        (each.key, each.spec["clientConfig"], replace(each.configuration, line=each.line)) for each in manifest.webhooks
    ]
    for crd in manifest.of_kind("CustomResourceDefinition"):
        client_config = dig(crd.obj, "spec", "conversion", "webhook", "clientConfig", default={})
        callers.append((conversion_key(name_of(crd.obj)), client_config, crd))
    found: dict[ServiceRef, Calls] = {}
    for key, client_config, located in callers:
        if ref := service_of(client_config):
            calls = found.setdefault(ref, Calls(ref, located))
            calls.keys.append(key)
            calls.services.append(client_config["service"])
    return list(found.values())


def check_wiring(draft: Draft) -> None:
    for calls in calls_in(draft):
        service = draft.manifest.find("Service", calls.ref.name, calls.ref.namespace) or _meant_service(draft, calls)
        if service and service.obj["spec"].get("selector") and service.obj["spec"].get("type") != "ExternalName":
            _Wiring(draft, calls, service).check()
        elif not service and _would_be_the_inputs(draft, calls):
            _lacks_its_service(draft, calls)


def _would_be_the_inputs(draft: Draft, calls: Calls) -> bool:
    """True if the Service is in a namespace that holds the input's own workloads.

    A server that registers its webhooks creates their Service too, and a snapshot leaves servers out.
    """
    is_made_elsewhere = calls.located.is_registered or draft.manifest.around(calls.located).is_a_snapshot
    return not is_made_elsewhere and bool(serving_workloads(draft.manifest, calls.ref.namespace))


def _lacks_its_service(draft: Draft, calls: Calls) -> None:
    name, located = f"{calls.ref.namespace}/{calls.ref.name}", calls.located
    what, fix = f"It calls Service {name}, which the input does not have.", f"Add Service {name}, or call another."
    fault = Fault.of("service-missing", located.obj, name)
    draft.contradict(Contradiction("wrong-service", fault, what, fix, calls.keys, located.file, located.line))
    draft.missing.add(calls.ref)


def _meant_service(draft: Draft, calls: Calls) -> Document | None:
    """The input's own Service, where the call only just misses it. Any other is taken for another release's."""
    ref, manifest = calls.ref, draft.manifest
    called = {each.ref[:2] for each in calls_in(draft)}
    trusted = names_trusted_by(draft, calls.located.obj)

    def is_meant(service: Object) -> bool:
        name, namespace = name_of(service), namespace_of(service)
        if not selected_by(manifest, service):
            return False
        if covers(trusted, f"{name}.{namespace}.svc") and not covers(trusted, f"{ref.name}.{ref.namespace}.svc"):
            return True
        if name == ref.name:
            return True
        if name.endswith(f"-{ref.name}"):  # a prefix that the call did not get
            return ref.namespace in (namespace, "system")
        servers = selected_by(manifest, service)
        certified = any(_certified(draft, each, service) or _certified_as(draft, each, ref) for each in servers)
        likely = _OF_A_WEBHOOK.search(name) or (certified and not _OF_SOMETHING_ELSE.search(name))
        return namespace == ref.namespace and (namespace, name) not in called and bool(likely)

    services = manifest.of_kind("Service")
    # The webhooks of one configuration are one product's.
    beside = {
        each.service[:2] for each in manifest.webhooks if each.service and each.configuration.ref == calls.located.ref
    }
    of_siblings = [each for each in services if each.ref[2:] in beside and selected_by(manifest, each.obj)]
    if not (meant := next(iter([*(each for each in services if is_meant(each.obj)), *of_siblings]), None)):
        return None
    name, namespace = name_of(meant.obj), namespace_of(meant.obj)
    fix = f"Set clientConfig.service to name: {name} and namespace: {namespace}."
    if namespace == manifest.namespace != ref.namespace:
        fix += f" If you install into {ref.namespace}, pass --namespace {ref.namespace} instead."
    found = Contradiction(
        "wrong-service",
        Fault.of("not-called", meant.obj, f"{ref.namespace}/{ref.name}"),
        f"It calls Service {ref.namespace}/{ref.name}, but the input's own is {namespace}/{name}.",
        fix,
        calls.keys,
        calls.located.file,
        calls.located.line,
        patches=_calling(draft, calls, name=name, namespace=namespace),
    )
    draft.contradict(found)
    for each in calls.services:
        each.update(name=name, namespace=namespace)
    draft.misnamed[f"{name}.{namespace}.svc"] = f"{ref.name}.{ref.namespace}.svc"
    return meant


def _calling(draft: Draft, calls: Calls, **service: object) -> list[Object]:
    change = {"clientConfig": {"service": service}}
    crds = [each for each in draft.manifest.crds.values() if conversion_key(name_of(each)) in calls.keys]
    return [
        *(patch_for_webhook(each, change) for each in draft.manifest.webhooks if each.key in calls.keys),
        *(patch_for(each, {"spec": {"conversion": {"webhook": change}}}) for each in crds),
    ]


class _Wiring:
    def __init__(self, draft: Draft, calls: Calls, service: Document) -> None:
        self._draft, self._calls, self._service, self._spec = draft, calls, service, service.obj["spec"]
        self._name = f"Service {namespace_of(service.obj)}/{name_of(service.obj)}"

    def check(self) -> None:
        if not self._selected and not self._select_the_server():
            self._report_that_it_selects_nothing()
            return
        if self._target is None:
            self._add_the_port()
        self._target_the_server()
        self._leave_out_strangers()

    @property
    def _selected(self) -> list[Document]:
        return selected_by(self._draft.manifest, self._service.obj)

    @property
    def _target(self) -> int | str | None:
        return target_of(self._service.obj, self._calls.ref.port)

    def _clues(self, workload: Document) -> tuple[bool, bool, bool]:
        """That it is the server, the strongest first."""
        declares = self._target is not None and bool(declaring(workload, self._target))
        return _certified(self._draft, workload, self._service.obj), declares, bool(_certificate_secrets(workload))

    def _fault(self, name: str, detail: object = "", **facts: object) -> Fault:
        return Fault.of(name, self._service.obj, detail, **facts)

    def _contradiction(self, fault: Fault, what: str, fix: str, patches: list[Object]) -> Contradiction:
        located, what, keys = self._service, f"{self._name} {what}.", self._calls.keys
        return Contradiction("wrong-service", fault, what, fix, keys, located.file, located.line, patches=patches)

    def _patch(self, **spec: object) -> list[Object]:
        return [patch_for(self._service.obj, {"spec": spec})]

    def _is_real(self, workload: Document) -> bool:
        return any(map(self._draft.is_real, pod_of(workload.obj)["containers"]))

    def _select_the_server(self) -> bool:
        nearby = serving_workloads(self._draft.manifest, namespace_of(self._service.obj))
        services = [each.obj for each in self._draft.manifest.of_kind("Service")]
        taken = {each.ref for service in services for each in selected_by(self._draft.manifest, service)}

        def is_likely(workload: Document) -> bool:
            certified, declares, mounts = self._clues(workload)
            named = name_of(workload.obj) == name_of(self._service.obj)
            return certified or named or (declares and (mounts or workload.ref not in taken))

        server = max(filter(is_likely, nearby), key=self._clues, default=None)
        if not server or not (labels := dict(labels_of(template_of(server.obj)))):
            return False
        what = f"selects {_inline(self._spec['selector'])}, which misses the pods of {describe(server.obj)}"
        patch = self._patch(selector=dict.fromkeys(self._spec["selector"]) | _selector_for(server))
        fault = self._fault("selector-misses", selector=_inline(self._spec["selector"]), server=describe(server.obj))
        found = self._contradiction(fault, what, f"Set its selector to {_inline(_selector_for(server))}.", patch)
        self._draft.contradict(found)
        self._spec["selector"] = labels
        return True

    def _report_that_it_selects_nothing(self) -> None:
        selector, namespace = self._spec["selector"], namespace_of(self._service.obj)
        workloads = [obj for obj in self._draft.objects() if is_workload(obj) and namespace_of(obj) == namespace]
        selects_a_bare_pod = any(selector.items() <= labels_of(template_of(obj)).items() for obj in workloads)
        if _would_be_the_inputs(self._draft, self._calls) and not selects_a_bare_pod:
            what = f"selects {_inline(selector)}, and no pod of the input has those labels"
            fix = "Set its selector to the labels of the server's pods."
            self._draft.contradict(self._contradiction(self._fault("selects-nothing"), what, fix, []))
            self._draft.missing.add(self._calls.ref)

    def _add_the_port(self) -> None:
        port, ports = self._calls.ref.port, tcp_ports(self._spec)
        named = [{"name": f"port-{each['port']}"} | each for each in self._spec.get("ports", [])]
        likeliest = max(ports, key=_webhook_likeness, default=None)
        if likeliest and _webhook_likeness(likeliest) >= 0:
            target = likeliest.get("targetPort") or likeliest["port"]
            fix = f"Set clientConfig.service.port to {likeliest['port']}, or give the Service a port {port}."
            patch = _calling(self._draft, self._calls, port=likeliest["port"])
        else:
            target = self._named_port() or _USUAL_PORT
            fix = f"Give the Service a port {port} that targets the server's."
            added = {"name": f"port-{port}", "port": port, "targetPort": target}
            patch = self._patch(ports=[*named, added]) if self._named_port() else []
        self._spec["ports"] = [*named, {"name": f"hookrace-{port}", "port": port, "targetPort": target}]
        has = ", ".join(str(each["port"]) for each in ports) or "none"
        what = f"has no TCP port {port}, which is the one that is called: it has {has}"
        found = self._contradiction(self._fault("port-missing", port, has=has), what, fix, patch)
        self._draft.contradict(found)

    def _target_the_server(self) -> None:
        target = self._target
        if target is None or any(declaring(each, target) for each in self._selected):
            return
        configured = self._ports_given_to_the_program()
        just_missed = [port for port in configured if differ_by_a_typo(str(port), str(target), characters=1)]
        named = next(iter(just_missed), None) or self._named_port()
        patch = self._patch(ports=[{"port": self._calls.ref.port, "targetPort": named}]) if named else []
        if isinstance(target, str):
            what = f"targets a port named {target}, which no container declares"
            fix = f"Name the server's containerPort {target}, or target it by number."
            found = self._contradiction(self._fault("target-port-undeclared", target), what, fix, patch)
        elif named and not self._is_mentioned(target):
            what = f"targets port {target}, but the container names {named}"
            is_real = any(map(self._is_real, self._selected))
            fix = f"Set its targetPort to {named}."
            # A containerPort only describes the program, so it may be the one that is wrong.
            if not is_real and named not in configured:
                patch = []
                fix = (
                    f"Find out which port the server listens on. If it is {named}, set the Service's targetPort to "
                    f"that. If it is {target}, correct the containerPort."
                )
            assumption = "the server listens only where its container says; pass --image to ask the real one"
            fault = self._fault("target-port-differs", target, named=named)
            found = self._contradiction(fault, what, fix, patch)
            found = replace(found, certain=False, on_paper=not is_real and not just_missed, assumption=assumption)
            if not just_missed:  # the program may listen there by default, so its stand-in does too
                self._draft.undeclared[self._calls.ref] = target
        else:
            return
        port, meant = self._calls.ref.port, named or _USUAL_PORT
        ports = [each | {"targetPort": meant} if each["port"] == port else each for each in self._spec["ports"]]
        self._draft.contradict(found)
        self._spec["ports"] = ports

    def _named_port(self) -> int | None:
        """The declared port that could be the webhook's: nothing says that it has another use."""
        server = max(self._selected, key=self._clues)
        used = ports_with_other_uses(self._draft, server)
        declared = (port for each in pod_of(server.obj)["containers"] for port in tcp_ports(each))
        best = max(
            (each for each in declared if each["containerPort"] not in used), key=_webhook_likeness, default=None
        )
        return best["containerPort"] if best else None

    def _is_mentioned(self, port: int) -> bool:
        """By an argument, a variable, a probe or a configuration file, which then may well open it."""
        home = namespace_of(self._service.obj)
        said: list[object] = [pod_of(each.obj)["containers"] for each in self._selected]
        said += [each.get("data") for each in self._draft.objects("ConfigMap") if namespace_of(each) == home]
        return bool(re.search(rf"(?<!\d){port}(?!\d)", json.dumps(said, default=str)))

    def _ports_given_to_the_program(self) -> list[int]:
        """The numbers in its arguments and variables, but for those that are named for another use."""
        containers = [container for workload in self._selected for container in pod_of(workload.obj)["containers"]]
        settings = [setting for container in containers for setting in command_line(container).split(" -")]
        settings += [f"{one.get('name')}={one.get('value')}" for c in containers for one in c.get("env", [])]
        for_the_webhook = [setting for setting in settings if not _OF_SOMETHING_ELSE.search(setting.lower())]
        return [int(port) for setting in for_the_webhook for port in _PORT_IN_A_SETTING.findall(setting)]

    def _apart_from(self, strangers: list[Document], server: Document) -> list[Object]:
        theirs = {label for each in strangers for label in labels_of(template_of(each.obj)).items()}
        own = [label for label in labels_of(template_of(server.obj)).items() if label not in theirs]
        servers = [each for each in self._selected if each not in strangers]
        if own and len(servers) == 1:
            return self._patch(selector=dict(own[:1]))
        mark = {"serves-webhook": "true"}
        labelled = [patch_for(each.obj, {"spec": {"template": {"metadata": {"labels": mark}}}}) for each in servers]
        return [*self._patch(selector=mark), *labelled]

    def _leave_out_strangers(self) -> None:
        # A pod that lacks a named target port gets no calls.
        reached = [each for each in self._selected if isinstance(self._target, int) or self._clues(each)[1]]
        if not reached:
            return
        server = max(reached, key=self._clues)
        strangers = [
            each
            for each in reached
            if self._clues(each) < self._clues(server) and not _certificate_secrets(each) & _certificate_secrets(server)
        ]
        if not strangers:
            return
        names = ", ".join(describe(each.obj) for each in strangers)
        found = self._contradiction(
            self._fault("selects-others", strangers=names, server=describe(server.obj)),
            f"also selects the pods of {names}, so only some calls reach {describe(server.obj)}",
            f"Select by a label that only the pods of {describe(server.obj)} have.",
            self._apart_from(strangers, server),
        )
        assumption = f"{names} does not serve this webhook"
        on_paper = not any(map(self._is_real, strangers))
        self._draft.contradict(replace(found, certain=False, on_paper=on_paper, some_calls=True, assumption=assumption))
        mark = {"hookrace.dev/serves": "true"}  # its own labels may all be the stranger's too
        for each in self._selected:
            if each not in strangers:
                template_of(each.obj)["metadata"]["labels"] |= mark
        self._spec["selector"] |= mark
        self._draft.strangers |= {each.ref for each in strangers}


def ports_with_other_uses(draft: Draft, workload: Document) -> set[int]:
    """Those that a Service targets already, that a probe asks in plain HTTP, or that are named for something else."""
    targets = [
        port.get("targetPort") or port["port"]
        for each in draft.manifest.of_kind("Service")
        if workload.ref in {one.ref for one in selected_by(draft.manifest, each.obj)}
        for port in tcp_ports(each.obj["spec"])
    ]
    used: set[int] = set()
    for container in pod_of(workload.obj)["containers"]:
        checks = [dig(container, name, "httpGet") for name in ("readinessProbe", "livenessProbe", "startupProbe")]
        plain = [each["port"] for each in checks if each and each.get("scheme", "HTTP") == "HTTP"]
        used |= {number for each in [*targets, *plain] if (number := port_number(container, each))}
        used |= {each["containerPort"] for each in tcp_ports(container) if _webhook_likeness(each) < 0}
    return used


def _webhook_likeness(port: Object) -> int:
    name, number = str(port.get("name", "")), port.get("containerPort") or port["port"]
    if _OF_A_WEBHOOK.search(name):
        return 2
    if _OF_SOMETHING_ELSE.search(name):
        return -1
    return 1 if re.search(r"https|tls", name) else -(number in _PLAIN_HTTP_PORTS)


def _secrets(workload: Document) -> dict[str, str]:
    """The names of those that it mounts, with their volumes'."""
    return {name: each["name"] for each in pod_of(workload.obj).get("volumes", []) for name, _ in secret_sources(each)}


def _certificate_secrets(workload: Document) -> set[str]:
    return {name for name, volume in _secrets(workload).items() if re.search(r"cert|tls|ssl|pki", f"{name} {volume}")}


def _certified(draft: Draft, workload: Document, service: Object) -> bool:
    return _certified_as(draft, workload, ServiceRef(namespace_of(service), name_of(service), 0))


def _certified_as(draft: Draft, workload: Document, ref: ServiceRef) -> bool:
    return any(
        each["spec"]["secretName"] in _secrets(workload)
        and covers(each["spec"].get("dnsNames", []), f"{ref.name}.{ref.namespace}.svc")
        for each in certificates_in(draft)
        if namespace_of(each) == namespace_of(workload.obj)
    )


def _selector_for(workload: Document) -> Object:
    return dict(dig(workload.obj, "spec", "selector", "matchLabels") or labels_of(template_of(workload.obj)))


def _inline(labels: Object) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in labels.items()) + "}"
