"""Installs a user's documents in the phases of one of the matrix's orderings."""

import itertools
from functools import partial

from hookrace.core.errors import RejectedInput
from hookrace.core.kube import Object, ObjectRef, group_of, namespace_of, reference
from hookrace.core.scenario_spec.install_orderings import Ordering, split
from hookrace.installers.direct import phased_installer
from hookrace.lab.deployed import Deployed
from hookrace.lab.parts import Parts
from hookrace.manifests.manifest import Document

_RELEASE_SECONDS = 120


def install(parts: Parts, deployed: Deployed, ordering: Ordering) -> None:
    """Each release goes through all the phases, once those before it answer."""
    documents = {each.ref: each for each in _written_in(ordering, deployed)}
    steps = partial(
        phased_installer.Steps,
        write=lambda obj: deployed.direct.write(documents[ObjectRef.of(obj)]),
        wait_ready=partial(_wait_ready, parts, deployed),
        is_server=deployed.servers.includes,
    )
    deployed.tools = [deployed.direct]
    if any(each.gate == "ready" for each in ordering):
        for server in (each for each in deployed.install.servers if each.added):
            parts.waits.ready(server.workload)
    deployed.ledger.heeds_stages = False
    written: list[Document] = []
    for release in deployed.install.releases:
        deployed.wait_for(written if release.waits else [], _RELEASE_SECONDS)
        own = [each for each in documents.values() if each.origin.release == release.name]
        proof = partial(_prove, deployed, release.name)
        phased_installer.install(
            parts.state, parts.waits, [each.obj for each in own], ordering, steps(wait_for_proof=proof)
        )
        written += own


def _written_in(ordering: Ordering, deployed: Deployed) -> list[Document]:
    """What a real server registers is left to it, unless the ordering has it there before the server."""
    documents = [each for each in deployed.install.documents if each.is_installed]
    members = [each for _, each in split(ordering, [each.obj for each in documents])]
    before = itertools.takewhile(lambda objects: not any(map(deployed.servers.includes, objects)), members)
    early = {ObjectRef.of(each) for objects in before for each in objects}
    return [
        each.with_obj(each.origin.shipped)
        if each.origin.live and each.origin.shipped and each.ref not in early
        else each
        for each in documents
        if each.is_shipped or (each.ref in early and "webhooks" in each.obj)
    ]


def _wait_ready(parts: Parts, deployed: Deployed, obj: Object) -> None:
    """Claims stay unbound, so only what the webhooks need holds up a gate."""
    if ObjectRef.of(obj) in deployed.ledger.left_out:
        return
    if (group_of(obj), obj["kind"]) == ("cert-manager.io", "Certificate"):
        parts.waits.certificate_in(reference("v1", "Secret", obj["spec"]["secretName"], namespace_of(obj)))
    elif obj["kind"] == "CustomResourceDefinition" or deployed.servers.includes(obj):
        parts.waits.ready(obj)


def _prove(deployed: Deployed, release: str) -> None:
    """Wait until a call has really gone through each webhook that the workload depends on."""
    prober, install = deployed.prober, deployed.install
    if release != install.releases[-1].name:  # the next waits for it, and the workload comes after the last
        return
    proofs = install.workload.proofs
    deployed.registration.wait(None)
    prober.wait_until_answering(proofs, None, None)
    # A dry run of a user's object may stop short of the webhooks, for want of what comes with the workload.
    unproved = {key for each in proofs for key in each.aimed_at} - prober.witnesses.keys()
    if others := [each for each in install.probes.probes if not proofs or unproved.intersection(each.aimed_at)]:
        prober.wait_until_answering(others, None, None)
    if not prober.witnesses:
        foreseen = (each.why for each in install.probes.unreachable.values())
        why = next(iter([*foreseen, *prober.obstacles.values()]), "")
        raise RejectedInput(f"no request reaches a webhook ({why}). Give objects that they take with --workload FILE.")
