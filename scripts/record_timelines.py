"""Records, on real clusters, the timelines that the unit tests of the findings replay."""

import sys
from pathlib import Path

from hookrace import progress
from hookrace.check import run_check, situations
from hookrace.cluster.settings import Settings
from hookrace.run.session import Session
from hookrace.subject.subject import Subject

MANIFESTS, RECORDED = Path("tests/e2e/manifests"), Path("tests/unit/recorded")
WANTED = {
    "widgets": "cold-start,rollout,rotation,outage,enforcer,uninstall",
    "careful": "rollout,outage,enforcer,uninstall",
    "tagger": "cold-start,outage",
    "service-lacks-port": "cold-start",
}


def main(names: list[str]) -> None:
    RECORDED.mkdir(exist_ok=True)
    with progress.shown_by(print), Session(Settings()) as session:
        for name in names or WANTED:
            result = run_check(Subject.read(MANIFESTS / f"{name}.yaml"), situations([WANTED[name]]), session)
            for outcome in result.variants:
                if outcome.verdict == "error":
                    sys.exit(f"{name}: {outcome.id} failed: {outcome.cause}")
                lines = (event.model_dump_json(exclude_defaults=True) + "\n" for event in outcome.timeline)
                (RECORDED / f"{name}.{outcome.params['situation']}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main(sys.argv[1:])
