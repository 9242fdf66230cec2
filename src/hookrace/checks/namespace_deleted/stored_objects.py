"""Creates an object of each of the install's kinds, in the namespace that will be deleted and in another namespace."""

from dataclasses import replace

from hookrace.core.kube import Object
from hookrace.install.probes import Sample, samples_for
from hookrace.install.scenario_objects import manifest_of
from hookrace.lab.internals import LabInternals
from hookrace.lab.releases.sample_objects import SampleStore
from hookrace.manifests.kinds import kind_of_crd


def store_objects(internals: LabInternals, namespace: str) -> list[Object]:
    """Return the objects that were created.

    They get no finalizer from hookrace. With one, every webhook that checks updates of its own kinds would be
    reported, including those whose operator never adds a finalizer.
    """
    install = internals.deployed_version.install
    manifest = replace(manifest_of([document.obj for document in install.documents]), samples=install.samples)
    samples = samples_for(manifest, manifest)
    inside = [_moved_to(namespace, sample) for sample in samples.all if kind_of_crd(sample.crd.obj).namespaced]
    store = SampleStore(internals.connection.diagnostic_api, internals.recorder, internals.writer)
    stored = store.store(replace(samples, all=[*samples.all, *inside]), with_finalizers=False)
    return [sample.sent_object for sample in stored]


def _moved_to(namespace: str, sample: Sample) -> Sample:
    moved = [obj | {"metadata": obj["metadata"] | {"namespace": namespace}} for obj in sample.candidate_objects]
    return replace(sample, candidate_objects=moved)
