"""The pytest plugin. Every pytest run loads it, so it imports the rest of hookrace only once a test needs it."""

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
    from hookrace.testing.final_report import FinalReport
    from hookrace.testing.shared_cluster import SharedCluster
    from hookrace.testing.worker import Worker

_STATE = pytest.StashKey["_ProcessState"]()
# Each of these options is always available as --hookrace-NAME. It is also available as --NAME, unless the project
# defines an option of that name. The options are not derived from `Config`, because importing `Config` would slow down
# every pytest run.
_SHORT_OPTIONS: dict[str, dict[str, Any]] = {
    "shard": {
        "dest": "hookrace_shard",
        "metavar": "I/N",
        "help": "split the tests into N parts and run only part I, such as 2/4; default: run all tests",
    },
    "kubernetes-version": {
        "dest": "hookrace_kubernetes",
        "metavar": "MINOR",
        "help": "the Kubernetes minor version of the test cluster, from 1.29 to 1.37; default: 1.34",
    },
    "no-aggregator-routing": {
        "dest": "hookrace_no_routing",
        "action": "store_true",
        "help": (
            "make the API server call webhooks through the Service's cluster IP and kube-proxy; default: it calls "
            "pod IPs directly"
        ),
    },
}


class _ProcessState:
    """The plugin's state and hooks in one pytest process. With xdist, workers run tests and the controller reports."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        # The spool is a temporary folder through which the processes exchange results. See testing/spool.py.
        controllers_spool = getattr(config, "workerinput", {}).get("hookrace_spool")
        self._is_xdist_worker = controllers_spool is not None
        self._spool_folder = Path(controllers_spool or Path(tempfile.gettempdir(), f"hookrace-{os.urandom(8).hex()}"))
        self._terminal_fd = os.dup(2)  # pytest captures standard error while tests run
        self._test_reports: list[pytest.TestReport] = []
        self._worker: Worker | None = None
        self._final_report: FinalReport | None = None

    @property
    def worker(self) -> Worker:
        """The worker, which is created when a test first needs hookrace."""
        if self._worker is None:
            from hookrace.testing.worker import Worker

            self._worker = Worker(self._config, self._spool_folder, self._terminal_fd)
        return self._worker

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """xdist calls this in the controller, for each of its workers."""
        node.workerinput["hookrace_spool"] = str(self._spool_folder)
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._stop_xdist_workers)

    def _stop_xdist_workers(self, signum: int, frame: object) -> None:
        signal.signal(signum, signal.SIG_DFL)
        if not self._spool_folder.exists():  # no test has used hookrace, so the signal has its usual effect
            signal.raise_signal(signum)
        (self._spool_folder / "stop").touch()  # the file `Spool.stop_request`, which the workers poll
        raise KeyboardInterrupt

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        kind_options.restore_defaults(self._config)
        if self._worker:
            self._worker.select_variants(session.items)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._worker:
            self._worker.annotate_report(item, report)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if getattr(report, "hookrace_variants", None):
            self._test_reports.append(report)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._worker:
            others_may_be_waiting = self._is_xdist_worker and session.exitstatus != pytest.ExitCode.INTERRUPTED
            self._worker.finish(abandon_variants=not others_may_be_waiting)
        if not self._is_xdist_worker and self._spool_folder.exists():
            from hookrace.testing.final_report import finish_run

            self._final_report = finish_run(session, self._spool_folder, self._test_reports)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._final_report:
            self._final_report.show(terminalreporter)

    def pytest_unconfigure(self) -> None:
        if self._worker:
            self._worker.close()
        os.close(self._terminal_fd)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    add = parser.getgroup("hookrace").addoption
    add(
        "--hookrace-out",
        default="hookrace-out",
        metavar="DIR",
        help="the folder to write result.json and the reports to (default: hookrace-out)",
    )
    add(
        "--hookrace-jobs",
        type=int,
        metavar="N",
        help="the maximum number of scenario variants that run at the same time (default: 16 per CPU core, at most 64)",
    )
    for name, attributes in _SHORT_OPTIONS.items():
        help_text = f"{attributes['help']} (also available as --{name}, unless your project defines that option)"
        add(f"--hookrace-{name}", **attributes | {"help": help_text})
    # If a conftest's `pytest_plugins` loaded this plugin, it is too late for pytest_load_initial_conftests.
    if any(name.endswith("conftest.py") for name, _ in pluginmanager.list_name_plugin()):
        config = pluginmanager.get_plugin("pytestconfig")
        assert isinstance(config, pytest.Config)
        _add_short_options(config, parser, _SHORT_OPTIONS)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    """Add the short --NAME options after the initial conftests have loaded.

    Add only options that the user typed, because a conftest that loads later may define the same name.
    """
    _drop_option_values_from_paths(early_config, args)
    kind_options.remove_all(early_config, parser)
    yield
    _, unknown = parser.parse_known_and_unknown_args(args)
    typed_flags = {argument.partition("=")[0] for argument in unknown}
    _add_short_options(early_config, parser, [name for name in _SHORT_OPTIONS if f"--{name}" in typed_flags])
    kind_options.restore_typed(early_config, parser, typed_flags)


def _drop_option_values_from_paths(config: pytest.Config, args: list[str]) -> None:
    """Remove the values of the short options from pytest's list of test paths.

    Until `--shard` is defined, pytest mistakes the `1/2` after it for a path, and so skips the conftests of
    `testpaths`.
    """
    flags_with_values = [f"--{name}" for name, attributes in _SHORT_OPTIONS.items() if "metavar" in attributes]
    paths = config.known_args_namespace.file_or_dir
    for flag, next_argument in pairwise(args):
        if flag in flags_with_values and next_argument in paths and not Path(next_argument.partition("::")[0]).exists():
            paths.remove(next_argument)


def _add_short_options(config: pytest.Config, parser: pytest.Parser, names: Iterable[str]) -> None:
    for name in names:
        if not kind_options.is_defined(config, f"--{name}"):
            parser.getgroup("hookrace").addoption(f"--{name}", **_SHORT_OPTIONS[name])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "hookrace(scenario, **values): run the test once for each combination of the scenario's parameter "
        "values, and pass the result in the `outcome` fixture",
    )
    config.stash[_STATE] = state = _ProcessState(config)
    config.pluginmanager.register(state, "hookrace-state")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if metafunc.definition.get_closest_marker("hookrace"):
        from hookrace.testing.marker import parametrize

        parametrize(metafunc)


@pytest.hookimpl(trylast=True)  # after -k and -m have deselected tests
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("hookrace_shard") or any(item.get_closest_marker("hookrace") for item in items):
        config.stash[_STATE].worker.deselect_other_shards(items)


@pytest.fixture
def outcome(request: pytest.FixtureRequest) -> Outcome:
    """The result of the scenario variant that the test's `hookrace` marker selects.

    The variants of all selected tests start together, when the first test requests this fixture.
    """
    if not hasattr(request, "param"):
        pytest.fail(
            'the outcome fixture needs a marker, such as @pytest.mark.hookrace("startup-matrix")', pytrace=False
        )
    return request.config.stash[_STATE].worker.outcome(request.node, request.param)


@pytest.fixture
def hookrace_check(request: pytest.FixtureRequest) -> Callable[..., Result]:
    """A function that runs `hookrace check` on the given paths and returns the Result.

    Pass flags as keyword arguments, such as `only`, `from_` and `helm_set`.
    """
    return request.config.stash[_STATE].worker.check


@pytest.fixture(scope="session")
def hookrace_cluster(request: pytest.FixtureRequest) -> SharedCluster:
    """The kind cluster that the variants share. It has `name`, `kubeconfig` and a `kubectl(*args)` method."""
    return request.config.stash[_STATE].worker.shared_cluster()
