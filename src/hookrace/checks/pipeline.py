"""Runs `hookrace check`, from the configuration to the result."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from hookrace.checks.fixing.fix_step import fix_findings
from hookrace.checks.kept_cluster import keep_cluster_if_requested
from hookrace.checks.loaded_check import LoadedCheck, load_check
from hookrace.checks.profile_run import ProfileRun, run_profile
from hookrace.checks.results import assemble_result
from hookrace.cluster.settings import ClusterSettings
from hookrace.core import clock
from hookrace.core.config import Config
from hookrace.core.result import Result, Span
from hookrace.privacy import PrivateValues
from hookrace.privacy.redaction import private_values_of, redacted
from hookrace.runner.session import Session


def run_check(configs: Sequence[Config], session: Session | None = None) -> Result:
    """Check an install, with one configuration for each profile, and return the redacted result.

    Raise InputError for bad input. Without a `session`, the check creates its own clusters and deletes them afterwards.
    """
    started = clock.monotonic()
    with _sessions_for(configs, session) as sessions:
        # 1. Read every profile's input, so that bad input is reported before any cluster starts.
        checks = [load_check(config) for config in configs]
        loading = Span(name="reading the input", start=started, seconds=clock.monotonic() - started)

        # 2. For each profile: discover the webhooks that register at run time, run the situations, and judge them.
        profiles = _run_profiles(checks, sessions)

        # 3. Turn the patches into a diff of the user's files. With --prove-fixes, run the situations again with the
        # diff.
        fixes = fix_findings(profiles, prove=any(config.prove_fixes for config in configs))

        # 4. With --keep-cluster, leave a cluster running.
        for profile in profiles:
            keep_cluster_if_requested(profile)

        # 5. Assemble the findings and the result.
        result = assemble_result(configs, profiles, fixes, loading)

    # 6. Redact secrets. This comes last because the earlier steps need the unredacted timelines.
    return redacted(result, _private_values(profiles))


@contextmanager
def _sessions_for(configs: Sequence[Config], given: Session | None) -> Iterator[list[Session]]:
    """Yield a session for each configuration. Profiles with the same cluster settings share a session."""
    if given:
        yield [given] * len(configs)
        return
    all_settings = [ClusterSettings.from_config(config) for config in configs]
    with ExitStack() as stack:
        sessions = {
            settings: stack.enter_context(Session(settings, short_lived=True))
            for settings in dict.fromkeys(all_settings)
        }
        yield [sessions[settings] for settings in all_settings]


def _run_profiles(checks: Sequence[LoadedCheck], sessions: Sequence[Session]) -> list[ProfileRun]:
    """Run the profiles in order. After an interrupt or a failure of the machine, the remaining profiles are skipped."""
    profiles = []
    for check, session in zip(checks, sessions, strict=True):
        profiles.append(run_profile(check, session))
        if profiles[-1].incomplete_reasons:
            break
    return profiles


def _private_values(profiles: Sequence[ProfileRun]) -> PrivateValues:
    values = PrivateValues()
    for profile in profiles:
        # A proof can quote an outcome that is not in the result, so the secrets of those outcomes are collected too.
        values |= profile.judged_install.subject.install.private_values | private_values_of(profile.later_outcomes)
    return values
