"""Records, on real clusters, the timelines that the unit tests of the findings replay."""

import sys
import tempfile
from pathlib import Path

from e2e.together import check_together
from unit.recordings import FOLDER, RECORDINGS

from hookrace.core import progress
from hookrace.privacy import PrivateValues


def main(names: list[str]) -> None:
    wanted = {name: run for name, run in RECORDINGS.items() if not names or name.partition(".")[0] in names}
    with progress.shown_by(print), tempfile.TemporaryDirectory() as folder:
        for name, checked in check_together(wanted, Path(folder)).items():
            (outcome,) = checked.variants
            lines = (event.model_dump_json(exclude_defaults=True) + "\n" for event in outcome.timeline)
            text = "".join(lines).replace(f"{folder}/", "").replace(f"{Path.cwd()}/", "")
            # As the rules read it, but without the keys and tokens of that cluster.
            (FOLDER / f"{name}.jsonl").write_text(PrivateValues().hide(text))


if __name__ == "__main__":
    main(sys.argv[1:])
