"""Implements hookrace's fixtures in one pytest process.

All selected variants run together on a background thread, and each test waits only for its own variant. With xdist, no
worker knows in advance which tests it will get. So the first worker that needs an outcome becomes the leader and runs
all the variants. Every worker reads the outcomes from the spool, a shared temporary folder.
"""

import os
import signal
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import pytest

from hookrace.cluster.settings import ClusterSettings
from hookrace.core import clock, progress, stop
from hookrace.core.config import PathLike
from hookrace.core.errors import HookraceError, InputError, describe_internal_error
from hookrace.core.result import Outcome, Result, Shard
from hookrace.machine import binaries, locks, scratch
from hookrace.privacy.redaction import redacted_outcome
from hookrace.report import store
from hookrace.report.plain_text import describe_outcome
from hookrace.report.text import printable
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant
from hookrace.testing import check_fixture, collection
from hookrace.testing.pytest_options import config_from_pytest
from hookrace.testing.shared_cluster import SharedCluster
from hookrace.testing.spool import Spool

_POLL_SECONDS = 0.05


class Worker:
    """hookrace's state in one process that runs tests: pytest itself, or an xdist worker."""

    def __init__(self, pytest_config: pytest.Config, spool_folder: Path, terminal_fd: int) -> None:
        with _as_usage_error():
            self._config = config_from_pytest(pytest_config)
            self._settings = replace(ClusterSettings.from_config(self._config), keep_cluster=self._config.keep_cluster)
        self._pytest_config = pytest_config
        self._spool = Spool(spool_folder)
        self._terminal_fd = terminal_fd
        self._session = Session(self._settings, self._config.jobs, rendezvous=spool_folder)
        self._shard: Shard | None = None
        self._selected_variants: list[Variant] = []
        self._outcomes_by_test: dict[str, list[Outcome]] = defaultdict(list)
        self._leader_thread: threading.Thread | None = None
        self._is_prepared = False
        self._cleanup = ExitStack()

    def deselect_other_shards(self, items: list[pytest.Item]) -> None:
        if self._config.shard:
            with _as_usage_error():
                self._shard = collection.deselect_other_shards(self._pytest_config, items, self._config.shard)

    def select_variants(self, items: list[pytest.Item]) -> None:
        """Record which variants the selected tests need."""
        with _as_usage_error():
            self._selected_variants = collection.variants_to_run(items)
            if self._pytest_config.getoption("collectonly"):
                return
            if self._shard or self._selected_variants:
                store.ensure_writable(Path(self._config.out))
            # Even an empty shard must write a result, or `hookrace report` would list the shard as missing.
            if self._shard:
                self._spool.write_shard(self._shard)

    def outcome(self, item: pytest.Item, variant: Variant) -> Outcome:
        """Serve the `outcome` fixture."""
        self._prepare_process()
        self._become_leader_if_first()
        outcome = self._wait_for_outcome(variant)
        self._outcomes_by_test[item.nodeid].append(outcome)
        if outcome.verdict == "error":
            pytest.fail(
                "hookrace, the cluster or the scenario's own code failed, so the webhook was not tested", pytrace=False
            )
        if outcome.skipped:
            pytest.skip(outcome.skipped)
        return outcome

    def check(self, *paths: PathLike, **arguments: Any) -> Result:
        """Run `hookrace check` on these paths. Its flags are keywords, such as `only`, `from_` and `helm_set`."""
        check_fixture.require_known_arguments(arguments)
        self._prepare_process()
        with _as_test_failure():
            result = check_fixture.check_in_session(self._session, paths, arguments)
        # Whether the final report is a shard depends on pytest's own option, and not on this call's argument.
        self._spool.write_check(result.model_copy(update={"shard": None}))
        errors = [outcome.cause.summary for outcome in result.variants if outcome.cause and outcome.verdict == "error"]
        if problems := errors or result.incomplete:
            pytest.fail(f"hookrace or the cluster failed: {printable(problems[0])}", pytrace=False)
        return result

    def shared_cluster(self) -> SharedCluster:
        """Serve the `hookrace_cluster` fixture."""
        self._prepare_process()
        with _as_test_failure():
            record = self._session.pool.shared_cluster(self._settings).cluster.record
            kubectl = binaries.find("kubectl", self._settings.kubernetes_version, self._settings.kubectl_bin)
        return SharedCluster(record.name, record.kubeconfig, kubectl)

    def annotate_report(self, item: pytest.Item, report: pytest.TestReport) -> None:
        """Name the test's variants in its report. If the test failed, also describe what happened to them."""
        outcomes = self._outcomes_by_test.get(item.nodeid, [])
        if report.when == "teardown":
            self._outcomes_by_test.pop(item.nodeid, None)
        # xdist sends a report's attributes from the worker to the controller.
        vars(report)["hookrace_variants"] = [outcome.id for outcome in outcomes]
        if report.failed:
            report.sections += [("hookrace", describe_outcome(outcome)) for outcome in outcomes]

    def finish(self, *, abandon_variants: bool) -> None:
        """Close the session.

        Unless `abandon_variants` is set, first wait for the variants, which other workers may need.
        """
        thread = self._leader_thread
        try:
            while thread and thread.is_alive() and not abandon_variants and not self._spool.stop_request.exists():
                thread.join(0.2)
        finally:
            if thread and thread.is_alive():
                self._spool.run_was_abandoned.touch()
                stop.requested.set()
                thread.join()
            self._session.close()
            stop.requested.clear()

    def close(self) -> None:
        """Undo `_prepare_process`."""
        self._cleanup.close()

    def _prepare_process(self) -> None:
        """Start showing progress, and turn SIGTERM into an orderly stop.

        Called only when a test uses a hookrace fixture.
        """
        if self._is_prepared:
            return
        self._is_prepared = True
        scratch.remove_leftovers()
        self._cleanup.enter_context(progress.shown_by(self._print_progress))
        if threading.current_thread() is threading.main_thread():
            previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
            self._cleanup.callback(signal.signal, signal.SIGTERM, previous_handler)

    def _print_progress(self, text: str) -> None:
        line_start = "\r" if os.isatty(self._terminal_fd) else ""  # overwrites pytest's unfinished line of dots
        lines = [f"{line_start}hookrace: {printable(line)}\n" for line in text.splitlines()]
        with suppress(OSError):  # the pipe is closed
            os.write(self._terminal_fd, "".join(lines).encode())

    def _become_leader_if_first(self) -> None:
        self._spool.create()
        with locks.lock(self._spool.election_lock):
            if not self._spool.leader_lock.exists():
                leader_lock = locks.lock(self._spool.leader_lock)
                self._leader_thread = threading.Thread(target=self._run_variants, args=(leader_lock,), daemon=True)
                self._leader_thread.start()

    def _run_variants(self, leader_lock: BinaryIO) -> None:
        with leader_lock:
            try:
                variants = self._session.with_discovered_webhooks(self._selected_variants)
                run = self._session.run(variants, lambda outcome: self._spool.write_outcome(redacted_outcome(outcome)))
                summary = run.result_without_outcomes()
            except HookraceError as error:
                summary = Result(incomplete=[str(error)])
            except Exception as error:
                summary = Result(incomplete=[describe_internal_error(error)])
            self._spool.write_run_summary(summary)

    def _wait_for_outcome(self, variant: Variant) -> Outcome:
        while True:
            # The leader writes every outcome before it releases its lock. Test the lock first, so that an outcome
            # written between the two steps is not missed.
            leader_is_running = locks.is_held(self._spool.leader_lock)
            if outcome := self._spool.read_outcome(variant.id):
                return outcome
            if not leader_is_running:
                summary = self._spool.read_run_summary()
                reason = "\n".join(summary.incomplete) if summary else "the process that ran the variants died"
                pytest.fail(reason, pytrace=False)
            if self._spool.stop_request.exists():
                raise KeyboardInterrupt
            clock.sleep(_POLL_SECONDS, interruptible=False)


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from None


@contextmanager
def _as_test_failure() -> Iterator[None]:
    try:
        yield
    except HookraceError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    except Exception as error:  # Hide the message and traceback, which may contain secrets from the input.
        raise pytest.fail.Exception(
            f"internal error in hookrace: {describe_internal_error(error)}", pytrace=False
        ) from None
