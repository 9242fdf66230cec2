"""The script that measures how much of the machine a command uses."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_peak_usage_sees_the_commands_threads_and_passes_on_its_status():
    work = "import threading, time\nfor _ in range(2000): threading.Timer(1.5, int).start()\ntime.sleep(1.5); exit(7)"
    script = Path(__file__).parents[3] / "scripts/peak_usage.py"
    ran = subprocess.run([sys.executable, script, sys.executable, "-c", work], capture_output=True, text=True)
    assert ran.returncode == 7
    assert int(re.search(r"Peak use .* (\d+) processes and threads", ran.stderr)[1]) > 500
