import subprocess
import sys

import pytest

PROGRAM = """
import resource
from hookrace.machine import open_files
resource.setrlimit(resource.RLIMIT_NOFILE, {limits})
open_files.raise_limit()
print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
"""


@pytest.mark.parametrize(("limits", "raised_to"), [((256, 1000), 1000), ((256, 256), 256)])
def test_the_limit_is_raised_as_far_as_the_hard_limit_allows(limits, raised_to):
    assert int(subprocess.check_output([sys.executable, "-c", PROGRAM.format(limits=limits)])) == raised_to
