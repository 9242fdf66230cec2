"""Records, on real clusters, the timelines that the unit tests of the findings replay."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from e2e.check_command import CHECKS_AT_A_TIME
from unit.checks.replay import read_subject
from unit.recordings import FOLDER, RECORDINGS

from hookrace.checks.loaded_check import LoadedCheck
from hookrace.checks.running import run_situations
from hookrace.checks.selection import selection_from_config
from hookrace.cluster.settings import ClusterSettings
from hookrace.core.config import Config
from hookrace.privacy import PrivateValues
from hookrace.runner.session import Session


def record(name, subject, inputs):
    run = RECORDINGS[name]
    config = Config(only=[run.only], nodes=run.nodes or None)
    with Session(ClusterSettings()) as session:
        (outcome,) = run_situations(LoadedCheck(config, selection_from_config(config), subject), session).outcomes
    lines = [event.model_dump_json(exclude_defaults=True) + "\n" for event in outcome.timeline]
    text = "".join(lines).replace(f"{inputs}/", "").replace(f"{Path.cwd()}/", "")
    # The rules read a timeline before it is redacted, so only that cluster's keys and tokens are taken out.
    (FOLDER / f"{name}.jsonl").write_text(PrivateValues().hide(text))
    print(f"Recorded {name}", flush=True)


def main(wanted):
    names = [name for name in RECORDINGS if not wanted or name.partition(".")[0] in wanted]
    with tempfile.TemporaryDirectory() as inputs, ThreadPoolExecutor(CHECKS_AT_A_TIME) as pool:
        subjects = {name: read_subject(RECORDINGS[name], Path(inputs) / name) for name in names}
        for recording in [pool.submit(record, name, subject, inputs) for name, subject in subjects.items()]:
            recording.result()


if __name__ == "__main__":
    main(sys.argv[1:])
