"""The docs agree with the code: their examples, links, scenario names and version numbers."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from unit.subsets import is_subset

from hookrace.report import store
from hookrace.scenarios import catalog

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_example_on_the_page_is_the_tested_file():
    assert (ROOT / "docs/examples/test_slow_webhook.py").read_text() in (ROOT / "docs/writing-scenarios.md").read_text()


def test_every_scenario_is_described():
    page = (ROOT / "docs/scenarios.md").read_text()
    assert [name for name in catalog.BUILT_IN if name not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_point_to_existing_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [member for member in targets if not (page.parent / member).exists()] == []


@pytest.mark.parametrize("version", [1])
def test_a_released_result_loses_nothing_when_it_is_saved_again(version, tmp_path):
    path = Path(__file__).with_name("released") / f"result-v{version}.json"
    store.save(store.load(path), tmp_path)
    assert is_subset(json.loads(path.read_text()), json.loads((tmp_path / "result.json").read_text()))


def test_the_changelog_and_the_actions_examples_are_of_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert set(re.findall(r"/hookrace@(\S+)", (ROOT / "docs/github-actions.md").read_text())) == {f"v{version}"}
    assert re.findall(r"^## (\d\S*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[0] == version
