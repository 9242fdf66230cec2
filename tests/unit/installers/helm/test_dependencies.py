"""Where the earlier version of a chart gets its dependencies from."""

from pathlib import Path

import pytest

from hookrace.installers.helm import dependencies


def chart_yaml(repository, version="1.0.0"):
    return f"{{name: app, dependencies: [{{name: common, repository: '{repository}', version: {version}}}]}}"


@pytest.mark.parametrize(("earlier_version", "missing"), [("1.0.0", None), ("0.9.0", "common")])
def test_todays_archive_is_taken_only_if_the_version_is_the_same(write_files, earlier_version, missing):
    write_files(
        {
            "earlier/Chart.yaml": chart_yaml("oci://a.example", earlier_version),
            "today/Chart.yaml": chart_yaml("oci://a.example"),
            "today/charts/common-1.0.0.tgz": "",
            "today/charts/common-extras-1.0.0.tgz": "",
        }
    )
    assert dependencies.copy_missing_dependencies(Path("earlier"), Path("today")) == missing
    assert [file.name for file in Path("earlier").glob("charts/*")] == ([] if missing else ["common-1.0.0.tgz"])


def test_a_local_dependency_is_copied_from_the_same_revision_once(write_files):
    write_files({"earlier/app/Chart.yaml": chart_yaml("file://../common"), "earlier/common/Chart.yaml": "name: common"})
    assert [dependencies.copy_missing_dependencies(Path("earlier/app"), Path("today")) for _ in range(2)] == [
        None,
        None,
    ]
    assert Path("earlier/app/charts/common/Chart.yaml").is_file()


def test_a_dependency_that_contains_the_chart_stays_missing(write_files):
    write_files({"common/Chart.yaml": "name: common", "common/app/Chart.yaml": chart_yaml("file://..")})
    assert dependencies.copy_missing_dependencies(Path("common/app"), Path("today")) == "common"
