"""Runs variants behind pytest's back, so that each test only waits for its own.

Under xdist no worker knows which tests it will get. So the first to need an outcome runs all the selected variants,
and every worker reads them from the spool.
"""

import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pytest

from hookrace.checks import Request
from hookrace.cluster.settings import Settings
from hookrace.core import progress, stop
from hookrace.core.config import SettingsFile
from hookrace.core.errors import HookraceError, InputError, own_fault
from hookrace.core.result import Outcome, Result, Shard
from hookrace.installers.releases import Release
from hookrace.machine import binaries, locks, scratch
from hookrace.report import store
from hookrace.report.plain_text import describe_outcome
from hookrace.report.text import printable
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant
from hookrace.testing import collecting, kind_options
from hookrace.testing.cluster import SharedCluster
from hookrace.testing.spool import Spool


class Worker:
    def __init__(self, config: pytest.Config, spool: Path, terminal: int) -> None:
        self._config, self._spool, self._terminal = config, Spool(spool), terminal
        self._selected: list[Variant] = []
        self._seen: dict[str, list[Outcome]] = defaultdict(list)  # by test
        self._batch: threading.Thread | None = None
        self._shard: Shard | None = None
        self._begun = False
        self._cleanup = ExitStack()
        option, kind_option = config.getoption, partial(kind_options.value, config)
        with _as_usage_error():
            self._jobs: int | None = option("hookrace_jobs")
            if self._jobs is not None and self._jobs < 1:
                raise InputError(f"--hookrace-jobs cannot be {self._jobs}. Accepted: a whole number from 1.")
            self._settings = Settings(
                kubernetes=collecting.kubernetes_of(config),
                image=kind_option("kind_image"),
                kind_bin=kind_option("kind_bin"),
                kubectl_bin=kind_option("kind_kubectl_bin"),
                aggregator_routing=not option("hookrace_no_routing"),
                keep=bool(kind_option("keep_cluster")),
            )
        self._session = Session(self._settings, self._jobs, rendezvous=spool)

    def keep_shard(self, items: list[pytest.Item]) -> None:
        if text := self._config.getoption("hookrace_shard"):
            with _as_usage_error():
                self._shard = collecting.keep_shard(self._config, items, text)

    def select(self, items: list[pytest.Item]) -> None:
        with _as_usage_error():
            self._selected = collecting.variants_to_run(items)
            if (self._shard or self._selected) and not self._config.getoption("collectonly"):
                store.ensure_writable(self._config.invocation_params.dir / self._config.getoption("hookrace_out"))
                if self._shard:  # even an empty shard must report, or merging would miss it
                    self._spool.put_result("shard", Result(shard=self._shard))

    def outcome(self, item: pytest.Item, variant: Variant) -> Outcome:
        self._lead_unless_led()
        while (found := self._spool.outcome(variant.id)) is None:
            if not locks.is_held(self._spool.leader) and self._spool.outcome(variant.id) is None:
                ended = self._spool.result("run")
                pytest.fail(
                    "\n".join(ended.incomplete) if ended else "the process that ran the variants died", pytrace=False
                )
            if self._spool.stop.exists():
                raise KeyboardInterrupt
            time.sleep(0.05)
        self._seen[item.nodeid].append(found)
        if found.verdict == "error":
            pytest.fail("the harness failed, which says nothing about the webhook", pytrace=False)
        if found.skipped:
            pytest.skip(found.skipped)
        return found

    def checker(self, item: pytest.Item) -> Callable[..., Result]:
        def check(
            *paths: str | Path,
            only: Sequence[str] = (),
            namespace: str | None = None,
            probes: Sequence[str | Path] = (),
            images: Sequence[str | Path] = (),
            then: Sequence[str | Path] = (),
            platform: Sequence[str] = (),
            from_: Sequence[str | Path] = (),
            registered: str | Path | None = None,
            values: Sequence[str | Path] = (),
            helm_set: Sequence[str] = (),
            release: str | None = None,
            helm_bin: str | Path | None = None,
            tool: str | None = None,
            pull: bool | None = None,
            prove_fixes: bool | None = None,
            keep_cluster: bool | None = None,
            config: str | Path | None = None,
            profile: Sequence[str] = (),
            chart_version: str | None = None,
            shard: str | None = None,
            nodes: int | None = None,
            releases: Sequence[Release] = (),
        ) -> Result:
            self._begin()
            with _as_failure():
                chosen = (
                    SettingsFile.find(config)
                    .read()
                    .of_profiles(
                        profile,
                        kubernetes_version=self._session.settings.kubernetes,
                        chart_version=chart_version,
                        manifests=paths,
                        only=only,
                        namespace=namespace,
                        probe=probes,
                        image=images,
                        then=then,
                        platform=platform,
                        from_=from_,
                        registered=registered,
                        values=values,
                        helm_set=helm_set,
                        release=release,
                        helm_bin=helm_bin,
                        tool=tool,
                        pull=pull,
                        prove_fixes=prove_fixes,
                        keep_cluster=keep_cluster,
                        shard=shard,
                        nodes=nodes,
                    )
                )
                if releases and not paths:
                    for each in chosen:
                        each.manifests = []
                result = Request(chosen, releases).run(lambda _: self._session)
            # pytest's own report is whole, or is a shard by pytest's own option.
            self._spool.put_result(f"check-{time.time_ns()}", result.model_copy(update={"shard": None}))
            if failed := [each.cause.summary for each in result.variants if each.cause and each.verdict == "error"]:
                pytest.fail(f"the harness failed: {printable(failed[0])}", pytrace=False)
            if result.incomplete:
                pytest.fail(f"the harness failed: {printable(result.incomplete[0])}", pytrace=False)
            return result

        return check

    def cluster(self) -> SharedCluster:
        self._begin()
        with _as_failure():
            record = self._session.pool.shared(self._settings).cluster.record
            kubectl = binaries.find("kubectl", self._settings.kubernetes, self._settings.kubectl_bin)
        return SharedCluster(record.name, record.kubeconfig, kubectl)

    def annotate(self, item: pytest.Item, report: pytest.TestReport) -> None:
        outcomes = self._seen.pop(item.nodeid, []) if report.when == "teardown" else self._seen.get(item.nodeid, [])
        # An attribute of a report survives the trip from an xdist worker.
        vars(report)["hookrace_variants"] = [each.id for each in outcomes]
        if report.failed:
            for each in outcomes:
                report.sections.append(("hookrace", describe_outcome(each)))

    def finish(self, *, abandon: bool) -> None:
        """Unless told to abandon them, let the variants end: other workers may be waiting."""
        try:
            while self._batch and self._batch.is_alive() and not abandon and not self._spool.stop.exists():
                self._batch.join(0.2)
        finally:
            if self._batch and self._batch.is_alive():
                stop.requested.set()
                self._batch.join()
            self._session.close()
            stop.requested.clear()

    def close(self) -> None:
        self._cleanup.close()

    def _begin(self) -> None:
        if not self._begun:
            self._begun = True
            scratch.remove_leftovers()
            self._cleanup.enter_context(progress.shown_by(self._say))
            if threading.current_thread() is threading.main_thread():
                previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
                self._cleanup.callback(signal.signal, signal.SIGTERM, previous)

    def _say(self, text: str) -> None:
        start = "\r" if os.isatty(self._terminal) else ""  # over pytest's unfinished line of dots
        with suppress(OSError):  # the reader has gone
            os.write(
                self._terminal, "".join(f"{start}hookrace: {printable(line)}\n" for line in text.splitlines()).encode()
            )

    def _lead_unless_led(self) -> None:
        self._begin()
        self._spool.folder.mkdir(mode=0o700, exist_ok=True)
        with locks.lock(self._spool.folder / "election"):
            if not self._spool.leader.exists():
                self._batch = threading.Thread(target=self._lead, args=(locks.lock(self._spool.leader),), daemon=True)
                self._batch.start()

    def _lead(self, leadership: BinaryIO) -> None:
        with leadership:
            try:
                result = self._session.run(lambda run_batch: run_batch(self._selected), self._spool.put_outcome)
            except Exception as error:
                result = Result(incomplete=[str(error) if isinstance(error, HookraceError) else own_fault(error)])
            self._spool.put_result("run", result.model_copy(update={"variants": []}))


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from None


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except HookraceError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    except Exception as error:  # its message and its traceback's arguments may quote the input
        raise pytest.fail.Exception(f"a fault of hookrace's own: {own_fault(error)}", pytrace=False) from None
