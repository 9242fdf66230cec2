"""Fixtures that the end-to-end tests share."""

import pytest

pytest.register_assert_rewrite("e2e.outcome_queries", "e2e.machine")

from e2e.machine import Machine  # noqa: E402


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    """Use a separate cache, so that these tests never touch a cluster that the developer keeps."""
    machine = Machine(tmp_path_factory.mktemp("machine"))
    yield machine
    machine.dispose()
