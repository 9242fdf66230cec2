"""Finding scenarios by name, and in a user's file."""

import sys

import pytest

from hookrace.core.errors import InputError
from hookrace.scenarios import catalog

HEADER = "from hookrace import scenario\nfrom hookrace.scenarios.incidents import self_deadlock\n"


@pytest.fixture
def scenario_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(*names, extra=""):
        functions = [f"@scenario({name!r})\ndef race_{index}(lab): ...\n" for index, name in enumerate(names)]
        path = tmp_path / "races.py"
        path.write_text(HEADER + "".join(functions) + extra)
        return str(path)

    return write


def test_a_file_gives_the_scenarios_that_it_defines_and_not_those_that_it_imports(scenario_file):
    path = scenario_file("first", "second")
    assert [scenario.name for scenario in catalog.find(path)] == ["first", "second"]
    assert [scenario.name for scenario in catalog.find(f"{path}:second")] == ["second"]


def test_an_unknown_name_is_answered_with_the_known_names():
    with pytest.raises(InputError, match=r"no scenario 'self-deadlok'.*self-deadlock"):
        catalog.find("self-deadlok")


@pytest.mark.parametrize(
    ("names", "extra", "message"),
    [
        ((), "", "has no scenario"),
        (("same", "same"), "", "two different scenarios are named same"),
        ((), "raise SystemExit(3)\n", r"races\.py:3: SystemExit"),
    ],
)
def test_a_faulty_file_is_an_input_error(scenario_file, names, extra, message):
    with pytest.raises(InputError, match=message):
        catalog.find(scenario_file(*names, extra=extra))


def test_only_a_scenario_with_a_subject_can_run_on_the_users_install():
    catalog.require_subjects(catalog.find("startup-matrix"))
    with pytest.raises(InputError, match=r"^self-deadlock cannot take an install.*startup-matrix"):
        catalog.require_subjects([*catalog.find("startup-matrix"), *catalog.find("self-deadlock")])
