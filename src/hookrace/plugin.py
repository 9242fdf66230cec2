"""The pytest plugin. Every pytest run loads it, so it imports nothing heavy until a test asks."""

from __future__ import annotations

import os
import signal
import tempfile
import threading
from collections.abc import Callable, Generator, Iterable
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from hookrace.testing import kind_options

if TYPE_CHECKING:
    from hookrace.core.result import Outcome, Result
    from hookrace.testing.cluster import SharedCluster
    from hookrace.testing.worker import Worker

_STATE = pytest.StashKey["_State"]()
# Each is always there as --hookrace-NAME. Projects often have a --NAME of their own, which stays theirs.
_SHORT_OPTIONS: dict[str, dict[str, Any]] = {
    "shard": {"dest": "hookrace_shard", "metavar": "I/N", "help": "run only the I-th of N equal parts of the tests"},
    "kubernetes-version": {"dest": "hookrace_kubernetes", "metavar": "MINOR", "help": "1.29 to 1.37; default 1.34"},
    "no-aggregator-routing": {
        "dest": "hookrace_no_routing",
        "action": "store_true",
        "help": "call webhooks through kube-proxy",
    },
}


class _State:
    """What one pytest process knows. Under xdist the controller reports, and the workers run."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        from_controller = getattr(config, "workerinput", {}).get("hookrace_spool")
        self.reports_here = from_controller is None
        self.spool = Path(from_controller or Path(tempfile.gettempdir()) / f"hookrace-{os.urandom(8).hex()}")
        self.terminal = os.dup(2)  # pytest captures the real one while tests run
        self.tests: list[pytest.TestReport] = []
        self.started: Worker | None = None
        self.summary: Callable[[Any], None] | None = None

    @property
    def worker(self) -> Worker:
        if self.started is None:
            from hookrace.testing.worker import Worker

            self.started = Worker(self.config, self.spool, self.terminal)
        return self.started

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed or getattr(report, "hookrace_variants", None):
            self.tests.append(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["hookrace_spool"] = str(self.spool)
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._stop_the_workers)

    def _stop_the_workers(self, signum: int, _: object) -> None:
        signal.signal(signum, signal.SIG_DFL)
        if not self.spool.exists():  # no test has used hookrace, so die as usual
            signal.raise_signal(signum)
        (self.spool / "stop").touch()
        raise KeyboardInterrupt

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        kind_options.set_defaults(self.config)
        if self.started:
            self.started.select(session.items)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.started:
            self.started.finish(abandon=session.exitstatus == pytest.ExitCode.INTERRUPTED or self.reports_here)
        if self.reports_here and self.spool.exists():
            from hookrace.testing.reporting import conclude

            self.summary = conclude(session, self.spool, self.tests)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.summary:
            self.summary(terminalreporter)

    def pytest_unconfigure(self) -> None:
        if self.started:
            self.started.close()
        os.close(self.terminal)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    add = parser.getgroup("hookrace").addoption
    add("--hookrace-out", default="hookrace-out", metavar="DIR", help="where result.json and the reports go")
    add("--hookrace-jobs", type=int, metavar="N", help="variants at a time (default: 16 a core)")
    for name, settings in _SHORT_OPTIONS.items():
        add(f"--hookrace-{name}", **settings | {"help": f"{settings['help']} (also --{name}, unless that is taken)"})
    # A conftest's `pytest_plugins` loads this too late for pytest_load_initial_conftests.
    if any(name.endswith("conftest.py") for name, _ in pluginmanager.list_name_plugin()):
        config = pluginmanager.get_plugin("pytestconfig")
        assert isinstance(config, pytest.Config)
        _add_short_options(config, parser, _SHORT_OPTIONS)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    """Add a short spelling last, and only if it was typed: a conftest deeper down may yet define it."""
    _forget_values_taken_for_paths(early_config, args)
    kind_options.withdraw(early_config, parser)
    yield
    _, unknown = parser.parse_known_and_unknown_args(args)
    typed = {each.partition("=")[0] for each in unknown}
    _add_short_options(early_config, parser, [name for name in _SHORT_OPTIONS if f"--{name}" in typed])
    kind_options.bring_back(early_config, parser, typed)


def _forget_values_taken_for_paths(config: pytest.Config, args: list[str]) -> None:
    """While `--shard` is unknown, pytest takes the `1/2` after it for a path, and skips the conftests of testpaths."""
    with_values = [f"--{name}" for name, settings in _SHORT_OPTIONS.items() if "metavar" in settings]
    paths = config.known_args_namespace.file_or_dir
    for flag, following in pairwise(args):
        if flag in with_values and following in paths and not Path(following.partition("::")[0]).exists():
            paths.remove(following)


def _add_short_options(config: pytest.Config, parser: pytest.Parser, names: Iterable[str]) -> None:
    for name in names:
        if not kind_options.is_defined(config, f"--{name}"):
            parser.getgroup("hookrace").addoption(f"--{name}", **_SHORT_OPTIONS[name])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "hookrace(scenario, **values): run the test once for each variant, with its `outcome`"
    )
    config.stash[_STATE] = state = _State(config)
    config.pluginmanager.register(state, "hookrace-state")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if metafunc.definition.get_closest_marker("hookrace"):
        from hookrace.testing.collecting import parametrize

        parametrize(metafunc)


@pytest.hookimpl(trylast=True)  # after -k and -m have had their say
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("hookrace_shard") or any(item.get_closest_marker("hookrace") for item in items):
        config.stash[_STATE].worker.keep_shard(items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if worker := item.config.stash[_STATE].started:
        worker.annotate(item, report)
    return report


@pytest.fixture
def outcome(request: pytest.FixtureRequest) -> Outcome:
    """What happened to this test's variant. All the selected variants start together when the first is asked for."""
    if not hasattr(request, "param"):
        pytest.fail(
            'the outcome fixture needs a marker, such as @pytest.mark.hookrace("startup-matrix")', pytrace=False
        )
    return request.config.stash[_STATE].worker.outcome(request.node, request.param)


@pytest.fixture
def hookrace_check(request: pytest.FixtureRequest) -> Callable[..., Result]:
    """`hookrace check` as a function of paths. Its flags are keywords, such as `only`, `from_` and `helm_set`."""
    return request.config.stash[_STATE].worker.checker(request.node)


@pytest.fixture(scope="session")
def hookrace_cluster(request: pytest.FixtureRequest) -> SharedCluster:
    """The cluster that variants share: its `name`, its `kubeconfig`, and `kubectl(*args)`."""
    return request.config.stash[_STATE].worker.cluster()
