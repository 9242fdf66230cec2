"""`hookrace check` from end to end: manifests become variants, and their outcomes become findings."""

import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hookrace.check.findings import findings
from hookrace.check.probing import Prober
from hookrace.check.situations import INSTALL, SITUATIONS, STARTUP_DELAY, Situations
from hookrace.cluster.settings import Settings
from hookrace.definition.parameters import Choice
from hookrace.definition.scenario import scenario
from hookrace.definition.variants import Variant
from hookrace.errors import InputError
from hookrace.kube import name_of
from hookrace.machine import pod_image
from hookrace.result import Check, Result, WebhookCoverage
from hookrace.run.session import run_session
from hookrace.subject import images as real_images
from hookrace.subject.adapt import Install, match_images, substitute
from hookrace.subject.manifest import Manifest
from hookrace.subject.probes import build_probes
from hookrace.subject.reading import read_manifests, read_objects


def run_check(
    paths: Sequence[str],
    settings: Settings,
    *,
    only: Sequence[str] = (),
    namespace: str = "default",
    probes: Sequence[str] = (),
    images: Sequence[str] = (),
) -> Result:
    chosen = _chosen(only)
    manifest = read_manifests(paths, namespace)
    plan = build_probes(manifest, pod_image.name(), read_objects(probes, namespace) if probes else ())
    flags = [
        word for flag, values in (("--probe", probes), ("--image", images)) for each in values for word in (flag, each)
    ]
    flags += ["--namespace", namespace] * (namespace != "default") + replace(settings, aggregator_routing=True).flags()
    with tempfile.TemporaryDirectory(prefix="hookrace-") as scratch:
        real = [real_images.obtain(each, Path(scratch)) for each in images]
        matched = match_images(manifest, [each.name for each in real]) if real else {}
        install = substitute(manifest, pod_image.name(), matched, STARTUP_DELAY)
        situations = Situations(install, Prober(manifest, plan), real)
        # Through kube-proxy, as on kind and kubeadm clusters: that is the slower way for endpoints to change.
        declare = scenario("check", exclusive=True, aggregator_routing=False, situation=Choice(INSTALL, *SITUATIONS))
        check = declare(situations.run)
        variants = [
            Variant(
                check,
                {"situation": each},
                series="check",
                command=_replay(paths, chosen[-1] if each == INSTALL else each, flags),
            )
            for each in chosen
        ]
        result = run_session(settings, None, lambda run_batch: run_batch(variants))
    if situations.bad_input:
        raise situations.bad_input
    result.variants = [each for each in result.variants if all(event.kind != "skipped" for event in each.timeline)]
    result.findings = findings(manifest, install, result.variants)
    result.check = Check(
        inputs=list(paths),
        substitutions=install.substitutions,
        webhooks=_coverage(manifest, install, situations.prober),
        notes=list(dict.fromkeys(situations.notes)),
    )
    return result


def _chosen(only: Sequence[str]) -> list[str]:
    asked = [each.strip().lower() for each in (only.split(",") if isinstance(only, str) else only)]
    if unknown := [each for each in asked if each not in SITUATIONS]:
        raise InputError(f"--only cannot be {unknown[0]!r}. Accepted: {', '.join(SITUATIONS)}.")
    chosen = [each for each in SITUATIONS if each in asked or not asked]
    return chosen if "cold-start" in chosen else [INSTALL, *chosen]


def _replay(paths: Sequence[str], situation: str, flags: Sequence[str]) -> str:
    return shlex.join(["hookrace", "check", *paths, "--only", situation, *flags])


def _coverage(manifest: Manifest, install: Install, prober: Prober) -> list[WebhookCoverage]:
    def detail(key: str) -> str:
        if key in prober.witnesses:
            return f"the API server counted a call for: {prober.witnesses[key].label}"
        return install.unserved.get(key) or prober.obstacles.get(key) or "it was never up to be probed"

    return [
        WebhookCoverage(
            name=each.name,
            configuration=f"{'mutating' if each.mutating else 'validating'}/{name_of(each.configuration.obj)}",
            exercised=each.key in prober.witnesses,
            detail=detail(each.key),
        )
        for each in manifest.webhooks
    ]
