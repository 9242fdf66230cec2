import base64
from copy import deepcopy

import pytest
from unit.fakes.session import replay_timelines
from unit.samples import text_of

from hookrace import Subject
from hookrace.checks.pipeline import run_check
from hookrace.cluster.settings import ClusterSettings
from hookrace.core.config import load_check_configs
from hookrace.runner.session import Session
from hookrace.stand_ins.pki import Authority


@pytest.fixture
def read_objects(tmp_path):
    """Return a function that reads objects as an install. Each webhook gets a caBundle, so nothing is missing."""

    def read(*objects):
        objects = deepcopy(objects)
        for obj in objects:
            for webhook in obj.get("webhooks", []):
                webhook["clientConfig"]["caBundle"] = base64.b64encode(Authority().pem).decode()
        (tmp_path / "install.yaml").write_text(text_of(*objects))
        return Subject.read(tmp_path / "install.yaml")

    return read


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Return a function that runs a whole check in an empty folder, with given timelines in place of clusters.

    Its attribute `variants` has the variants that the last check ran.
    """
    monkeypatch.chdir(tmp_path)

    def run(timeline_for, **flags):
        seen = replay_timelines(monkeypatch, timeline_for)
        with Session(ClusterSettings()) as session:
            result = run_check(load_check_configs(**flags), session)
        run.variants = [variant for variant, _ in seen]
        return result

    return run
