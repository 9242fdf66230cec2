"""`hookrace check` from its configuration to its result."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from hookrace.checks.fixing.fix_step import fix_findings
from hookrace.checks.kept_cluster import leave_a_cluster_if_asked
from hookrace.checks.loaded_check import LoadedCheck, load_check
from hookrace.checks.profile_run import ProfileRun, run_profile
from hookrace.checks.results import assemble_result
from hookrace.cluster.settings import Settings
from hookrace.core import clock
from hookrace.core.config import Config
from hookrace.core.result import Result, Span
from hookrace.privacy import PrivateValues
from hookrace.privacy.redaction import private_values_of, redacted
from hookrace.runner.session import Session


def run_check(configs: Sequence[Config], session: Session | None = None) -> Result:
    """Check an install, with one configuration for each profile, and return the redacted result.

    Bad input raises InputError. Without a `session`, the check starts its own clusters and removes them again.
    """
    started = clock.monotonic()
    with _sessions_for(configs, session) as sessions:
        # 1. Read every profile's input, so that bad input is reported before any cluster starts.
        checks = [load_check(config) for config in configs]
        loading = Span(name="reading the input", start=started, seconds=clock.monotonic() - started)

        # 2. For each profile: discover the webhooks that register at run time, run the situations, and judge them.
        profiles = _run_profiles(checks, sessions)

        # 3. Make the patches in the user's source, and run the situations again with them if asked to.
        fixes = fix_findings(profiles, prove=any(config.prove_fixes for config in configs))

        # 4. Leave a cluster behind if asked to.
        for profile in profiles:
            leave_a_cluster_if_asked(profile)

        # 5. Assemble the findings and the result.
        result = assemble_result(configs, profiles, fixes, loading)

    # 6. Redact, once everything that reads the timelines has done so.
    return redacted(result, _private_values(profiles))


@contextmanager
def _sessions_for(configs: Sequence[Config], given: Session | None) -> Iterator[list[Session]]:
    """Yield a session for each configuration. Profiles that ask for the same kind of cluster share one."""
    if given:
        yield [given] * len(configs)
        return
    all_settings = [Settings.from_config(config) for config in configs]
    with ExitStack() as stack:
        sessions = {
            settings: stack.enter_context(Session(settings, short_lived=True))
            for settings in dict.fromkeys(all_settings)
        }
        yield [sessions[settings] for settings in all_settings]


def _run_profiles(checks: Sequence[LoadedCheck], sessions: Sequence[Session]) -> list[ProfileRun]:
    """Run one profile after another. An interrupt or a failure of the machine leaves the remaining ones out."""
    profiles = []
    for check, session in zip(checks, sessions, strict=True):
        profiles.append(run_profile(check, session))
        if profiles[-1].incomplete:
            break
    return profiles


def _private_values(profiles: Sequence[ProfileRun]) -> PrivateValues:
    values = PrivateValues()
    for profile in profiles:
        # A proof can quote an outcome that the result leaves out.
        values |= profile.judged.subject.install.private_values | private_values_of(profile.later_outcomes)
    return values
