import shutil
import subprocess
import sys
from pathlib import Path

import pytest

RESULT = (Path(__file__).parents[1] / "released") / "result-v1.json"
PRIVATELY = ["unshare", "--map-root-user", "--mount"]
SCRIPT = """
mount -t tmpfs -o size=1m tmpfs disk
"$0" -m hookrace report "$1" --out disk/out >/dev/null
cp -r disk/out before
head -c 2097152 /dev/zero >disk/filler 2>/dev/null
truncate -s -"$2" disk/filler
"$0" -m hookrace report "$1" "$1" --out disk/out >/dev/null
echo "exit $?"
diff -r before disk/out && echo unchanged
"""


@pytest.mark.parametrize(
    ("room", "status"), [(0, "2"), (16384, "3")], ids=["at the start", "while the report is saved"]
)
def test_a_full_disk_gets_a_message_and_keeps_the_earlier_result(tmp_path, room, status):
    (tmp_path / "disk").mkdir()
    mounting = [*PRIVATELY, "mount", "-t", "tmpfs", "tmpfs", tmp_path / "disk"]
    if not shutil.which("unshare") or subprocess.run(mounting, capture_output=True).returncode:
        pytest.skip("this user cannot mount a small disk in a namespace of its own")
    command = [*PRIVATELY, "sh", "-c", SCRIPT, sys.executable, RESULT, str(room)]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.split() == ["exit", status, "unchanged"]
    assert "No space left on device" in ran.stderr
    assert "Traceback" not in ran.stderr
