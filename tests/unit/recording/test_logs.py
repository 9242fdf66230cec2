import pytest
from unit.fakes.api import FakeApiServer
from unit.recording.samples import pod

from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.recording import logs

POD = ObjectRef.of(pod())


def api_with_log(answer):
    server = FakeApiServer(pod())
    server.before("get", "Pod/log", answer)
    return server.api


def log_of_the_exit(runs_at_each_request, **fields):
    """Read an exit's log from a kubelet that has, at each request, the logs of these runs, the latest last."""

    def answer(request):
        runs = ["", *runs_at_each_request.pop(0)]
        return runs[-2 if request.query["previous"] == "True" else -1]

    exited = events.ContainerExited(container="main", exit_code=1, reason="", log=[], **events.about(POD), **fields)
    return logs.last_lines_before_exit(api_with_log(answer), exited, 10)


@pytest.mark.parametrize(
    "runs",
    [
        pytest.param([["fatal"], ["fatal"]], id="not restarted yet"),
        pytest.param([["fatal"], ["fatal", "starting"]], id="restarted between the reads"),
        pytest.param([["fatal", "starting"], ["fatal", "starting"]], id="restarted before them"),
    ],
)
def test_the_first_exit_has_the_log_of_the_run_that_ended(runs):
    assert log_of_the_exit(runs, may_restart_at_once=True) == ["fatal"]


def test_a_later_exit_does_not_get_the_log_of_the_run_before():
    assert log_of_the_exit([["first", "second"]] * 2) == ["second"]


def test_of_a_long_log_the_start_and_the_end_are_kept():
    lines = ["first", *["word " * 1000] * 100, "last"]

    def answer(request):
        wanted = lines[-int(request.query.get("tailLines", 0)) :]
        return "\n".join(wanted)[: int(request.query["limitBytes"])]

    kept = logs.start_and_end(api_with_log(answer), POD, "main").splitlines()
    assert (kept[0], kept[-1]) == ("first", "last") and len(kept) < 30


def test_a_pod_that_is_gone_has_no_log():
    assert logs.last_lines(FakeApiServer().api, POD, "main", 10) == []
