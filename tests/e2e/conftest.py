import pytest

pytest.register_assert_rewrite("e2e.outcome_queries", "e2e.machine")

from e2e.machine import Machine  # noqa: E402


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    """A cache of its own, so that these tests never meet a cluster that the developer keeps."""
    made = Machine(tmp_path_factory.mktemp("machine"))
    yield made
    made.dispose()
