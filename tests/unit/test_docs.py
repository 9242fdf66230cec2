"""The docs agree with the code: their examples, links, tables of names and version numbers."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from unit.subsets import is_subset

from hookrace.checks.registry import SITUATIONS
from hookrace.core.result import SEVERITIES, VERDICTS
from hookrace.report import store
from hookrace.scenarios import catalog

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]


def prose_of(page):
    """Return the page without its fenced code, in which a comment would look like a heading."""
    return re.sub(r"^(`{3,}).*?^\1$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    """Return the anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def relative_links(page):
    """Return the file and the anchor of each link. The anchor may be empty."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def broken_links(page):
    return [
        (target.name, anchor)
        for target, anchor in relative_links(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]


def first_column(page, header):
    """Return the first cell of each row, without markup, from all the tables whose first column has this header."""
    tables = re.findall(rf"^\| {header} \|.*\n\|[-|]+\n((?:\|.*\n)+)", (DOCS / page).read_text(), re.MULTILINE)
    cells = [row.split("|")[1] for table in tables for row in table.splitlines()]
    return [re.sub(r"\(.*\)|[][` ]", "", cell) for cell in cells]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_point_to_existing_files_and_headings(page):
    assert broken_links(page) == []


def test_a_link_to_a_missing_file_or_heading_is_broken(tmp_path):
    (tmp_path / "other.md").write_text("## Use `--pull`, now\n\n```sh\n# comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text("# Top\n[a](#top) [b](other.md#use---pull-now) [c](other.md#comment) [d](#gone) [e](gone.md)\n")
    assert broken_links(page) == [("other.md", "comment"), ("page.md", "gone"), ("gone.md", "")]


def test_every_page_can_be_reached_from_the_index():
    reached, pending = set(), [(DOCS / "README.md").resolve()]
    while pending:
        page = pending.pop()
        if page not in reached and page.suffix == ".md":
            reached.add(page)
            pending += [target for target, _ in relative_links(page)]
    assert [page for page in DOCS.rglob("*.md") if page.resolve() not in reached] == []


def test_the_example_on_the_page_is_the_tested_file():
    assert (DOCS / "examples/test_slow_webhook.py").read_text() in (DOCS / "guides/own-scenarios.md").read_text()


@pytest.mark.parametrize(
    ("page", "header", "names"),
    [
        ("guides/startup-matrix.md", "Scenario", catalog.BUILT_IN.keys() - {"startup-matrix", *SITUATIONS}),
        ("guides/startup-matrix.md", "Parameter", catalog.BUILT_IN["startup-matrix"].parameters),
        ("reference/outputs.md", "Verdict", VERDICTS),
        ("how-it-works.md", "Severity", SEVERITIES),
    ],
)
def test_a_table_has_one_row_for_each_name_in_the_code(page, header, names):
    assert sorted(first_column(page, header)) == sorted(names)


@pytest.mark.parametrize("version", [1])
def test_a_released_result_loses_nothing_when_it_is_saved_again(version, tmp_path):
    path = Path(__file__).with_name("released") / f"result-v{version}.json"
    store.save(store.load(path), tmp_path)
    assert is_subset(json.loads(path.read_text()), json.loads((tmp_path / "result.json").read_text()))


def test_the_changelog_and_the_actions_examples_are_of_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert set(re.findall(r"/hookrace@(\S+)", (DOCS / "guides/ci.md").read_text())) == {f"v{version}"}
    assert re.findall(r"^## (\d\S*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[0] == version
