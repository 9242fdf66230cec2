"""Runs a built-in scenario on the simulated cluster, or on a stand-in for Lab that only records the calls."""

import copy
from types import SimpleNamespace
from unittest.mock import MagicMock, create_autospec

from hookrace import Lab, Subject
from hookrace.core.kube import name_of
from hookrace.scenarios.catalog import BUILT_IN

# These methods only build objects, so the real lab's are used, and calls to them are not recorded as steps.
_BUILDERS = ("webhook", "workload", "container", "load", "issue_certificate")
_READERS = ("events", "get", "webhook_logs")


def run(name, lab, **params):
    """Run a scenario as the runner does. A parameter that is not given gets its first default."""
    scenario = BUILT_IN[name]
    arguments = {"subject": params.pop("subject", Subject())} if scenario.takes_subject else {}
    for key, parameter in scenario.parameters.items():
        arguments[key] = parameter.argument(parameter.parse(params.pop(key, parameter.defaults[0])))
    assert not params, f"{name} has no parameter {params}"
    scenario(lab, **arguments)


def server_args(objects):
    """Return the flags of the webhook server that is among the objects."""
    (deployment,) = [obj for obj in objects if obj["kind"] == "Deployment"]
    return deployment["spec"]["template"]["spec"]["containers"][0]["args"]


def names(objects):
    return [name_of(obj) for obj in objects]


class RecordingLab:
    """`lab` has the signatures of Lab. It applies nothing and its waits return at once, but it records each call."""

    def __init__(self, real_lab):
        self.lab = create_autospec(Lab, instance=True)
        self.lab.namespace, self.lab.now = real_lab.namespace, 0
        self.steps = []  # the name of each call, in order
        self.returns = {}  # by a step's name: the value to return, or a function that computes the value
        self._calls = []
        self._events = []
        self.lab.events.side_effect = lambda kind, lane="": [event for event in self._events if event.kind == kind]
        for name, member in vars(Lab).items():
            if name in _BUILDERS:
                setattr(self.lab, name, getattr(real_lab, name))
            elif callable(member) and not name.startswith("_") and name not in _READERS:
                getattr(self.lab, name).side_effect = self.step(name)
        stream = self.returns["steady_requests"] = MagicMock()
        stream.__exit__.side_effect = lambda *_: self.step("end_steady_requests")()

    def step(self, name):
        """Return a function that records its calls as steps with this name."""

        def record(*args, **kwargs):
            self.steps.append(name)
            # A scenario may change an object after it has applied the object, so a copy is kept.
            copies = [copy.deepcopy(arg) if isinstance(arg, dict | list) else arg for arg in args]
            self._calls.append(SimpleNamespace(name=name, args=copies, kwargs=kwargs))
            result = self.returns.get(name)
            return result(*args, **kwargs) if callable(result) and not isinstance(result, MagicMock) else result

        return record

    def calls(self, name):
        return [call for call in self._calls if call.name == name]

    def order_of(self, *step_names):
        """Return the recorded steps that have one of these names."""
        return [step for step in self.steps if step in step_names]

    def add_event(self, kind, t=0, **data):
        self._events.append(SimpleNamespace(kind=kind, t=t, data=data))

    @property
    def installed(self):
        """The objects of each call to `install`."""
        return [call.args[0] for call in self.calls("install")]

    @property
    def conditions(self):
        """The condition of each call to `wait_until`."""
        return [call.args[0] for call in self.calls("wait_until")]
