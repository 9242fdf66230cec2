"""When a Job that really runs has failed for good."""

import pytest
from unit.installers.bench import documents_of
from unit.samples import workload

JOB = workload("setup", kind="Job")
MISSING = 'secrets "a" not found'


@pytest.mark.parametrize(
    ("output", "exit_codes", "may_wait", "has_failed"),
    [
        ("forbidden", (1, 1), True, False),
        ("forbidden", (1, 1, 1), True, True),
        ("forbidden", (1, 1, 1, 0), True, False),
        (MISSING, (1, 1, 1), True, False),
        (MISSING, (1, 1, 1, 1, 1), True, True),
        (MISSING, (1, 1, 1), False, True),
        ('failed calling webhook "a"', (1, 1, 1, 1, 1), False, False),
    ],
)
def test_a_job_gets_more_tries_if_what_it_lacks_may_still_come(bench, output, exit_codes, may_wait, has_failed):
    jobs = bench.context_for(documents_of(workload("other", kind="Job"), JOB)).job_failures
    bench.record_exits(JOB, output, *exit_codes)
    error = jobs.find_failing(3, may_wait=may_wait)
    assert (error and (error.document.obj, error.message)) == ((JOB, output) if has_failed else None)
