"""Which requests are held against a pod that crashed."""

import pytest

from hookrace.checks.common.container_failures import container_failure
from hookrace.core import events
from hookrace.core.kube import ObjectRef
from hookrace.core.timeline import Timeline

SERVER = ObjectRef("apps", "Deployment", "acme", "gate")


def about(pod, t):
    return {"subject": f"Pod/{pod}", "namespace": "acme", "t": t}


def created(pod, t):
    return events.PodCreated(
        component="", account="", mutated=False, missing=None, owner="Deployment/gate", **about(pod, t)
    )


@pytest.mark.parametrize(("pod", "t", "expected"), [("new", 5, ["get secrets"]), ("old", 2, []), ("new", 7, [])])
def test_only_the_requests_of_the_pod_that_exited_before_its_exit_explain_it(pod, t, expected):
    forbidden = events.PodApiRequest(verb="get", resource="secrets", name="", within="", code=403, **about(pod, t))
    exited = events.ContainerExited(container="main", exit_code=1, reason="Error", log=[], bad=True, **about("new", 6))
    observed = sorted([created("old", 1), created("new", 4), exited, forbidden], key=lambda event: event.t)
    assert container_failure(Timeline.numbered(observed), SERVER).forbidden_requests == expected
