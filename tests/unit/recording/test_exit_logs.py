"""An exit carries the log of the run that ended, however soon the kubelet starts the next."""

from types import SimpleNamespace

import pytest

from hookrace.core import events
from hookrace.recording import logs


def read(runs_at_each_request, **more):
    """The API server is a mock that has these runs' logs, the latest last."""

    def request(*_, query, **__):
        runs = ["", *runs_at_each_request.pop(0)]
        return SimpleNamespace(body=runs[-2 if query["previous"] else -1].encode())

    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "b"}}
    ended = events.ContainerExited(container="app", exit_code=1, reason="Error", log=[], **events.about(pod), **more)
    return logs.before_the_exit(SimpleNamespace(request=request), ended, 10)


@pytest.mark.parametrize(
    "runs",
    [
        pytest.param([["fatal"], ["fatal"]], id="not restarted yet"),
        pytest.param([["fatal"], ["fatal", "starting"]], id="restarted between the reads"),
        pytest.param([["fatal", "starting"], ["fatal", "starting"]], id="restarted before them"),
    ],
)
def test_the_first_exit(runs):
    assert read(runs, may_restart_at_once=True) == ["fatal"]


def test_a_later_exit_does_not_get_the_log_of_the_run_before():
    assert read([["first", "second"]] * 2) == ["second"]
